"""Looks for troubles a week at a time, and tells which weeks need looking at again."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

from pingless.diagnosis import find_incidents
from pingless.incidents.stitching import BEFORE, Week, window
from pingless.query import provenance, selection
from pingless.query.filter import EVERYTHING, Filter
from pingless.query.study import Study


class Surveyed(NamedTuple):
    # Changes when the rows of the week's window do.
    fingerprint: str
    data_until: date


def sources_of(study: Study) -> list[str]:
    """The sources that incidents are found in, which are those of a diagnosis."""
    return provenance.comparable(study.sources(), EVERYTHING)


def survey(study: Study, first_monday: date | None = None, context: object = None) -> dict[date, Surveyed]:
    """Each week that has data, by its Monday. A change of `context` changes every fingerprint."""
    with study.instant():
        sources = sources_of(study)
        where = EVERYTHING if len(sources) == len(study.sources()) else EVERYTHING.narrow(source=sources)
        where = replace(where, since=first_monday - BEFORE if first_monday else None)
        # An upload can give earlier rows their ISP.
        rows = selection.rows(study.engine, ["day", "device_id"], where, {"stored_isp": "isp"})
        counted = study.engine.fetch(
            f'SELECT "day", count(*), sum(device_id), count(stored_isp) FROM ({rows}) AS attempts GROUP BY "day"'
        )
    days = {day: counts for day, *counts in counted}
    return {
        monday: _surveyed(monday, days, (sources, context))
        for monday in _mondays(days)
        if not first_monday or monday >= first_monday
    }


def examine(study: Study, monday: date, data_until: date) -> Week:
    findings = find_incidents(study, Filter(None, *window(monday)))
    return Week(monday, data_until, [each.to_dict() for each in findings])


def monday_of(day: date) -> date:
    return day - timedelta(day.weekday())


def _mondays(days: Collection[date]) -> list[date]:
    return sorted(set(map(monday_of, days)))


def _surveyed(monday: date, days: Mapping[date, object], context: object) -> Surveyed:
    first, last = window(monday)
    inside = [day for n in range((last - first).days + 1) if (day := first + timedelta(n)) in days]
    text = repr([context, *((day, days[day]) for day in inside)])
    return Surveyed(hashlib.sha256(text.encode()).hexdigest()[:32], inside[-1])
