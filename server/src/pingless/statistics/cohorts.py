"""Finds cohorts that may be made up: devices that joined together, and are more alike than people's phones are."""

from datetime import date
from pathlib import Path
from typing import NamedTuple

from pingless.errors import PinglessError
from pingless.query import selection
from pingless.query.filter import Filter
from pingless.query.study import Study

_LEAST_ACTIVE = 5
# People share some popular apps and differ in the rest, and their lines differ by far more than this.
_SAME_APPS, _SAME_TIMES = 0.9, 0.05
_LIKENESS = Path(__file__).with_suffix(".sql").read_text("utf-8")
_JOINED_TOGETHER = """
    SELECT cohort, together_in, min(joined), max(joined), array_agg(device_id),
        count(*) FILTER (WHERE grade = 'attested'), count(*) FILTER (WHERE reason = 'set_aside'),
        2 * count(*) FILTER (WHERE reason = 'crowd') > count(*),
        CASE WHEN count(DISTINCT coalesce(invitation, '')) = 1 THEN min(invitation) END
    FROM cohort_members JOIN devices ON id = device_id LEFT JOIN uncounted USING (device_id)
    GROUP BY cohort, together_in HAVING count(*) >= {least}
"""


class Cohort(NamedTuple):
    # As `pingless set-aside --cohort` takes it.
    cohort: str
    # "one network block" or "one hour".
    joined_in: str
    first_joined: date
    last_joined: date
    invitation: str | None
    # What makes it suspect, as a phrase.
    why: str
    devices: int
    attested: int
    set_aside: int
    # The mean share of the other devices that also use a device's app.
    app_overlap: float | None
    # The quartiles' distance among the devices' median times, over the median.
    time_spread: float | None


def suspect_cohorts(study: Study, where: Filter) -> list[Cohort]:
    """The suspect cohorts, largest first. They are compared on their TCP connects in the filter's period."""
    with study.instant():
        if not (live := study.engine.live()):
            raise PinglessError("a snapshot does not say when or from where its devices joined")
        together = live.fetch(_JOINED_TOGETHER.format(least=_LEAST_ACTIVE))
        likeness = _likeness(study, where, {row[0]: row[4] for row in together}) if together else {}
    found = []
    for name, joined_in, first, last, devices, attested, set_aside, is_crowd, invitation in together:
        overlap, spread = likeness.get(name, (None, None))
        signs = {
            "a crowd of unattested devices": is_crowd,
            "the same apps": overlap is not None and overlap >= _SAME_APPS,
            "the same times": spread is not None and spread <= _SAME_TIMES,
        }
        if why := ", ".join(sign for sign, is_seen in signs.items() if is_seen):
            counts = len(devices), attested, set_aside
            found.append(Cohort(name, joined_in, first, last, invitation, why, *counts, overlap, spread))
    return sorted(found, key=lambda each: (-each.devices, each.cohort))


def _likeness(study: Study, where: Filter, members: dict[str, list[int]]) -> dict[str, tuple[float | None, ...]]:
    engine = study.engine
    query = _LIKENESS.format(
        rows=selection.rows(engine, ["device_id", "app", "rtt_ms"], Filter("tcp", where.since, where.until)),
        members=", ".join(f"({engine.quoted(name)}, {device})" for name, each in members.items() for device in each),
        quartiles=engine.percentiles("ms", [0.25, 0.5, 0.75]),
    )
    return {
        name: (
            None if others is None else round(others / (active - 1), 2),
            round((times[2] - times[0]) / times[1], 2) if times and times[1] else None,
        )
        for name, active, others, times in engine.fetch(query)
        if active >= _LEAST_ACTIVE
    }
