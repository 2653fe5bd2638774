"""Brings the rollups up to date with the measurements."""

from collections.abc import Callable
from typing import Any, NamedTuple

import psycopg

from pingless.query.study import Study
from pingless.rollups import changes, figures, findings
from pingless.rollups.schedule import Schedule
from pingless.statistics.intervals import interval_rank
from pingless.storage import advisory
from pingless.storage.chunks import ISO_TIMES
from pingless.storage.database import Database


class Refreshed(NamedTuple):
    devices: int
    # The large periods that are left for the night.
    waiting: list[str]


def refresh(
    database: Database, *, wait: bool = True, everything: bool = False, progress: Callable[[str], None] = lambda _: None
) -> Refreshed:
    """Recomputes the figures and findings that are out of date and due, or with `everything` all that are out of date.

    After the first refresh, a running server keeps them current. One process refreshes at a time: without `wait`, this
    returns at once if another is doing so.
    """
    with database.connect() as connection:
        if not advisory.lock(connection, advisory.ROLLUPS, wait=wait):
            return Refreshed(0, [])
        connection.execute(f"SET jit = off; {ISO_TIMES}")
        with Study.of(database) as study:
            # Changes are taken before any row is read, so one that comes meanwhile is still noted afterwards.
            now = changes.begin(connection, study.engine)
            _fill_ranks(connection)
            schedule = Schedule(connection, now, everything=everything)
            parts = schedule.parts()
            figures.compute(
                database, study.engine, parts, now.date(), lambda done: progress(f"{done:.0%} of the figures")
            )
        _analyze(connection, len(parts))
        schedule.finish_parts()
        findings.renew(database, schedule.periods(), now, lambda done: progress(f"{done:.0%} of the findings"))
        schedule.finish()
        return Refreshed(len({part.device_id for part in parts}), schedule.waiting())


def _fill_ranks(connection: psycopg.Connection[Any]) -> None:
    ((known, needed),) = connection.execute("SELECT count(*), (SELECT count(*) FROM devices) FROM rollup_ranks")
    with connection.cursor().copy("COPY rollup_ranks FROM STDIN") as copy:
        for devices in range(known + 1, needed + 1):
            copy.write_row((devices, interval_rank(devices)))


def _analyze(connection: psycopg.Connection[Any], new_parts: int) -> None:
    """Gives the charts' queries statistics at once if most parts are new. Autovacuum is soon enough otherwise."""
    if connection.execute("SELECT FROM rollup_parts HAVING count(*) < 2 * %s::bigint", [new_parts]).rowcount:
        connection.execute("ANALYZE rollup_devices, rollup_parts, rollup_choices, rollup_medians, rollup_ranks")
