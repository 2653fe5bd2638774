"""Keeps the rollups current for as long as a server or the dashboards run."""

import asyncio
import time

from pingless.service.processes import run_module
from pingless.storage.database import Database
from pingless.storage.pool import Connection

# A refresh is followed by a rest, of this many times what it took beyond a small study's. The night's work is long,
# and must not keep the last week waiting for hours.
_REST, _SMALL_S, _LONGEST_REST_S = 4, 4, 600
_IS_BEHIND = """
    SELECT FROM rollup_state
    WHERE refreshed_at IS NULL OR NOT is_finished OR today <> (now() AT TIME ZONE 'UTC')::date
        OR EXISTS (SELECT FROM rollup_changes)
        OR devices <> (SELECT count(*) FROM rollup_devices) OR devices <> (SELECT count(*) FROM devices)
"""


async def is_behind(connection: Connection) -> bool:
    """Whether the rollups need a refresh. They never do in a study that keeps none."""
    return bool((await connection.execute(_IS_BEHIND)).rowcount)


async def catch_up(database: Database) -> None:
    """Refreshes the rollups, and then rests."""
    started = time.monotonic()
    await run_module(database, "pingless", "rollup", "--no-wait")
    await asyncio.sleep(min(_REST * max(0, time.monotonic() - started - _SMALL_S), _LONGEST_REST_S))


def refresh_if_behind(database: Database) -> None:
    """Refreshes the rollups in this process, for a command that has changed what they show."""
    if database.run(is_behind):
        # It brings pandas and SciPy, which a server must not load.
        from pingless.rollups.refresh import refresh

        refresh(database)
