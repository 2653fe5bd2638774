"""Accounts for every subject: what it was tested for, with the figures, and what it could not be tested for."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from pingless.diagnosis.baselines import LEAST_SAMPLES
from pingless.diagnosis.findings import Finding
from pingless.diagnosis.peers import LEAST_PEERS
from pingless.diagnosis.results import Examined
from pingless.diagnosis.screening import Survey
from pingless.diagnosis.symptoms import Symptom
from pingless.diagnosis.verdicts import LEAST_DAYS
from pingless.diagnosis.yardsticks import LEAST_DEVICES
from pingless.statistics.cells import CONNECTIONS, DNS
from pingless.statistics.estimates import Estimates
from pingless.statistics.groups import Floats, Groups, Ints, Mask, grouped

# A rate is called clear only if its interval rules out a rise of this much.
_WIDEST_CLEAR = 0.15
# The parts of an ISP that are accounted for, by their family's keys: the extent's name, and the part's value.
_PARTS: dict[tuple[str, ...], tuple[str, str | int]] = {
    ("isp", "kind"): ("quic", "quic"),
    ("isp", "ip_version"): ("ipv6", 6),
}


class Ledger:
    """Keeps what the surveys showed, until the search can say what was found and what that explains."""

    def __init__(self, symptoms: Collection[str]) -> None:
        self._symptoms = symptoms
        self._pages: list[_Page] = []
        self._releases: list[Examined] = []

    def enter(self, survey: Survey) -> None:
        if survey.yardsticks.symptom.name in self._symptoms and (survey.family.test or survey.family.keys in _PARTS):
            self._pages.append(_Page(survey))

    def enter_releases(self, symptom: Symptom, estimates: Estimates, *, tls: bool) -> None:
        if symptom.name not in self._symptoms:
            return
        places = np.flatnonzero(estimates.devices > 0)
        reasons = {
            "few_devices": estimates.devices < LEAST_DEVICES,
            "inconclusive": estimates.looks_bad(symptom.threshold),
        }
        answers = _first(reasons)[places].tolist(), estimates.devices[places].tolist()
        names = (_names(estimates, key, places) for key in ("app", "app_version"))
        stages = np.where(estimates.code("channel") == DNS, "dns", "tls" if tls else "connections")[places].tolist()
        question, no_network = ("release", symptom.name, "period"), (None, None, None)
        self._releases += [
            Examined._make((*question, verdict, devices, *no_network, app, version, *figures, "last_version", stage))
            for verdict, devices, app, version, figures, stage in zip(
                *answers, *names, _figures(estimates, places), stages, strict=True
            )
        ]

    def examined(self, findings: Sequence[Finding]) -> list[Examined]:
        found = {_question(each, symptom) for each in findings for symptom in (each.symptom, *each.evidence.also)}
        explained = {each: each.attempts.count(each.known & ~each.open) for each in {p.symptom for p in self._pages}}
        answers = [each for page in self._pages for each in page.answers(explained[page.symptom])] + self._releases
        tests = {each[:3] for each in found}
        return [
            each._replace(verdict="found") if each[:3] in tests and _asked(each) in found else each for each in answers
        ]


def _asked(each: Examined) -> tuple[str | None, ...]:
    names = (each.app, each.app_version, each.measure) if each.app else (each.isp, each.domain or each.hosting)
    return each.test, each.symptom, each.extent, *names


def _question(finding: Finding, symptom: str) -> tuple[str | None, ...]:
    """The question that a finding answers, as `_asked` gives it."""
    if finding.cause == "release":
        return "release", symptom, "period", finding.app, finding.app_version, finding.evidence.measure
    if finding.isp and finding.hosting:
        return "peering", symptom, "period", finding.isp, finding.hosting
    test = finding.cause if finding.cause in ("hosting", "domain", "resolver") else "isp"
    extents: dict[str, object] = {"local_hours": finding.local_hours, "incident": finding.began or finding.ended}
    if test == "isp":
        extents |= {"quic": finding.kind == "quic", "ipv6": finding.ip_version == 6, "share": finding.share}
    extent = next((name for name, has in extents.items() if has), "period")
    return test, symptom, extent, finding.isp, None if finding.isp else finding.domain or finding.hosting


class _Page:
    """One family's answers for one symptom. Arrays are by subject."""

    def __init__(self, survey: Survey) -> None:
        estimates, self._family, self.symptom = survey.estimates, survey.family, survey.yardsticks.symptom
        symptom, keys = self.symptom, self._family.keys
        cells, self._subjects = symptom.attempts.cells, estimates.subjects
        counts = estimates.members.total(symptom.counts * (cells["foreign"] == 0))
        has_values = counts > 0
        self._has_baselines = estimates.of_devices.total(counts > LEAST_SAMPLES) >= LEAST_DEVICES
        is_regular = symptom.attempts.days_seen[cells["device"][estimates.members.row]] >= LEAST_DAYS
        self._present = present = estimates.of_devices.total(has_values).astype(int)
        regular = estimates.of_devices.total(has_values & is_regular)
        self._has_days = regular >= np.minimum(LEAST_DEVICES, present / 2)
        self._verdicts, self._devices = self._of_period(survey), estimates.devices

        wanted = survey.is_subject
        self._test, (self._extent, value) = self._family.test or "isp", _PARTS.get(keys, ("period", None))
        if value:
            codes = cells.names.get(keys[1])
            wanted = wanted & (estimates.code(keys[1]) == (codes.index(str(value)) if codes else value))
        self._is_isp = self._test in ("isp", "resolver")
        if not self._is_isp:
            # Most destinations are rare. One answer says so for all of their questions.
            wanted = wanted & (present >= (1 if symptom.is_time else LEAST_DEVICES))
        self._places = places = np.flatnonzero(wanted)
        self._figures = _figures(estimates, places)
        hosting = "hosting" if "site" in keys else "usual_hosting" if "domain" in keys else None
        columns = "isp" if "isp" in keys else None, hosting, "domain" if "domain" in keys else None
        self._names = list(zip(*(_names(estimates, key, places) for key in columns), strict=True))

    def answers(self, explained_of_cells: Ints) -> Iterator[Examined]:
        symptom, family, present = self.symptom, self._family, self._present
        explained = self._subjects.total(explained_of_cells) / np.maximum(self._subjects.total(symptom.counts), 1)
        is_explained = (explained > 0.5) | (self._verdicts == "inconclusive") & (explained > 0.01)
        verdicts = np.where(is_explained, "explained", self._verdicts)
        devices = np.where(verdicts == "clear", self._devices, present)
        yield from self._rows(self._extent, verdicts, devices, "peers" if "isp" in family.keys else "elsewhere")
        if self._is_isp:
            absent = sorted(set(symptom.attempts.names["isp"]) - {names[0] for names in self._names})
            yield from (Examined(self._test, symptom.name, self._extent, "few_devices", 0, isp) for isp in absent)
        if family.keys == ("isp",) and family.channel == CONNECTIONS:
            yield from self._rows("share", verdicts, devices, "peers")
        if family.in_time:
            for extent, has_days in {
                "incident": len(symptom.attempts.hours) > 1,
                "local_hours": self._has_days,
            }.items():
                reasons = {
                    "not_recorded": not symptom.is_recorded,
                    "few_devices": present < LEAST_DEVICES,
                    "nothing_to_compare": ~self._has_baselines,
                    "few_days": np.logical_not(has_days),
                    "explained": explained > 0.5,
                }
                yield from self._rows(extent, _first(reasons), present, "baseline")

    def _rows(self, extent: str, verdicts: Any, devices: Ints, yardstick: str) -> Iterator[Examined]:
        question, is_search = (self._test, self.symptom.name, extent), extent != self._extent
        answers = verdicts[self._places].tolist(), devices[self._places].tolist()
        for verdict, count, names, figures in zip(*answers, self._names, self._figures, strict=True):
            if not is_search:
                yield Examined._make((*question, verdict, count, *names, None, None, *figures, yardstick, None))
            elif self._is_isp or count >= LEAST_DEVICES:
                yield Examined._make((*question, verdict, count, *names, *[None] * 6, yardstick, None))

    def _of_period(self, survey: Survey) -> Any:
        symptom, estimates = self.symptom, survey.estimates
        least = max(LEAST_DEVICES, -np.log2(survey.risk.level) * symptom.is_time)
        comparable = (estimates.devices >= least) & _has_yardstick(survey)
        reasons = {
            "not_recorded": not symptom.is_recorded,
            "proxy": estimates.subjects.total(~survey.yardsticks.proxied) == 0,
            "few_devices": self._present < least,
            "nothing_to_compare": ~comparable,
            "few_days": ~self._has_days,
            "inconclusive": estimates.looks_bad(symptom.threshold),
        }
        verdicts = _first(reasons)
        is_vague = not symptom.is_time and estimates.bounds()[1] > _WIDEST_CLEAR
        return np.where((verdicts == "clear") & is_vague, "few_devices", verdicts)


