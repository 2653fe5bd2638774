"""Where a report's period may begin and end, so that no two reports differ by only a few devices' days."""

from collections.abc import Iterable
from datetime import date
from itertools import groupby

from pingless.disclosure.rules import LEAST_DEVICES


def safe_period(seen: Iterable[tuple[date, int]], since: date | None) -> tuple[date, date] | None:
    """Narrows a period to whole `stretches` of days. Returns None if none fits.

    `seen` has each day's devices, or five of them, from the study's first day to the period's last.
    """
    inside = [stretch for stretch in stretches(sorted(seen)) if stretch[0] >= (since or date.min)]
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
