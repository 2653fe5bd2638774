"""Looks for troubles a week at a time, and tells which weeks need looking at again."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

from pingless.diagnosis import Finding, find_incidents, wording
from pingless.incidents.stitching import BEFORE, Week, window
from pingless.query import provenance, selection
from pingless.query.filter import EVERYTHING, Filter
from pingless.query.study import Study

# A file that is imported again can change these and leave the number of rows as it was. So can a network's new name.
_TELLING = (
    *("time", "device_id", "kind", "isp", "country", "network", "hosting", "domain"),
    *("outcome", "rtt_ms", "flags", "load"),
)


class Surveyed(NamedTuple):
    # Changes when the rows of the week's window do.
    fingerprint: str
    data_until: date


def sources_of(study: Study) -> list[str]:
    """The sources that incidents are found in, which are those of a diagnosis."""
    return provenance.comparable(study.sources(), EVERYTHING)


def survey(study: Study, first_monday: date | None = None) -> dict[date, Surveyed]:
    """Each week that has data, by its Monday."""
    with study.counting():
        sources = sources_of(study)
        where = EVERYTHING if len(sources) == len(study.sources()) else EVERYTHING.narrow(source=sources)
        where = replace(where, since=first_monday - BEFORE if first_monday else None)
        rows = selection.rows(study.engine, ["day", *_TELLING], where)
        digest = f"sum(hash({', '.join(selection.quoted(_TELLING))}))"
        summed = study.engine.fetch(f'SELECT "day", {digest} FROM ({rows}) AS attempts GROUP BY "day"')
    days = {row[0]: row[1] for row in summed}
    mondays = sorted({monday for monday in map(monday_of, days) if monday >= (first_monday or date.min)})
    return {monday: _surveyed(monday, days) for monday in mondays}


def examine(study: Study, monday: date, data_until: date) -> Week:
    findings = find_incidents(study, Filter(None, *window(monday)))
    return Week(monday, data_until, [each.to_dict() | {"sentence": _timeless(each)} for each in findings])


def monday_of(day: date) -> date:
    return day - timedelta(day.weekday())


def _timeless(finding: Finding) -> str:
    """Its sentence without the times, since an incident may have begun before this window could see."""
    return finding.sentence.replace(" ".join(["", *wording.timing(finding)]), "")


def _surveyed(monday: date, days: Mapping[date, object]) -> Surveyed:
    first, last = window(monday)
    inside = [day for n in range((last - first).days + 1) if (day := first + timedelta(n)) in days]
    text = repr([(day, days[day]) for day in inside])
    return Surveyed(hashlib.sha256(text.encode()).hexdigest()[:32], inside[-1])
