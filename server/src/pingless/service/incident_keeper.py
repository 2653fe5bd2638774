"""Keeps a running study's incidents current, and has its team told of them."""

import asyncio
import time
from collections.abc import Sequence

import structlog

from pingless.incidents import store
from pingless.service.processes import run_module
from pingless.storage import advisory
from pingless.storage.database import Database
from pingless.storage.pool import Pool

# A refresh is followed by a rest this many times as long, within these bounds: troubles are found by the hour.
_REST = 4
_LEAST_REST_S = 30
_MOST_REST_S = 900
_log = structlog.get_logger()


async def catch_up(database: Database, pool: Pool) -> None:
    """Refreshes the incidents if the data has changed and nobody else is at it, and then rests."""
    async with pool.connection() as connection:
        is_due = await store.is_behind(connection) and not await advisory.is_held(connection, advisory.INCIDENTS)
    if is_due:
        started = time.monotonic()
        await run_module(database, "pingless", "incidents", "refresh", "--in-background")
        await asyncio.sleep(min(_MOST_REST_S, max(_LEAST_REST_S, _REST * (time.monotonic() - started))))


class Notifier:
    """Sends notifications at the start, and whenever there is news. After a failure, the next call tries again."""

    def __init__(self, database: Database, pool: Pool, urls: Sequence[str]) -> None:
        self._database, self._pool = database, pool
        self._urls = "\n".join(urls).encode()
        self._sent: object = None

    async def send(self) -> None:
        async with self._pool.connection() as connection:
            news = await store.news(connection)
        if news != self._sent:
            # Through a pipe, since anyone can read a command line.
            command = "incidents", "notify", "--notify-file", "-"
            said = await run_module(self._database, "pingless", *command, given=self._urls)
            _log.info("Notifying", outcome=said.decode(errors="replace").strip())
            self._sent = news
