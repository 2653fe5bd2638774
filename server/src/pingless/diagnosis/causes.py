"""Runs every test on one period, and gives each fault one name."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pingless.diagnosis.destinations import Destinations
from pingless.diagnosis.findings import Finding
from pingless.diagnosis.peers import SCOPES, Peers
from pingless.diagnosis.results import Cleared, Untested
from pingless.diagnosis.verdicts import LEAST_PEERS, Criteria, Verdicts
from pingless.statistics.cells import Cells, Reduced
from pingless.statistics.estimates import Estimates, Excess, Parts
from pingless.statistics.groups import Ints, Mask
from pingless.statistics.proxy_search import Proxy, without

TESTS = ("isp", "resolver", "hosting", "domain", "peering")
ISP_CAUSES = ("isp", "isp_core", "access")

# How a test's false-positive risk is split between the two `SCOPES`: whole ISPs, and their parts.
_SCOPE_SHARES = (0.75, 0.25)
# Healthy first hops differ by this much.
_FIRST_HOP_SPREAD_MS = 15


class Examination(NamedTuple):
    findings: list[Finding]
    untested: list[Untested]
    tested: dict[str, int]
    cleared: frozenset[Cleared]
    without_destinations: frozenset[str]


def examine(reduced: Reduced, proxies: list[Proxy], criteria: Criteria) -> Examination:
    cells = without(reduced.connections, proxies)
    connections, dns = _Isps(cells, criteria), _Isps(without(reduced.dns, proxies), criteria)
    peers = connections.peers
    destinations = Destinations(cells, peers.of_cells(peers.suspect_route), criteria.threshold)
    hostings, domains = _test_destinations(cells, destinations, criteria)
    routes = _test_routes(peers, np.unique(cells["site"][destinations.slow_site]), criteria)

    findings = list(_name_isp_faults(connections, dns, without(reduced.first_hop, proxies), criteria))
    for subject in np.flatnonzero(hostings.found).tolist():
        by_isp, by_domain = destinations.hostings_by_isp.shown(subject), destinations.hostings_by_domain.shown(subject)
        findings.append(hostings.finding("hosting", subject, by_isp=by_isp, by_domain=by_domain))
    for subject in np.flatnonzero(domains.found).tolist():
        findings.append(domains.finding("domain", subject, by_isp=destinations.domains_by_isp.shown(subject)))
    findings += [routes.finding("peering", subject) for subject in np.flatnonzero(routes.found).tolist()]

    tests = dict(zip(TESTS, (connections.scopes[0], dns.scopes[0], hostings, domains, routes), strict=True))
    untested = [each for test, verdicts in tests.items() for each in verdicts.untested(test)]
    with_dns = {dns.scopes[0].estimates.name("isp", each) for each in range(dns.scopes[0].estimates.subjects.size)}
    isps = connections.scopes[0].estimates
    untested += [
        Untested("resolver", isp, None, None, 0, "few_devices")
        for each in range(isps.subjects.size)
        if (isp := isps.name("isp", each)) and isp not in with_dns
    ]
    tested = {test: int(verdicts.tested.sum()) for test, verdicts in tests.items()}
    cleared = frozenset(Cleared(test, *names) for test, verdicts in tests.items() for names in verdicts.cleared())
    own = cells.by("isp")
    blind = frozenset(filter(None, (cells.name("isp", row) for row in own.row[own.total(cells.comparable) == 0])))
    # Some ISPs have no comparable destination at all, so more devices would not help them.
    untested = [
        each._replace(reason="nothing_to_compare") if each.test == "isp" and each.isp in blind else each
        for each in untested
    ]
    return Examination(findings, untested, tested, cleared, blind)


class _Isps:
    """Tests one measure, such as connects or DNS, of every ISP against the others, in each of `SCOPES`."""

    def __init__(self, cells: Cells, criteria: Criteria) -> None:
        self.peers = peers = Peers(cells, criteria.threshold)
        self.scopes: list[Verdicts] = []
        self._sites: list[Parts] = []
        for keys, share in zip(SCOPES, _SCOPE_SHARES, strict=True):
            isps = peers.estimates(peers.contrast, *keys)
            sites = Parts(isps, peers.contrast, "site")
            candidates = isps.known("isp")
            if self.scopes:
                whole = self.scopes[0].estimates.subjects.of[isps.subjects.row]
                candidates &= np.bincount(whole)[whole] > 1
            plausible = (isps.subjects.total(peers.suspect) > 0) & sites.mostly_slow(criteria.threshold)
            self.scopes.append(Verdicts(isps, criteria._replace(risk=criteria.risk * share), candidates, plausible))
            self._sites.append(sites)

    def found(self, measure: str) -> dict[str | None, tuple[int, Finding]]:
        """Each slow ISP's scope and finding: the whole ISP's if there is one, or else that of its worst part."""
        found: dict[str | None, tuple[int, Finding]] = {}
        for scope, (verdicts, sites) in enumerate(zip(self.scopes, self._sites, strict=True)):
            slow = [
                verdicts.finding(
                    "isp",
                    subject,
                    measure,
                    by_hosting=sites.shown(subject, "hosting"),
                    unmatched=_unmatched(verdicts.estimates, subject),
                )
                for subject in np.flatnonzero(verdicts.found).tolist()
            ]
            for finding in sorted(slow, key=lambda each: -(each.excess_ms or 0) * each.devices):
                found.setdefault(finding.isp, (scope, finding))
        return found

    def excess_for(self, scope: int, finding: Finding) -> Excess | None:
        """This measure's excess for the finding's ISP, or None if it or the other ISPs have too few devices."""
        isps = self.scopes[scope].estimates
        subject = isps.find(isp=finding.isp, country=finding.evidence.country, network=finding.evidence.network)
        if subject is None or isps.peers is None or isps.peers[subject] < LEAST_PEERS:
            return None
        return isps.figures([subject])[0]


def _unmatched(isps: Estimates, subject: int) -> tuple[str, ...]:
    cells = isps.cells.take(isps.subjects.of == subject)
    may_have_radio = cells.named("network", "cellular") | cells.named("network", None)
    unknown = {"radio": cells.named("radio", None) & may_have_radio, "country": cells.named("country", None)}
    return tuple(name for name, rows in unknown.items() if rows.mean() > 0.5)


def _name_isp_faults(connections: _Isps, dns: _Isps, first_hops: Cells, criteria: Criteria) -> Iterator[Finding]:
    if not (slow := dns.found("dns") | connections.found("connections")):
        return
    first_hop = _Isps(first_hops, criteria)
    for scope, finding in slow.values():
        evidence = replace(
            finding.evidence,
            connections=connections.excess_for(scope, finding),
            dns=dns.excess_for(scope, finding),
            first_hop=first_hop.excess_for(scope, finding),
        )
        if evidence.measure == "connections":
            cause = _locate(finding, evidence.first_hop)
        else:
            # Connections may share the delay and yet scatter too much for a finding of their own.
            also = evidence.connections
            shared = also and (also.low_ms or 0) > 0 and also.excess_ms >= (finding.excess_ms or 0) / 2
            cause = "access" if shared else "resolver"
        yield replace(finding, cause=cause, evidence=evidence)


def renamed_if_partial(finding: Finding) -> Finding:
    """Decides the cause again for a fault that spans only part of its period.

    The quickest tenth of DNS queries then lies outside the fault, so their median stands in for the first hop.
    """
    evidence = finding.evidence
    is_partial = finding.until or (finding.since and finding.since > evidence.first_day)
    if not (is_partial and finding.cause in ISP_CAUSES and evidence.measure == "connections"):
        return finding
    return replace(finding, cause=_locate(finding, evidence.dns), evidence=replace(evidence, first_hop=None))


def _locate(finding: Finding, first_hop: Excess | None) -> str:
    """Places an ISP's delay: in the first hop if that has half of the excess, in ms or in proportion, or beyond it."""
    if not first_hop or first_hop.low_ms is None or first_hop.high_ms is None:
        return "isp"
    half = (finding.excess_ms or 0) / 2
    in_proportion = half * first_hop.expected_ms / max(finding.evidence.expected_ms or 0, 1)
    alike = min(half, max(in_proportion, _FIRST_HOP_SPREAD_MS))
    if first_hop.excess_ms >= alike:
        return "access" if first_hop.low_ms > 0 else "isp"
    return "isp_core" if first_hop.high_ms < half else "isp"


