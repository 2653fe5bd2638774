"""Finds the subjects that can have a report, and the period of each, in one pass over the study."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

from pingless.corrections.networks import unknown_name_message
from pingless.disclosure.periods import safe_period
from pingless.disclosure.rules import LEAST_DEVICES
from pingless.query import selection
from pingless.query.filter import Filter, listed
from pingless.query.study import Study
from pingless.query.values import Value
from pingless.reports.document import Dimension
from pingless.statistics.reduction import aggregated

_NOUNS = {"isp": "ISP", "app": "app", "country": "country"}
# An ISP's peers are the others in its countries and on its sorts of network. A country is its ISPs.
_MARKET = {"isp": ("country", "network"), "app": (), "country": ("isp",)}
# A hotspot is on a cellular network, and must not make every fixed ISP a peer of its carrier.
_LINK = "CASE WHEN hotspot THEN 'cellular' ELSE network END"


class Plan(NamedTuple):
    dimension: Dimension
    name: str
    first_day: date
    last_day: date
    attempts: int
    # The values of each of the market's dimensions that five of its devices have.
    market: tuple[tuple[str, tuple[Value, ...]], ...]

    @property
    def length(self) -> timedelta:
        return self.last_day - self.first_day + timedelta(1)

    @property
    def isps(self) -> list[str]:
        """The ISPs that a country's report sets side by side."""
        return [str(name) for name in dict(self.market).get("isp", ()) if name is not None]

    def covered(self, where: Filter) -> Filter:
        return replace(where, since=self.first_day, until=self.last_day)


class _Day(NamedTuple):
    day: date
    attempts: int
    # No rule asks for more than five of them.
    some_devices: list[int]
    market: list[Value]


def survey(study: Study, dimension: Dimension, where: Filter) -> list[Plan]:
    """The subjects that have enough devices, busiest first."""
    names = [dimension, "day", *_MARKET[dimension]]
    keys = ", ".join(_LINK if name == "network" else f'"{name}"' for name in names)
    names += ["device_id", *["hotspot"] * ("network" in names)]
    # The cuts between periods are counted from the study's first day.
    rows = selection.rows(study.engine, names, replace(where, since=None).excluding(**{dimension: None}))
    figures = f"list_slice(array_agg(DISTINCT device_id), 1, {LEAST_DEVICES})"
    days_of = defaultdict(list)
    for attempts, devices, name, day, *market in study.engine.fetch(
        f"SELECT count(*), {figures}, {keys} FROM ({rows}) AS attempts GROUP BY {keys}"
    ):
        days_of[name].append(_Day(day, attempts, devices, market))
    plans = filter(None, (_plan(dimension, name, days, where.since) for name, days in days_of.items()))
    return sorted(plans, key=lambda plan: (-plan.attempts, plan.name))


def _plan(dimension: Dimension, name: str, days: list[_Day], since: date | None) -> Plan | None:
    period = safe_period(((each.day, device) for each in days for device in each.some_devices), since)
    if not period:
        return None
    days = [each for each in days if period[0] <= each.day <= period[1]]
    market = tuple((key, _common(days, place)) for place, key in enumerate(_MARKET[dimension]))
    return Plan(dimension, name, *period, sum(each.attempts for each in days), market)


def _common(days: list[_Day], place: int) -> tuple[Value, ...]:
    devices = defaultdict(set)
    for each in days:
        devices[each.market[place]].update(each.some_devices)
    return tuple(sorted((value for value, some in devices.items() if len(some) >= LEAST_DEVICES), key=str))


def why_not(study: Study, dimension: Dimension, name: str, where: Filter) -> str:
    """The reason that the survey has no plan for this name."""
    rows = selection.rows(study.engine, [dimension, "device_id"], where)
    groups = sorted(aggregated(study, [dimension], rows, ["count(*)"]), key=lambda group: -group.devices)
    devices = {str(group.key[0]): group.devices for group in groups if group.key[0] is not None}
    scope = " in this period" if where.since or where.until else ""
    scope += " under this filter" if {*where.only, *where.without} - {"source"} else ""
    if name not in devices and (sources := _other_sources(study, dimension, name, where)):
        return f"{name!r} has data only from a source that is left out beside the others: give --source {sources[0]}"
    if name not in devices:
        return unknown_name_message(_NOUNS[dimension], name, list(devices), scope)
    if devices[name] < LEAST_DEVICES:
        few = f"under {LEAST_DEVICES} devices ({devices[name]}){scope}"
        return f"{name!r} has {few}, so a report could reveal its volunteers"
    return f"{name!r} has too few devices each day for so short a period: give a longer one"


def _other_sources(study: Study, dimension: Dimension, name: str, where: Filter) -> list[str]:
    left_out = listed(where.without).get("source", ())
    theirs = replace(where, without={**where.without, "source": ()}).narrow(source=left_out, **{dimension: name})
    query = f"SELECT DISTINCT source FROM ({selection.rows(study.engine, ['source'], theirs)}) AS attempts"
    return sorted(source for (source,) in study.engine.fetch(query)) if left_out else []
