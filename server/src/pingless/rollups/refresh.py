"""Brings the rollups up to date with the measurements."""

from contextlib import ExitStack
from datetime import date
from typing import Any

import duckdb
import psycopg

from pingless import archive
from pingless.errors import PinglessError, first_line
from pingless.files.scratch import scratch_folder
from pingless.query.study import Study
from pingless.rollups import findings, medians, names
from pingless.statistics.intervals import interval_rank
from pingless.storage import advisory
from pingless.storage.database import Database

_ROWS_AT_ONCE = 250_000
_DEVICES_AT_ONCE = 500
_BACKLOG = f"""
    SELECT device_id, deliveries, (SELECT count(*) FROM measurements WHERE device_id = b.device_id)
        + ({archive.COUNT_ROWS} WHERE device_id = b.device_id)
    FROM rollup_backlog AS b ORDER BY device_id
"""


def refresh(database: Database, *, wait: bool = True) -> int:
    """Recomputes the rollups of the devices that are out of date, and returns how many there were.

    After the first refresh, a running server keeps them current. One process refreshes at a time: without `wait`, this
    returns at once if another is doing so.
    """
    with database.connect() as connection, ExitStack() as resources:
        if not advisory.lock(connection, advisory.ROLLUPS, wait=wait):
            return 0
        study = resources.enter_context(Study.of(database))
        connection.execute("SET jit = off; INSERT INTO rollup_state DEFAULT VALUES ON CONFLICT DO NOTHING")
        ((today,),) = connection.execute("SELECT (now() AT TIME ZONE 'UTC')::date")
        names.outdate_renamed(connection, study.engine)
        # Read the backlog before the rows, so that a device that uploads meanwhile is still out of date afterwards.
        backlog = connection.execute(_BACKLOG).fetchall()
        _fill_ranks(connection)
        _reduce(connection, study, backlog, today)
        if backlog:
            connection.execute("ANALYZE rollup_devices, rollup_choices, rollup_medians, rollup_ranks")
        ((devices,),) = connection.execute("SELECT count(*) FROM rollup_devices")
        findings.diagnose_changed(connection, study, today)
        connection.execute("UPDATE rollup_state SET refreshed_at = now(), devices = %s", [devices])
    return len(backlog)


def _fill_ranks(connection: psycopg.Connection[Any]) -> None:
    ((known, needed),) = connection.execute("SELECT count(*), (SELECT count(*) FROM devices) FROM rollup_ranks")
    with connection.cursor().copy("COPY rollup_ranks FROM STDIN") as copy:
        for devices in range(known + 1, needed + 1):
            copy.write_row((devices, interval_rank(devices)))


def _reduce(
    connection: psycopg.Connection[Any], study: Study, backlog: list[tuple[int, int, int]], today: date
) -> None:
    with scratch_folder() as folder, study.instant():
        try:
            with duckdb.connect(config={"temp_directory": str(folder), "memory_limit": "1GB"}) as scratch:
                scratch.execute("SET enable_progress_bar = false")
                for deliveries in _portions(backlog):
                    medians.reduce(study.engine, scratch, list(deliveries), today)
                    medians.store(connection, scratch, deliveries, today)
        except duckdb.Error as error:
            raise PinglessError(f"cannot compute the rollups: {first_line(error)}") from error


def _portions(backlog: list[tuple[int, int, int]]) -> list[dict[int, int]]:
    portions: list[dict[int, int]] = []
    room = 0
    for device, deliveries, rows in backlog:
        if not portions or rows > room or len(portions[-1]) == _DEVICES_AT_ONCE:
            portions.append({})
            room = _ROWS_AT_ONCE
        portions[-1][device] = deliveries
        room -= rows
    return portions