def _test_destinations(cells: Cells, destinations: Destinations, criteria: Criteria) -> tuple[Verdicts, Verdicts]:
    def from_several(by_isp: Parts) -> Mask:
        """Seen from one ISP among many, a slow destination cannot be told from a slow route to it."""
        parts = by_isp.estimates
        has_unknown = by_isp.wholes.total((parts.devices > 0) & ~parts.known("isp")) > 0
        return np.asarray((by_isp.count > 1) | has_unknown | (cells.by("isp").size == 1))

    hostings, by_isp = destinations.hostings, destinations.hostings_by_isp
    slow_hostings = Verdicts(
        hostings, criteria, hostings.known("hosting"), destinations.hosting_is_broad, from_several(by_isp)
    )

    domains, by_isp = destinations.domains, destinations.domains_by_isp
    in_slow_hosting = destinations.slow_site[domains.subjects.row] & domains.known("hosting")
    plausible = by_isp.mostly_slow(criteria.threshold) & destinations.domains_outright.looks_slow(criteria.threshold)
    candidates = domains.known("domain") & ~in_slow_hosting
    return slow_hostings, Verdicts(domains, criteria, candidates, plausible, from_several(by_isp))


def _test_routes(peers: Peers, slow_sites: Ints, criteria: Criteria) -> Verdicts:
    routes = peers.estimates(peers.routes(peers.against_healthy), "isp", "site")
    subjects = routes.subjects
    otherwise_normal = (subjects.total(~peers.suspect) > 0) & ~np.isin(peers.sites["site"][subjects.row], slow_sites)
    candidates = routes.known("isp") & routes.known("hosting") & otherwise_normal
    return Verdicts(routes, criteria, candidates, subjects.total(peers.suspect_route) > 0)
