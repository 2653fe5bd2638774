"""Sets devices aside, or takes them back. Their records stay, but count towards no finding or public figure."""

from collections.abc import Sequence
from typing import Any

import psycopg

from pingless.errors import PinglessError
from pingless.query import selection
from pingless.query.filter import EVERYTHING
from pingless.query.study import Study
from pingless.storage import roster
from pingless.storage.database import Database

Connection = psycopg.Connection[Any]

_NAMED = "UPDATE devices SET set_aside = %s WHERE tombstone_of(source, name) = ANY(%s)"
_COHORT = (
    "UPDATE devices SET set_aside = %s WHERE id IN (SELECT device_id FROM cohort_members WHERE cohort = lower(%s))"
)
_INVITATION = "UPDATE invitations SET set_aside = %s WHERE code = lower(trim(%s))"
_OUTDATE_ROLLUPS = """
    INSERT INTO rollup_changes SELECT id, first_day, last_day, true
    FROM unnest(%s::integer[], %s::date[], %s::date[]) AS spans (id, first_day, last_day) JOIN devices USING (id)
    WHERE EXISTS (SELECT FROM rollup_state) FOR KEY SHARE OF devices SKIP LOCKED
"""


def set_aside(
    database: Database,
    *,
    names: Sequence[str] = (),
    source: str | None = None,
    cohorts: Sequence[str] = (),
    invitations: Sequence[str] = (),
    undo: bool = False,
) -> tuple[int, int]:
    """Changes all of these or none. Returns how many devices have changed sides, and how many are now set aside."""
    with Study.of(database) as study:
        rows = selection.rows(study.engine, ["device_id", "day"], EVERYTHING, every_source=True)
        spans = study.engine.fetch(f"SELECT device_id, min(day), max(day) FROM ({rows}) AS attempts GROUP BY device_id")
    with database.connect() as connection, connection.transaction():
        before = _now_aside(connection)
        connection.execute(_NAMED, [not undo, list(roster.find(connection, names, source))])
        for cohort in cohorts:
            if not connection.execute(_COHORT, [not undo, cohort]).rowcount:
                raise PinglessError(f"no cohort is named {cohort}, so nothing was changed: see `pingless cohorts`")
        for code in invitations:
            if not connection.execute(_INVITATION, [not undo, code]).rowcount:
                raise PinglessError(f"{code} is no invitation code, so nothing was changed: see `pingless invitations`")
        after = _now_aside(connection)
        changed = before ^ after
        if outdated := [span for span in spans if span[0] in changed]:
            connection.execute(_OUTDATE_ROLLUPS, list(map(list, zip(*outdated, strict=True))))
    return len(changed), len(after)


def _now_aside(connection: Connection) -> set[int]:
    return {device for (device,) in connection.execute("TABLE devices_set_aside")}
