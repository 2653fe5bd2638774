"""Keeps the rollups current for as long as a server or the dashboards run."""

import asyncio
import time

from pingless.service.processes import run_module
from pingless.storage.database import Database
from pingless.storage.pool import Connection

# A refresh is followed by a rest this many times as long.
_REST = 4
_IS_BEHIND = """
    SELECT FROM rollup_state
    WHERE refreshed_at IS NULL OR EXISTS (SELECT FROM rollup_backlog)
        OR (SELECT count(*) <> devices OR max(d.refreshed_at) > rollup_state.refreshed_at FROM rollup_devices AS d)
"""


async def is_behind(connection: Connection) -> bool:
    """Whether the rollups need a refresh. They never do in a study that keeps none."""
    return bool((await connection.execute(_IS_BEHIND)).rowcount)


async def catch_up(database: Database) -> None:
    """Refreshes the rollups, and then rests."""
    started = time.monotonic()
    await run_module(database, "pingless", "rollup", "--no-wait")
    await asyncio.sleep(_REST * (time.monotonic() - started))


def refresh_if_behind(database: Database) -> None:
    """Refreshes the rollups in this process, for a command that has changed what they show."""
    if database.run(is_behind):
        # It brings pandas and SciPy, which a server must not load.
        from pingless.rollups.refresh import refresh

        refresh(database)
