"""Diagnoses a study."""

import math
from collections.abc import Callable, Collection
from functools import partial

from pingless.diagnosis import addresses
from pingless.diagnosis.coverage import Ledger
from pingless.diagnosis.findings import SYMPTOMS, Finding
from pingless.diagnosis.results import Diagnosis
from pingless.diagnosis.robustness import Robustness
from pingless.diagnosis.search import Search
from pingless.errors import PinglessError
from pingless.query import counting
from pingless.query.filter import EVERYTHING, Filter
from pingless.query.study import Study
from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import CONNECTIONS, comparable_sources
from pingless.statistics.estimates import Threshold
from pingless.statistics.marks import sources_of
from pingless.statistics.proxy_search import Proxy, behind, find_proxies

_MIN_EXCESS_MS, _MIN_EXCESS_PERCENT = 25, 25


def diagnose(
    study: Study,
    where: Filter = EVERYTHING,
    *,
    min_excess_ms: float = _MIN_EXCESS_MS,
    min_excess_percent: float = _MIN_EXCESS_PERCENT,
    examine: Collection[str] = SYMPTOMS,
    progress: Callable[[str], None] = lambda _: None,
) -> Diagnosis:
    """Tests every ISP, resolver, hosting network, domain, route and release. The filter's `kind` is ignored.

    A delay must exceed both `min_excess_ms` and `min_excess_percent` of the expected time. Every symptom is
    searched for, but it saves time to `examine` fewer in the result's `examined`. `progress` is told each step.
    """
    if not all(0 <= minimum < math.inf for minimum in (min_excess_ms, min_excess_percent)):
        raise PinglessError("a minimum excess is a number from 0 up")
    with study.counting():
        where, sources, left_out = comparable_sources(study, where)
        progress("reading the attempts")
        if not len(attempts := Attempts(study, where)):
            return Diagnosis([], [], sources, left_out, [])
        proxies = find_proxies(attempts)
        search = _search(study, where, attempts, proxies, Threshold(min_excess_ms, min_excess_percent / 100))
        ledger = Ledger(examine)
        findings = _in_order(search.run(progress, ledger))
        # A device that has only enrolled is no source of these figures.
        about = sorted(sources_of(attempts.device_ids.tolist(), study.device_sources())), left_out, study.credits()
    examined = ledger.examined(findings)
    most, fewer_devices = attempts.thinning[:2] if attempts.thinning else (None, 0)
    return Diagnosis(
        findings, proxies, *about, examined, _without_destinations(attempts), most, fewer_devices, search.not_recorded
    )


def find_incidents(study: Study, where: Filter = EVERYTHING) -> list[Finding]:
    """The findings that began or ended within the filter's period. They depend on its attempts and on nothing else."""
    with study.counting():
        where = comparable_sources(study, where)[0]
        if not len(attempts := Attempts(study, where)):
            return []
        threshold = Threshold(_MIN_EXCESS_MS, _MIN_EXCESS_PERCENT / 100)
        findings = _search(study, where, attempts, find_proxies(attempts), threshold).run(lambda _: None, Ledger(()))
    return _in_order([each for each in findings if each.began or each.ended])


def _search(study: Study, where: Filter, attempts: Attempts, proxies: list[Proxy], threshold: Threshold) -> Search:
    is_sent_elsewhere = partial(addresses.is_sent_elsewhere, study, where)
    robustness = Robustness(attempts, counting.attested(study.engine))
    return Search(attempts, behind(attempts.cells, proxies), threshold, is_sent_elsewhere, robustness)


def _in_order(findings: list[Finding]) -> list[Finding]:
    def place(finding: Finding) -> tuple[int, float, str]:
        size = finding.excess_ms or (finding.rate or 0) - (finding.expected_rate or 0)
        return SYMPTOMS.index(finding.symptom), -size * finding.devices, finding.sentence

    return sorted(findings, key=place)


def _without_destinations(attempts: Attempts) -> frozenset[str]:
    cells = attempts.cells
    isps, is_connection = cells.by("isp"), cells["channel"] == CONNECTIONS
    blind = (isps.total(is_connection) > 0) & (isps.total(is_connection & cells.has_destination) == 0)
    return frozenset(filter(None, (cells.name("isp", row) for row in isps.row[blind])))
