"""Joins what was found around each week into episodes, so that a trouble that spans several weeks is one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import NamedTuple

from pingless.incidents.matching import SLACK, Described, Episode, midnight, one_to_one, related

# A week is examined with this much before it, for each device's baseline, and this much after it, to see an end.
BEFORE = timedelta(14)
AFTER = timedelta(2)
WEEK = timedelta(7)


class Week(NamedTuple):
    """What was found in a week's window."""

    monday: date
    # The window's last day that has data.
    data_until: date
    findings: Sequence[Described]


def window(monday: date) -> tuple[date, date]:
    """The first and last day that are read for a week."""
    return monday - BEFORE, monday + WEEK + AFTER - timedelta(1)


def stitch(weeks: Iterable[Week]) -> list[Episode]:
    """Windows overlap, so only a trouble's own week may begin its episode. Later weeks carry it on, or end it."""
    episodes: list[Episode] = []
    for week in sorted(weeks, key=lambda each: each.monday):
        start, end = midnight(week.monday), midnight(week.monday + WEEK)
        found = [each for each in (_episode(week, finding) for finding in week.findings) if each.began < end]
        recent = [place for place, each in enumerate(episodes) if each.reach > start - BEFORE]
        pairs = [(recent[before], after) for before, after in related([episodes[place] for place in recent], found)]
        # What is over for both windows stays as its own week saw it.
        carried = one_to_one([pair for pair in pairs if _goes_past(start - SLACK, episodes[pair[0]], found[pair[1]])])
        for place, each in enumerate(found):
            if place in carried:
                episodes[carried[place]] = _joined(episodes[carried[place]], each)
            # With no beginning in sight, nothing shows that the slower time was the unusual one.
            elif each.reach > start and each.finding and each.finding["began"]:
                episodes.append(each)
    return sorted(episodes, key=lambda each: each.began)


def _episode(week: Week, finding: Described) -> Episode:
    began, ended = (finding[name] and datetime.fromisoformat(finding[name]) for name in ("began", "ended"))
    return Episode(began or midnight(week.monday - BEFORE), ended, None if ended else week.data_until, finding)


def _goes_past(moment: datetime, earlier: Episode, later: Episode) -> bool:
    if not earlier.ended or earlier.ended > moment:
        return True
    return later.reach > moment and bool(later.finding and later.finding["began"])


def _joined(earlier: Episode, later: Episode) -> Episode:
    """The later window knows more, except of a beginning that lies too far back in it."""
    assert earlier.finding and later.finding
    if later.finding["began"] and abs(later.began - earlier.began) <= SLACK:
        return later
    beginning = {name: earlier.finding[name] for name in ("began", "since")}
    return replace(later, began=earlier.began, finding={**later.finding, **beginning})
