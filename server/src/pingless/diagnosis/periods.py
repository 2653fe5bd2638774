"""Diagnoses a study over its whole period and over its latest days, and merges the findings."""

import math
from dataclasses import replace
from datetime import date
from itertools import accumulate

from pingless.diagnosis.causes import ISP_CAUSES, TESTS, examine, renamed_if_partial
from pingless.diagnosis.findings import Finding
from pingless.diagnosis.onsets import dated
from pingless.diagnosis.results import Diagnosis, Untested
from pingless.diagnosis.verdicts import Criteria
from pingless.errors import PinglessError
from pingless.query import selection
from pingless.query.filter import EVERYTHING, Filter
from pingless.query.study import Study
from pingless.statistics.cells import comparable_sources, reduce
from pingless.statistics.estimates import Threshold
from pingless.statistics.proxy_search import find_proxies

# The chance of any false finding, and the share of it that goes to the latest days.
_RISK = 0.05
_RECENT_SHARE = 0.2


def diagnose(
    study: Study, where: Filter = EVERYTHING, *, min_excess_ms: float = 25, min_excess_percent: float = 25
) -> Diagnosis:
    """Tests every ISP, resolver, hosting network, domain and route. The filter's `kind` is ignored.

    A finding's excess must exceed both `min_excess_ms` and `min_excess_percent` of the expected time, even at the
    bottom of an interval that is corrected for the number of comparisons.
    """
    if not all(0 <= minimum < math.inf for minimum in (min_excess_ms, min_excess_percent)):
        raise PinglessError("a minimum excess is a number from 0 up")
    threshold = Threshold(min_excess_ms, min_excess_percent / 100)
    with study.instant():
        where, sources, left_out = comparable_sources(study, where)
        days = _rows_by_day(study, where)
        if not days:
            return Diagnosis([], [], [], dict.fromkeys(TESTS, 0), sources, left_out, [])
        first_day, last_day, recent_day = min(days), max(days), _start_of_last_quarter(days)
        risk = _RISK / len(TESTS)

        reduced = reduce(study, where)
        proxies = find_proxies(reduced)
        whole = examine(reduced, proxies, Criteria(threshold, risk * (1 - _RECENT_SHARE), first_day, last_day))
        del reduced
        # A recent fault does not move the whole period's medians, so the latest days are tested on their own too.
        recent: list[Finding] = []
        if recent_day > first_day:
            criteria = Criteria(threshold, risk * _RECENT_SHARE, recent_day, last_day, latest_days_only=True)
            recent = examine(reduce(study, replace(where, since=recent_day)), proxies, criteria).findings
        findings = _merged(dated(study, where, [*whole.findings, *recent]))

    untested = [each for each in whole.untested if not any(_settles(finding, each) for finding in findings)]
    untested.sort(key=lambda each: (TESTS.index(each.test), -each.devices, *(name or "" for name in each[1:4])))
    about = sources, left_out, study.credits()
    return Diagnosis(findings, proxies, untested, whole.tested, *about, whole.cleared, whole.without_destinations)


def find_incidents(study: Study, where: Filter = EVERYTHING) -> list[Finding]:
    """Only the troubles that began or ended within the filter's period."""
    return [each for each in diagnose(study, where).findings if each.began or each.ended]


def _rows_by_day(study: Study, where: Filter) -> dict[date, int]:
    rows = selection.rows(study.engine, ["day"], where)
    return dict(study.engine.fetch(f"SELECT day, count(*) FROM ({rows}) AS attempts GROUP BY day ORDER BY day"))


def _start_of_last_quarter(days: dict[date, int]) -> date:
    """The day on which the last quarter of the rows begins. One wrong clock would stretch a quarter of the days."""
    enough = 0.75 * sum(days.values())
    return next(day for day, so_far in zip(days, accumulate(days.values()), strict=True) if so_far > enough)


def _merged(findings: list[Finding]) -> list[Finding]:
    """Keeps one finding for each fault: the whole period's, or the latest days' if that one has a start date."""
    by_subject: dict[tuple[str | None, ...], Finding] = {}
    for finding in findings:
        subject = (finding.isp, finding.hosting, finding.domain)
        if subject not in by_subject or finding.since:
            by_subject[subject] = finding
    slow_isps = {each.isp for each in by_subject.values() if each.cause in ISP_CAUSES}
    slow_hostings = {each.hosting for each in by_subject.values() if each.cause == "hosting"}
    distinct = [
        renamed_if_partial(each)
        for each in by_subject.values()
        if each.cause not in ("domain", "peering") or not (each.hosting in slow_hostings or each.isp in slow_isps)
    ]
    return sorted(distinct, key=lambda each: (-(each.excess_ms or 0) * each.devices, each.sentence))


def _settles(finding: Finding, untested: Untested) -> bool:
    same_subject = (finding.isp, finding.hosting, finding.domain) == untested[1:4]
    return same_subject and (
        untested.reason == "inconclusive" or (untested.test == "resolver") == (finding.cause == "resolver")
    )
