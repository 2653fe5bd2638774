"""Where a report's period may begin and end, so that no two reports differ by only a few devices' days."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from itertools import groupby

from pingless.disclosure.rules import LEAST_DEVICES
from pingless.query import selection
from pingless.query.filter import Filter
from pingless.query.study import Study


def safe_period(study: Study, own: Filter) -> tuple[date, date] | None:
    """Narrows the filter's period to whole `stretches` of the subject's days. Returns None if none fits."""
    rows = selection.rows(study.engine, ["day", "device_id"], replace(own, since=None))
    seen = study.engine.fetch(f"SELECT DISTINCT day, device_id FROM ({rows}) AS attempts ORDER BY day")
    inside = [stretch for stretch in stretches(seen) if stretch[0] >= (own.since or date.min)]
    return (inside[0][0], inside[-1][1]) if inside else None


def stretches(seen: Iterable[tuple[date, int]]) -> list[tuple[date, date]]:
    """Cuts days into the shortest runs with five devices each. It starts at the first day, so new days move no cut."""
    found = []
    first, devices = None, set[int]()
    for day, on_day in groupby(seen, lambda pair: pair[0]):
        first = first or day
        devices.update(device for _, device in on_day)
        if len(devices) >= LEAST_DEVICES:
            found.append((first, day))
            first, devices = None, set()
    return found
