"""Turns a verdict into a finding: names its subject, and says whose fault it is."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pingless.diagnosis import wording
from pingless.diagnosis.controls import commonest
from pingless.diagnosis.findings import Finding
from pingless.diagnosis.peers import LEAST_PEERS, Peers
from pingless.diagnosis.troubles import Alternative, Evidence
from pingless.diagnosis.verdicts import Verdict, measured
from pingless.diagnosis.yardsticks import LEAST_DEVICES, Trial, Yardsticks
from pingless.statistics.cells import CONNECTIONS, DNS, LINK, UNIT
from pingless.statistics.estimates import Contrast, Estimates, Excess, rounded
from pingless.statistics.groups import Floats, Groups, only, others_medians

# Says whether a route's ISP is sent to other servers than its peers, or None if that is not known.
Addresses = Callable[[Finding], bool | None]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Healthy first hops differ by this much.
_FIRST_HOP_SPREAD_MS = 15
_LEAST_SHOWN = 5


class _Figures(NamedTuple):
    """An excess with its 95% interval, in ms or as a rate."""

    excess: float
    low: float
    high: float
    expected: float

    @classmethod
    def of(cls, estimates: Estimates) -> "_Figures":
        return cls(*(float(each[0]) for each in (estimates.excess, *estimates.bounds(), estimates.expected)))


class Namer:
    def __init__(self, delay: Yardsticks, addresses: Addresses) -> None:
        self._delay, self._attempts, self._addresses = delay, delay.attempts, addresses

    def finding(self, yardsticks: Yardsticks, verdict: Verdict, *, is_tied: bool) -> Finding | None:
        """None if the scope has a destination without a name. `is_tied` says that a date fits as well as a release."""
        trial, scope = verdict.trial, verdict.trial.scope
        names = self._names(trial)
        if "site" in scope.codes and not (names["hosting"] or names["domain"]):
            return None
        fields = names | _extent(trial) | _size(verdict)
        finding = Finding("", evidence=self._evidence(verdict, names), symptom=trial.symptom.name, **fields)
        if scope.release:
            return _named(finding, "release", "date" if is_tied else None)
        if finding.symptom == "load":
            return _named(finding, "access", "own_queue")
        if not finding.isp:
            isps = np.unique(trial.column("isp")[trial.inside])
            is_from_one = len(isps) == 1 and isps[0] >= 0
            return _named(finding, "domain" if finding.domain else "hosting", "route" if is_from_one else None)

        is_dns = scope.codes.get("channel") == DNS
        other = self._in_channel(yardsticks, verdict, CONNECTIONS if is_dns else DNS)
        is_unmatched = is_dns and not other and trial.symptom.is_time and not scope.has_extent
        if is_unmatched:
            other = self._connections_anywhere(verdict)
        if trial.symptom.is_time:
            own, beside = (each.figures([0])[0] if each else None for each in (verdict.estimates, other))
            connections, dns = (beside, own) if is_dns else (own, beside)
            finding = replace(finding, evidence=replace(finding.evidence, connections=connections, dns=dns))
        whole = _Figures.of(verdict.estimates)
        # Connections may share a resolver's trouble and yet scatter too much for a finding of their own.
        if is_dns and not (other and (also := _Figures.of(other)).low > 0 and also.excess >= whole.excess / 2):
            return _named(finding, "resolver", None if other or finding.domain else "first_hop")
        if finding.hosting or finding.domain:
            return self._of_route(finding)
        if is_dns or finding.kind:
            return _named(finding, "access" if is_dns else "isp", "resolver" if is_unmatched else None)

        # The quickest tenth of a device's queries would lie outside an extent, so there the median stands in.
        if trial.symptom.is_time and not scope.has_extent and (other := self._first_hop(verdict)):
            finding = replace(finding, evidence=replace(finding.evidence, first_hop=other.figures([0])[0]))
        cause = _located(whole, other) if other else "isp"
        may_be_far = cause != "access" and trial.symptom.is_time and not (scope.has_extent or finding.ip_version)
        return _named(finding, cause, "distance" if may_be_far else None)

    def _of_route(self, finding: Finding) -> Finding:
        if finding.symptom != "delay":
            return _named(finding, "isp" if finding.domain and finding.symptom == "failures" else "peering")
        match self._addresses(finding):
            case True:
                return _named(finding, "mapping")
            case False:
                return _named(finding, "peering")
        return _named(finding, "peering", "far_site")

    def _names(self, trial: Trial) -> dict[str, Any]:
        scope, known = trial.scope, self._attempts.names

        def name(key: str, least_share: float) -> str | None:
            code, share = commonest(trial.column(key)[trial.inside])
            return known[key][code] if code >= 0 and share >= least_share else None

        names: dict[str, Any] = dict.fromkeys(["isp", "hosting", "domain"])
        names |= {key: known[key][code] for key, code in scope.codes.items() if key in known}
        names["ip_version"] = scope.codes.get("ip_version")
        if {"site", "domain"} & scope.codes.keys():
            names["hosting"] = name("hosting", 0.8)
            # A block aims at a name, so a hosting network that has only one is named by it.
            if not names["hosting"] or ("isp" in scope.codes and trial.symptom.name == "failures"):
                names["domain"] = name("domain", 1)
        if scope.release:
            names |= {
                "app": known["app"][scope.release.app],
                "app_version": known["app_version"][scope.release.version],
            }
            names["kind"] = "dns" if scope.codes["channel"] == DNS else None
        return names

    def _evidence(self, verdict: Verdict, names: dict[str, Any]) -> Evidence:
        trial, scope, attempts = verdict.trial, verdict.trial.scope, self._attempts
        release, is_time, expected = scope.release, trial.symptom.is_time, verdict.estimates.expected
        channel = {None: "all", CONNECTIONS: "connections", DNS: "dns"}[scope.codes.get("channel")]
        against_others = "peers" if "isp" in scope.codes else "elsewhere"
        first_day, last_day = (_time(hour).date() for hour in attempts.hours[[0, -1]].tolist())
        parts = ("isp", "domain")[: 1 + (not names["domain"])] if not names["isp"] else ("hosting",)
        return Evidence(
            "tls" if release and release.tls else channel,
            first_day,
            last_day,
            rounded(expected[0]) if is_time else None,
            None if verdict.bound is None else rounded(verdict.bound),
            verdict.comparisons,
            rounded(trial.least_excess(expected)[0]) if is_time else None,
            verdict.peers,
            _unmatched(verdict),
            **{f"by_{key}": _shown(trial, key) for key in parts if is_time},  # type: ignore[arg-type]
            yardstick="last_version"
            if release
            else "baseline"
            if scope.has_extent and verdict.is_paired
            else against_others,
            last_version=attempts.names["app_version"][release.last] if release else None,
        )

    def _in_channel(self, yardsticks: Yardsticks, verdict: Verdict, channel: int) -> Estimates | None:
        """The excess of the same devices' DNS or connections in the same scope, if enough have any."""
        scope = verdict.trial.scope.narrowed(channel=channel)
        rows = yardsticks.open_rows(scope)
        if verdict.share:
            rows = rows[np.isin(self._attempts.column("device", rows), verdict.estimates.cells["device"])]
        if not (trial := yardsticks.trial(scope, rows)):
            return None
        other = measured(yardsticks, trial)
        return other.estimates if other.has_peers else None

    def _connections_anywhere(self, verdict: Verdict) -> Estimates | None:
        """The same devices' connects against those of other ISPs on such a link, to whatever destinations."""
        cells = self._attempts.cells
        cells = cells.take((cells["channel"] == CONNECTIONS) & (cells["isp"] >= 0) & ~self._delay.proxied)
        units = cells.by(*UNIT)
        cells, times = cells.take(units.row), units.medians(cells.ms)
        isps = cells.by(*LINK, "isp")
        expected = others_medians(cells.by(*LINK), isps, times)[0][isps.of]
        own = np.isin(cells["device"], verdict.estimates.cells["device"]) & (
            cells["isp"] == verdict.trial.scope.codes["isp"]
        )
        estimates = Estimates(Contrast(cells.take(own), (times - expected)[own], expected[own]))
        return estimates if estimates.devices.sum() >= LEAST_DEVICES else None

    def _first_hop(self, verdict: Verdict) -> Estimates | None:
        deciles, peers = self._first_hops
        cells = self._attempts.cells
        wanted = verdict.trial.scope.narrowed(channel=DNS).cells(self._attempts)
        if verdict.share:
            wanted &= np.isin(cells["device"], verdict.estimates.cells["device"])
        places = np.flatnonzero(wanted[cells["channel"] == DNS])
        expected = peers.expected[places]
        estimates = Estimates(Contrast(cells.take(wanted), deciles[places] - expected, expected))
        if estimates.devices.sum() < LEAST_DEVICES:
            return None
        others, concentration = peers.support(places, estimates.subjects)
        estimates.widening = np.sqrt(1 + estimates.devices * concentration)
        return estimates if others[0] >= LEAST_PEERS else None

    @cached_property
    def _first_hops(self) -> tuple[Floats, Peers]:
        """For each DNS cell, the quickest tenth of its times, which were answered from the resolver's cache."""
        attempts = self._attempts
        is_dns = attempts.cells["channel"] == DNS
        rows = attempts.of_cells(is_dns & ~np.isnan(self._delay.peers.expected))
        ordered = Groups(attempts.cell[rows], np.arange(len(is_dns))).ordered(attempts.ms[rows])
        place = (ordered.counts - 1) / 10
        below, above = ordered.at(np.floor(place).astype(int)), ordered.at(np.ceil(place).astype(int))
        deciles = only(below + (above - below) * (place % 1), ordered.counts > 0)[is_dns]
        return deciles, Peers(self._delay.symptom, attempts.cells.take(is_dns), deciles, None)


