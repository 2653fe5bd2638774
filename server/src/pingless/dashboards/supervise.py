"""Keeps what Superset needs going while it runs."""

import asyncio

from pingless.dashboards.superset import Superset
from pingless.service.upkeep import keep_incidents, keep_rollups
from pingless.storage.database import Database
from pingless.storage.pool import open_pool

_CHECK_EVERY_S = 2


async def supervise(database: Database, superset: Superset) -> None:
    """Keeps the rollups and incidents current and the database running until cancelled. Raises if Superset stops."""
    async with open_pool(database.conninfo) as pool:
        keeping = [asyncio.create_task(keep(database, pool)) for keep in (keep_rollups, keep_incidents)]
        try:
            while True:
                await asyncio.sleep(_CHECK_EVERY_S)
                superset.check()
                await asyncio.to_thread(database.ensure_running)
        finally:
            for task in keeping:
                task.cancel()
            await asyncio.wait(keeping)
