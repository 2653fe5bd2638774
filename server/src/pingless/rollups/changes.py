"""Finds out which parts of the rollups are stale, without reading the rows of a device that it knows.

Whatever changes a device's rows notes their days in `rollup_changes`. A simulation or a restore brings only devices
that the rollups do not know, and their days are looked up once.
"""

import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

from pingless.query.engines import Engine
from pingless.rollups import attempts, names
from pingless.rollups.periods import ROLLING, bounds, months_of, periods_of

_RETRY_S = 0.2
_OUTDATE = Path(__file__).with_name("outdate.sql").read_text("utf-8")
# Each with whether all its days are noted, as they are for a phone that has enrolled since a refresh. Looking them up
# would open every day of the study, and make urgent whatever is waiting for the night.
_UNKNOWN = """
    SELECT id, EXISTS (SELECT FROM enrolments WHERE device_id = id) AND EXISTS (SELECT FROM rollup_devices)
    FROM (SELECT id FROM devices EXCEPT SELECT device_id FROM rollup_devices) AS unknown
"""
_ADD_DEVICES = "INSERT INTO rollup_devices SELECT id FROM devices WHERE id IN (SELECT unnest(%s::integer[]))"
_TAKE = """
    WITH taken AS (DELETE FROM rollup_changes WHERE device_id IN (SELECT device_id FROM rollup_devices) RETURNING *)
    SELECT DISTINCT * FROM taken
"""
# A diagnosis leaves out simulated devices and probes if the study has others, even if its own period has none.
_FOLLOW_SOURCES = """
    WITH changed AS (
        UPDATE rollup_state SET sources = found
        FROM (SELECT ARRAY(SELECT DISTINCT source FROM devices ORDER BY source)) AS now (found)
        WHERE sources <> found RETURNING sources
    )
    UPDATE rollup_periods SET has_changed = true, is_urgent = true WHERE EXISTS (SELECT FROM changed)
"""
# A device begins to count by uploading, and that changes the findings of its earlier periods too.
_FOLLOW_COUNTING = """
    UPDATE rollup_periods AS known SET has_changed = true, uncounted = hash
    FROM (
        SELECT period, coalesce(sum(hashtext(u.device_id || concat(' ', counts_as))), 0) AS hash
        FROM rollup_parts LEFT JOIN uncounted AS u USING (device_id) GROUP BY period
    ) AS now
    WHERE known.period = now.period AND known.uncounted <> hash
"""
# A period's cohorts also count devices that have no part of it, and whose deletion would otherwise go unnoticed.
_FOLLOW_COHORTS = """
    UPDATE rollup_periods SET has_changed = true, is_urgent = true WHERE period IN (
        SELECT period FROM rollup_periods
        CROSS JOIN jsonb_to_recordset(cohorts) AS stored (cohort text, devices integer)
        LEFT JOIN (SELECT cohort, count(*) AS members FROM cohort_members GROUP BY cohort) AS present USING (cohort)
        WHERE coalesce(members, 0) < devices
    )
"""
_BEGIN = "UPDATE rollup_state SET refreshed_at = now(), is_finished = false RETURNING refreshed_at"


class Change(NamedTuple):
    device_id: int
    first_day: date
    last_day: date
    is_urgent: bool


def begin(connection: psycopg.Connection[Any], engine: Engine) -> datetime:
    """Marks the stale parts, and returns the time up to which it has seen every change, in UTC."""
    with connection.transaction():
        if connection.execute("INSERT INTO rollup_state DEFAULT VALUES ON CONFLICT DO NOTHING").rowcount:
            # Changes are noted only from now on, so wait for whoever has just decided not to note one.
            connection.execute("LOCK rollup_changes IN SHARE MODE")
    ((last_refresh, counted_from),) = connection.execute("SELECT refreshed_at, today FROM rollup_state")
    ((began,),) = connection.execute(_BEGIN)
    now: datetime = began.astimezone(UTC)
    today = now.date()
    unknown = dict(connection.execute(_UNKNOWN).fetchall())
    unnoted = [device for device, is_noted in unknown.items() if not is_noted]
    with engine.instant():
        renames = names.renames(engine)
        changes = [Change(*span, is_urgent=True) for span in attempts.spans(engine, unnoted)] if unnoted else []
    with connection.transaction():
        _hold_devices(connection)
        connection.execute(_ADD_DEVICES, [list(unknown)])
        connection.execute(_FOLLOW_SOURCES)
        names.follow(connection, renames, last_refresh)
        changes += map(Change._make, connection.execute(_TAKE))
        stale: dict[str, set[int]] = defaultdict(set)
        urgent: set[str] = set()
        for change in changes:
            periods = periods_of(change.first_day, change.last_day, today)
            urgent.update(periods if change.is_urgent else ())
            for period in periods:
                stale[period].add(change.device_id)
        if counted_from and counted_from != today:
            for period in ROLLING:
                stale[period] |= _moved(connection, period, today)
            urgent.update(ROLLING)
        for period, devices in stale.items():
            since, until = bounds(period, today)
            values = {"period": period, "since": since, "until": until, "is_urgent": period in urgent}
            connection.execute(_OUTDATE, values | {"devices": list(devices)})
        connection.execute(_FOLLOW_COUNTING)
        connection.execute(_FOLLOW_COHORTS)
        connection.execute(
            "UPDATE rollup_state SET today = %s, devices = (SELECT count(*) FROM rollup_devices)", [today]
        )
    return now


def _hold_devices(connection: psycopg.Connection[Any]) -> None:
    """Keeps every device from being deleted until the transaction ends. Waiting in the database could deadlock."""
    while True:
        with suppress(psycopg.errors.LockNotAvailable), connection.transaction():
            connection.execute("SELECT count(*) FROM (SELECT FROM devices FOR KEY SHARE NOWAIT) AS held")
            return
        time.sleep(_RETRY_S)


def _moved(connection: psycopg.Connection[Any], period: str, today: date) -> set[int]:
    """The devices that a rolling period had, and those that have rows in the months that it now reaches."""
    months = months_of(today - timedelta(ROLLING[period] - 1), today)
    found = connection.execute("SELECT device_id FROM rollup_parts WHERE period = ANY(%s)", [[period, *months]])
    return {device for (device,) in found}