def _named(finding: Finding, cause: str, alternative: str | None = None) -> Finding:
    if "destination" in finding.evidence.unmatched:
        alternative = "destinations"
    other = Alternative(*wording.ALTERNATIVES[alternative]) if alternative else None
    return replace(finding, cause=cause, alternative=other)


def _located(whole: _Figures, dns: Estimates) -> str:
    """Places an ISP's trouble: in the first hop if that has half the excess, in ms or in proportion, or beyond."""
    first_hop = _Figures.of(dns)
    alike = half = whole.excess / 2
    if dns.contrast.weights is None:
        alike = min(half, max(half * first_hop.expected / max(whole.expected, 1), _FIRST_HOP_SPREAD_MS))
    else:
        # A rate's interval allows for a further device that always fails. Here only the devices that were seen matter.
        first_hop = first_hop._replace(
            high=first_hop.excess + 2 * dns.standard_error[0] + 3 / dns.device_attempts.sum()
        )
    if first_hop.excess >= alike:
        return "access" if first_hop.low > 0 else "isp"
    return "isp_core" if first_hop.high < half else "isp"


def _time(hour: int) -> datetime:
    return _EPOCH + timedelta(hours=hour)


def _extent(trial: Trial) -> dict[str, Any]:
    window, daily = trial.scope.window, trial.scope.daily
    began, ended = (None if hour is None else _time(hour) for hour in window or (None, None))
    hours = (daily.first % 24, (daily.first + daily.length - 1) % 24) if daily else None
    return {"began": began, "ended": ended, "local_hours": hours}