def _has_yardstick(survey: Survey) -> Mask | bool:
    """Whether an ISP has enough peers, who also widen its bounds, or a destination is seen from several ISPs."""
    estimates, subjects = survey.estimates, survey.estimates.subjects
    if "isp" in survey.family.keys:
        cells = np.flatnonzero((survey.is_subject & (estimates.devices >= LEAST_DEVICES))[subjects.of])
        peers, concentration = survey.yardsticks.peers.support(cells, Groups(subjects.of[cells], subjects.row))
        estimates.widening = np.sqrt(1 + estimates.devices * concentration)
        return peers >= LEAST_PEERS
    if (isps := estimates.cells.by("isp")).size == 1:
        return True
    compared = np.flatnonzero(~np.isnan(estimates.contrast.excess))
    seen_from = compared[grouped(subjects.of[compared], isps.of[compared]).row]
    # An unknown ISP may be any number of them.
    counts: Floats = np.where(estimates.cells["isp"][seen_from] < 0, 2.0, 1.0)
    return np.bincount(subjects.of[seen_from], counts, subjects.size) > 1


def _first(reasons: dict[str, Any]) -> Any:
    """For each subject, the first of these verdicts that holds, or else that it is clear."""
    return np.select(list(np.broadcast_arrays(*reasons.values())), list(reasons), "clear")


def _names(estimates: Estimates, key: str | None, places: Ints) -> list[str | None]:
    if key is None:
        return [None] * len(places)
    names = [*estimates.cells.names[key.removeprefix("usual_")], None]
    return [names[code] for code in estimates.code(key)[places].tolist()]


def _figures(estimates: Estimates, places: Ints) -> list[Any]:
    """Each subject's value, its interval, and what was expected."""
    table = np.array([estimates.excess, *estimates.bounds(), np.zeros(len(estimates.excess))]) + estimates.expected
    table = table[:, places].T.clip(0).round(2 if estimates.contrast.weights is None else 4)
    return list(np.where(np.isnan(table), np.array(None), table).tolist())
