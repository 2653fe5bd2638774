"""Diagnoses a study."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pingless.diagnosis import addresses, queues
from pingless.diagnosis.coverage import Ledger
from pingless.diagnosis.findings import SYMPTOMS, Finding
from pingless.diagnosis.results import Diagnosis, Examined
from pingless.diagnosis.robustness import Robustness
from pingless.diagnosis.search import Search
from pingless.diagnosis.yardsticks import of_symptoms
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
        if not len(attempts := Attempts.of(study, where)):
            return Diagnosis([], [], sources, left_out, [])
        proxies = find_proxies(attempts)
        threshold = Threshold(min_excess_ms, min_excess_percent / 100)
        findings, examined, not_recorded = _searched(study, where, attempts, proxies, threshold, examine, progress)
        # A device that has only enrolled is no source of these figures.
        about = sorted(sources_of(attempts.device_ids.tolist(), study.device_sources())), left_out, study.credits()
    most, fewer_devices = attempts.thinning[:2] if attempts.thinning else (None, 0)
    return Diagnosis(
        findings, proxies, *about, examined, _without_destinations(attempts), most, fewer_devices, not_recorded
    )


def find_incidents(study: Study, where: Filter = EVERYTHING) -> list[Finding]:
    """The findings that began or ended within the filter's period. They depend on its attempts and on nothing else."""
    with study.counting():
        where = comparable_sources(study, where)[0]
        if not len(attempts := Attempts.of(study, where)):
            return []
        threshold = Threshold(_MIN_EXCESS_MS, _MIN_EXCESS_PERCENT / 100)
        findings = _searched(study, where, attempts, find_proxies(attempts), threshold).findings
    return [each for each in findings if each.began or each.ended]


class _Searched(NamedTuple):
    findings: list[Finding]
    examined: list[Examined]
    not_recorded: list[str]


def _searched(
    study: Study,
    where: Filter,
    attempts: Attempts,
    proxies: list[Proxy],
    threshold: Threshold,
    examine: Collection[str] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> _Searched:
    """`load` comes last, since it must allow for the troubles that come and go."""
    is_sent_elsewhere, attested = partial(addresses.is_sent_elsewhere, study, where), counting.attested(study.engine)
    symptoms, ledger = of_symptoms(attempts, behind(attempts.cells, proxies), threshold), Ledger(examine)
    search = Search(symptoms, is_sent_elsewhere, Robustness(attempts, attested))
    findings = search.run(progress, ledger)
    examined = ledger.examined(findings)
    if not len(attempts.loaded):
        return _Searched(_in_order(findings), examined, [*search.not_recorded, "load"])
    for direction, load in queues.by_direction(attempts, search.phases(), threshold):
        ledger = Ledger(examine)
        found = Search({"load": load}, is_sent_elsewhere, Robustness(load.attempts, attested)).run(progress, ledger)
        findings += [replace(each, load_direction=direction) for each in found]
        examined += [each._replace(measure=direction) for each in ledger.examined(found)]
    return _Searched(_in_order(findings), examined, search.not_recorded)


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
