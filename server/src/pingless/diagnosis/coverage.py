"""Accounts for every subject: what it was tested for, with the figures, and what it could not be tested for."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pingless.diagnosis import screening
from pingless.diagnosis.budget import FAMILIES, Family
from pingless.diagnosis.findings import Finding
from pingless.diagnosis.peers import LEAST_PEERS
from pingless.diagnosis.results import Examined
from pingless.diagnosis.search import Search
from pingless.diagnosis.verdicts import LEAST_DAYS
from pingless.diagnosis.yardsticks import LEAST_DEVICES
from pingless.statistics.cells import CONNECTIONS, DNS
from pingless.statistics.estimates import Estimates
from pingless.statistics.groups import Floats, Groups, Ints, Mask, grouped

# A rate is called clear only if its interval rules out a rise of this much.
_WIDEST_CLEAR = 0.15
_TESTS = {"hosting": "hosting", "domain": "domain", "resolver": "resolver", "release": "release"}


def examined(search: Search, findings: Sequence[Finding]) -> list[Examined]:
    found = {_question(each, symptom) for each in findings for symptom in (each.symptom, *each.evidence.also)}
    answers = [each for name in search.yardsticks for each in _Accounts(search, name).answers()]
    return [each._replace(verdict="found") if _asked(each) in found else each for each in answers]


def _asked(each: Examined) -> tuple[str | None, ...]:
    names = (each.app, each.app_version, each.measure) if each.app else (each.isp, each.domain or each.hosting)
    return each.test, each.symptom, each.extent, *names


def _question(finding: Finding, symptom: str) -> tuple[str | None, ...]:
    """The question that a finding answers, as `_asked` gives it."""
    test = _TESTS.get(finding.cause, "peering" if finding.hosting else "isp")
    if test == "release":
        return test, symptom, "period", finding.app, finding.app_version, finding.evidence.measure
    extents: dict[str, object] = {}
    if test != "peering":
        extents |= {"local_hours": finding.local_hours, "incident": finding.began or finding.ended}
    if test == "isp":
        extents |= {"quic": finding.kind == "quic", "ipv6": finding.ip_version == 6, "share": finding.share}
    destination = {"domain": finding.domain, "hosting": finding.hosting, "peering": finding.hosting}.get(test)
    return test, symptom, next((name for name, has in extents.items() if has), "period"), finding.isp, destination


class _Accounts:
    """One symptom's answers, as they would be if nothing had been found."""

    def __init__(self, search: Search, name: str) -> None:
        self._search, self._name, self._attempts = search, name, search.attempts
        self._yardsticks, self._period = search.yardsticks[name], search.periods[name]
        self._symptom = symptom = self._yardsticks.symptom
        self._explained = self._attempts.count(symptom.known & ~symptom.open)
        self._is_recorded = search.is_recorded(name)

    def answers(self) -> Iterator[Examined]:
        cells = self._attempts.cells
        for family in FAMILIES:
            if family.test:
                yield from self._of_family(family, family.test, "period")
            elif family.keys == ("isp", "kind"):
                yield from self._of_family(family, "isp", "quic", cells.named("kind", "quic"))
            elif family.keys == ("isp", "ip_version"):
                yield from self._of_family(family, "isp", "ipv6", cells["ip_version"] == 6)
        for (name, tls), estimates in self._search.of_releases.items():
            if name == self._name:
                yield from self._of_releases(estimates, tls)

    def _of_family(self, family: Family, test: str, extent: str, among: Mask | None = None) -> Iterator[Examined]:
        attempts, symptom = self._attempts, self._symptom
        estimates = self._period.estimates(*family.keys)
        subjects, members = estimates.subjects, estimates.members
        has_values = members.total(symptom.counts * (attempts.cells["foreign"] == 0)) > 0
        present = estimates.of_devices.total(has_values).astype(int)
        is_regular = attempts.days_seen[attempts.cells["device"][members.row]] >= LEAST_DAYS
        has_days = estimates.of_devices.total(has_values & is_regular) >= np.minimum(LEAST_DEVICES, present / 2)
        explained = subjects.total(self._explained) / np.maximum(subjects.total(symptom.counts), 1)
        verdicts = self._verdicts(family, estimates, present, has_days, explained)

        wanted = screening.named(attempts, family, subjects) & (True if among is None else among[subjects.row])
        if family.keys[0] != "isp" or test == "peering":
            # Most destinations are rare. One answer says so for all of their questions.
            wanted &= present >= (1 if symptom.is_time else LEAST_DEVICES)
        places = np.flatnonzero(wanted)
        names = self._names(family, subjects.row[places])
        yardstick = "peers" if "isp" in family.keys else "elsewhere"
        devices = np.where(np.isin(verdicts, ["clear", "explained"]), estimates.devices, present)[places].tolist()
        figures = _figures(estimates, places)
        for verdict, count, named, numbers in zip(verdicts[places].tolist(), devices, names, figures, strict=True):
            yield Examined(test, self._name, extent, verdict, count, *named, None, None, *numbers, yardstick)
        if "isp" in family.keys and test != "peering":
            others = set(self._attempts.names["isp"]) - {named[0] for named in names}
            yield from (Examined(test, self._name, extent, "few_devices", 0, isp) for isp in sorted(others))

        searched = {"incident": present > 0, "local_hours": has_days} if family.share_in_time else {}
        for other, has_baseline in searched.items():
            reasons = {
                "not_recorded": not self._is_recorded,
                "few_devices": present < LEAST_DEVICES,
                "few_days": ~has_baseline | (len(attempts.hours) < 2),
                "explained": explained > 0.5,
            }
            of_search = _first(reasons, len(present))[places].tolist()
            for verdict, count, named in zip(of_search, present[places].tolist(), names, strict=True):
                if count >= LEAST_DEVICES or "isp" in family.keys:
                    yield Examined(test, self._name, other, verdict, count, *named, yardstick="baseline")
        if family.keys == ("isp",) and family.channel == CONNECTIONS:
            for verdict, count, named in zip(verdicts[places].tolist(), devices, names, strict=True):
                yield Examined(test, self._name, "share", verdict, count, *named)

    def _verdicts(self, family: Family, estimates: Estimates, present: Ints, has_days: Mask, explained: Floats) -> Any:
        symptom, subjects = self._symptom, estimates.subjects
        least = LEAST_DEVICES
        if symptom.is_time:
            least = max(least, int(np.ceil(-np.log2(self._period.risk(family).chance))))
        comparable = estimates.devices >= least
        if "isp" in family.keys:
            cells = np.flatnonzero((estimates.devices >= LEAST_DEVICES)[subjects.of])
            peers, concentration = self._yardsticks.peers.support(cells, Groups(subjects.of[cells], subjects.row))
            estimates.widening = np.sqrt(1 + estimates.devices * concentration)
            comparable &= peers >= LEAST_PEERS
        elif (isps := self._attempts.cells.by("isp")).size > 1:
            compared = np.flatnonzero(~np.isnan(estimates.contrast.excess))
            seen_from = compared[grouped(subjects.of[compared], isps.of[compared]).row]
            # An unknown ISP may be any number of them.
            counts = np.where(self._attempts.cells["isp"][seen_from] < 0, 2, 1)
            comparable &= np.bincount(subjects.of[seen_from], counts, subjects.size) > 1

        looks_bad = estimates.looks_bad(symptom.threshold)
        reasons = {
            "not_recorded": not self._is_recorded,
            "proxy": symptom.is_time and (subjects.total(~self._search.proxied) == 0),
            "explained": (explained > 0.5) | looks_bad & (explained > 0.01),
            "few_devices": present < least,
            "nothing_to_compare": ~comparable,
            "few_days": ~has_days,
            "inconclusive": looks_bad,
        }
        verdicts = _first(reasons, subjects.size)
        is_vague = not symptom.is_time and estimates.bounds()[1] > _WIDEST_CLEAR
        return np.where((verdicts == "clear") & is_vague, "few_devices", verdicts)

    def _names(self, family: Family, rows: Ints) -> list[tuple[Any, Any, Any]]:
        """The ISP, hosting network and domain of the subjects that have these cells."""
        cells = self._attempts.cells
        has = {
            "isp": "isp" in family.keys,
            "hosting": {"site", "domain"} & {*family.keys},
            "domain": "domain" in family.keys,
        }
        columns = []
        for key, is_named in has.items():
            codes = cells[key][rows] if key != "hosting" or "site" in family.keys else cells["usual_hosting"][rows]
            names = [*cells.names[key], None]
            columns.append([names[code] for code in codes.tolist()] if is_named else [None] * len(rows))
        return list(zip(*columns, strict=True))

    def _of_releases(self, estimates: Estimates, tls: bool) -> Iterator[Examined]:
        places = np.flatnonzero(estimates.devices > 0)
        reasons = {
            "few_devices": estimates.devices < LEAST_DEVICES,
            "inconclusive": estimates.looks_bad(self._symptom.threshold),
        }
        verdicts, of_figures = _first(reasons, len(estimates.devices)), _figures(estimates, places)
        for place, figures in zip(places.tolist(), of_figures, strict=True):
            cells, row = estimates.cells, estimates.subjects.row[place]
            names = None, None, None, cells.name("app", row), cells.name("app_version", row)
            stage = "dns" if cells["channel"][row] == DNS else "tls" if tls else "connections"
            answer = str(verdicts[place]), int(estimates.devices[place])
            yield Examined("release", self._name, "period", *answer, *names, *figures, "last_version", stage)


def _first(reasons: dict[str, Any], size: int) -> Any:
    """For each subject, the first of these verdicts that holds, or else that it is clear."""
    return np.select([np.broadcast_to(each, size) for each in reasons.values()], list(reasons), "clear")


def _figures(estimates: Estimates, places: Ints) -> list[tuple[Any, Any, Any, Any]]:
    """Each subject's value, its interval, and what was expected."""
    table = np.array([estimates.excess, *estimates.bounds(), np.zeros(len(estimates.excess))]) + estimates.expected
    table = table[:, places].T.clip(0).round(2 if estimates.contrast.weights is None else 4)
    return list(map(tuple, np.where(np.isnan(table), np.array(None), table).tolist()))
