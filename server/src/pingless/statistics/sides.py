"""Chooses the two sides of a comparison from what a person has named, and names them for a reader."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from pingless.errors import PinglessError
from pingless.query import selection
from pingless.query.filter import Filter, fair_to_isps, month_end
from pingless.query.study import Study
from pingless.statistics import comparison
from pingless.statistics.comparison import Design
from pingless.statistics.intervals import interval_rank

Period = tuple[date, date]

_WEEK = timedelta(7)
_DAY = timedelta(1)


class Sides(NamedTuple):
    design: Design
    # What is compared with, and what is compared.
    baseline: str
    subject: str


def isps(study: Study, isp: str, other: str | None, where: Filter, metric: str) -> Sides:
    if "isp" in where.only and other:
        raise PinglessError("the two ISPs are named already: leave out the filter by ISP")
    design = comparison.of_isps(study, isp, other, where, metric)
    if design.a == design.b:
        raise PinglessError(f"{isp} and {other} are one ISP")
    return Sides(design, other or "the other ISPs", isp)


def periods(study: Study, named: tuple[Period, Period] | None, where: Filter) -> Sides:
    """Without `named` periods, the filter's is compared with the one before it. By default that is the last week."""
    if named and (where.since or where.until):
        raise PinglessError("give two periods, or --since and --until, not both")
    before, after = named or _with_the_one_before(study, where)
    if before[0] <= after[1] and after[0] <= before[1]:
        raise PinglessError(f"the periods overlap: {_named(before)}, and {_named(after)}")
    return Sides(comparison.of_periods(before, after, _fair(where)), _named(before), _named(after))


def versions(study: Study, app: str, named: tuple[str, str] | None, where: Filter) -> Sides:
    """Without `named` versions, the two that appeared last are compared."""
    old, new = named or _newest_versions(study, app, where)
    if old == new:
        raise PinglessError("name two different versions")
    return Sides(comparison.of_versions(app, old, new, _fair(where)), f"{app} {old}", f"{app} {new}")


def parse_period(text: str) -> Period:
    """Reads a day, a range of days, an ISO week or a month."""
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{4}-W\d\d", text):
            return (monday := date.fromisoformat(text)), monday + _WEEK - _DAY
        if re.fullmatch(r"\d{4}-\d\d", text):
            return (first := date.fromisoformat(f"{text}-01")), month_end(first)
        first, last = map(date.fromisoformat, text.split("..") if ".." in text else [text, text])
        if first <= last:
            return first, last
    raise PinglessError(f"{text!r} is not a period such as 2030-06-03..2030-06-09, 2030-06-03, 2030-W23 or 2030-06")


def _named(period: Period) -> str:
    return " to ".join(map(str, dict.fromkeys(period)))


def _fair(where: Filter) -> Filter:
    """A comparison that is narrowed to an ISP says something about that ISP."""
    return where if {"isp", "asn"}.isdisjoint(where.only) else fair_to_isps(where)


def _with_the_one_before(study: Study, where: Filter) -> tuple[Period, Period]:
    last = where.until or _newest_day(study, where)
    try:
        first = where.since or last - _WEEK + _DAY
        return (first - (last - first) - _DAY, first - _DAY), (first, last)
    except OverflowError:
        raise PinglessError("there is no earlier period to compare with") from None


def _newest_day(study: Study, where: Filter) -> date:
    # A running study need not read its whole history for this.
    for since in dict.fromkeys([where.since or datetime.now(UTC).date() - _WEEK, where.since]):
        days = selection.rows(study.engine, ["day"], replace(where, since=since))
        newest: date | None = study.engine.fetch(f'SELECT max("day") FROM ({days}) AS days')[0][0]
        if newest:
            return newest
    raise PinglessError(f"there are no {where.kind} measurements to compare")


def _newest_versions(study: Study, app: str, where: Filter) -> tuple[str, str]:
    rows = selection.rows(
        study.engine, ["app_version", "device_id", "time"], where.narrow(app=app).excluding(app_version=None)
    )
    seen = study.engine.fetch(
        f"SELECT app_version, count(DISTINCT device_id) FROM ({rows}) AS seen "
        'GROUP BY app_version ORDER BY min("time"), app_version'
    )
    # One tester's build is no release.
    released = [version for version, devices in seen if interval_rank(devices)]
    names = released if len(released) > 1 else [version for version, _ in seen]
    if len(names) < 2:
        found = f"only the version {names[0]}" if names else f"no {where.kind} measurement with a version"
        raise PinglessError(f"{app} has {found}. `pingless summary --by app,app_version` lists what there is")
    return names[-2], names[-1]
