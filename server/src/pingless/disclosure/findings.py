"""Makes a finding fit for a report: its figures are rounded, and its times give away no few devices' hours."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import outwards
from pingless.disclosure.rules import FEWEST_WITH_BOUNDS, LEAST_DEVICES, rounded_devices
from pingless.query import selection
from pingless.query.filter import Filter
from pingless.query.study import Study

# The grids that a time is rounded outwards to. The first whose step at that time has five devices is used, or the last.
_STEPS = (timedelta(hours=1), timedelta(hours=6), timedelta(1), timedelta(7))
_LOCAL_STEPS = (1, 3, 6)
_A_MONDAY = datetime(1970, 1, 5, tzinfo=UTC)
_HOUR = timedelta(hours=1)


def releasable_finding(study: Study, where: Filter, finding: Finding) -> Finding:
    """`where` is the filter of the diagnosis that found it."""
    touched = where.narrow(**finding.names)
    has_bounds = finding.devices >= FEWEST_WITH_BOUNDS

    def bound(value: float | None, sign: int, steps: int = 1) -> float | None:
        return float(outwards(value, sign, steps)) if value is not None and has_bounds else None

    return replace(
        finding,
        devices=rounded_devices(finding.devices),
        attested_devices=rounded_devices(finding.attested_devices),
        devices_to_overturn=max(rounded_devices(finding.devices_to_overturn or 0), 1),
        excess_ms=_rounded(finding.excess_ms, 0),
        low_ms=bound(finding.low_ms, -1),
        high_ms=bound(finding.high_ms, 1),
        rate=_rounded(finding.rate, 2),
        rate_low=bound(finding.rate_low, -1, 100),
        rate_high=bound(finding.rate_high, 1, 100),
        expected_rate=_rounded(finding.expected_rate, 2),
        share=finding.share and max(round(finding.share, 1), 0.1),
        began=finding.began and _step_around(study, touched, finding.began)[0],
        ended=finding.ended and _step_around(study, touched, finding.ended - _HOUR)[1],
        local_hours=finding.local_hours and _widened(study, touched, *finding.local_hours),
    )


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)


def _step_around(study: Study, touched: Filter, hour: datetime) -> tuple[datetime, datetime]:
    steps = [(start := hour - (hour - _A_MONDAY) % step, start + step) for step in _STEPS]
    tests = [f"time >= {study.engine.literal(start)} AND time < {study.engine.literal(end)}" for start, end in steps]
    that_day = replace(touched, since=hour.date(), until=hour.date())
    return steps[_first_with_enough(study, that_day, tests[:-1])]


def _widened(study: Study, touched: Filter, first: int, last: int) -> tuple[int, int]:
    rows = selection.rows(study.engine, ["local_hour", "device_id"], touched)
    some = f"list_slice(array_agg(DISTINCT device_id), 1, {LEAST_DEVICES})"
    seen = dict(study.engine.fetch(f"SELECT local_hour, {some} FROM ({rows}) AS attempts GROUP BY local_hour"))

    def step_around(hour: int) -> range:
        steps = [range(start := hour - hour % step, start + step) for step in _LOCAL_STEPS]
        enough = (step for step in steps if len({one for each in step for one in seen.get(each, ())}) >= LEAST_DEVICES)
        return next(enough, steps[-1])

    return step_around(first)[0], step_around(last)[-1]


def _first_with_enough(study: Study, where: Filter, tests: Sequence[str]) -> int:
    """The place of the first test that the attempts of five devices meet, or else the place after the last."""
    counts = ", ".join(f"count(DISTINCT device_id) FILTER (WHERE {test})" for test in tests)
    rows = selection.rows(study.engine, ["time", "device_id"], where)
    (devices,) = study.engine.fetch(f"SELECT {counts} FROM ({rows}) AS attempts WHERE {tests[-1]}")
    return next((place for place, count in enumerate(devices) if count >= LEAST_DEVICES), len(tests))
