"""The connections of a running server."""

import asyncio
import select
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg_pool import AsyncConnectionPool

Connection = psycopg.AsyncConnection[Any]
Pool = AsyncConnectionPool[Connection]

_SIZE = 8
_WAIT_S = 10
_CHECK_EVERY_S = 1


@asynccontextmanager
async def open_pool(conninfo: str) -> AsyncIterator[Pool]:
    """A pool that outlives restarts of the database. Meanwhile it raises `psycopg.OperationalError`."""
    trusted_until: WeakKeyDictionary[Connection, float] = WeakKeyDictionary()

    async def check(connection: Connection) -> None:
        if time.monotonic() < trusted_until.get(connection, 0) and _is_silent(connection):
            return
        try:
            await Pool.check_connection(connection)
            trusted_until[connection] = time.monotonic() + _CHECK_EVERY_S
        except psycopg.OperationalError:
            # The others are dead too, and the pool would pause longer after each one that it tried.
            await pool.check()
            raise

    async def configure(connection: Connection) -> None:
        # A device's lock orders its calls only if each statement sees what the last holder wrote.
        await connection.set_isolation_level(psycopg.IsolationLevel.READ_COMMITTED)

    pool: Pool = AsyncConnectionPool(
        conninfo,
        kwargs={"autocommit": True},
        min_size=1,
        max_size=_SIZE,
        timeout=_WAIT_S,
        # Longer would let the pauses between attempts grow, and the server lag behind a database that is back.
        reconnect_timeout=_WAIT_S / 2,
        check=check,
        configure=configure,
        open=False,
    )
    async with pool:
        yield pool


class SingleConnection:
    """One of a pool's connections at a time, so that no number of visitors crowds uploads out."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        """However many are waiting, each gives up after the same time."""
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(self._pool.timeout):
                    await held.enter_async_context(self._turn)
                    connection = await held.enter_async_context(self._pool.connection())
            except TimeoutError:
                raise psycopg.OperationalError("no connection came free") from None
            yield connection


def _is_silent(connection: Connection) -> bool:
    """A connection that PostgreSQL has closed has something to read."""
    socket = select.poll()
    socket.register(connection.fileno(), select.POLLIN)
    return not socket.poll(0)
