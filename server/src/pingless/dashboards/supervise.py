"""Keeps what Superset needs going while it runs."""

import asyncio

from pingless.dashboards.superset import Superset
from pingless.service.upkeep import keep_rollups
from pingless.storage.database import Database
from pingless.storage.pool import open_pool

_CHECK_EVERY_S = 2


async def supervise(database: Database, superset: Superset) -> None:
    """Keeps the rollups current and the database running until cancelled. Raises if Superset stops."""
    async with open_pool(database.conninfo) as pool:
        keeping = asyncio.create_task(keep_rollups(database, pool))
        try:
            while True:
                await asyncio.sleep(_CHECK_EVERY_S)
                superset.check()
                await asyncio.to_thread(database.ensure_running)
        finally:
            keeping.cancel()
            await asyncio.wait([keeping])