def _size(verdict: Verdict) -> dict[str, Any]:
    excess, low, high, expected = _Figures.of(verdict.estimates)
    size = {"devices": int(verdict.estimates.devices[0]), "share": verdict.share and rounded(verdict.share)}
    times = {"excess_ms": excess, "low_ms": low, "high_ms": high}
    if verdict.trial.symptom.is_time:
        return size | {name: rounded(ms) for name, ms in times.items()}
    rates = {"rate": excess, "rate_low": low, "rate_high": high, "expected_rate": 0}
    return size | dict.fromkeys(times) | {name: round(abs(expected + each), 4) for name, each in rates.items()}


def _shown(trial: Trial, key: str) -> dict[str, Excess]:
    parts = trial.estimates(key)
    places = np.flatnonzero((parts.devices >= _LEAST_SHOWN) & (parts.code(key) >= 0))
    names = [parts.cells.names[key][code] for code in parts.code(key)[places]]
    return dict(sorted(zip(names, parts.figures(places), strict=True), key=lambda part: (-part[1].excess_ms, part[0])))


def _unmatched(verdict: Verdict) -> tuple[str, ...]:
    cells, trial = verdict.estimates.cells, verdict.trial
    unknown = {"time zone": ~trial.symptom.attempts.zoned[trial.rows]} if trial.scope.daily else {}
    if verdict.peers is not None:
        may_have_radio = cells.named("network", "cellular") | cells.named("network", None)
        unknown = {"radio": cells.named("radio", None) & may_have_radio, "country": cells.named("country", None)}
        unknown["destination"] = ~cells.has_destination
    return tuple(name for name, rows in unknown.items() if rows.mean() > 0.5)
