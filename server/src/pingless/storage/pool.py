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
    """Opens a pool that survives restarts of the database, during which it raises `psycopg.OperationalError`."""
    trusted_until: WeakKeyDictionary[Connection, float] = WeakKeyDictionary()

    async def check(connection: Connection) -> None:
        if time.monotonic() < trusted_until.get(connection, 0) and _is_silent(connection):
            return
        try:
            await Pool.check_connection(connection)
            trusted_until[connection] = time.monotonic() + _CHECK_EVERY_S
        except psycopg.OperationalError:
            # The other connections are dead too. Replace them at once, or the pool pauses longer after each one.
            await pool.check()
            raise

    async def configure(connection: Connection) -> None:
        # A device's lock orders its calls only if each statement sees what the last holder wrote.
        await connection.set_isolation_level(psycopg.IsolationLevel.READ_COMMITTED)

    pool: Pool = AsyncConnectionPool(
        conninfo,
        # Once psycopg has prepared a statement, its rollbacks discard all prepared ones, the uploads' too.
        kwargs={"autocommit": True, "prepare_threshold": None},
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
    """Hands out one of a pool's connections at a time, so that visitors cannot crowd uploads out."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        """Waits for the connection. The pool's timeout covers the whole wait, however long the queue is."""
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(self._pool.timeout):
                    await held.enter_async_context(self._turn)
                    connection = await held.enter_async_context(self._pool.connection())
            except TimeoutError:
                raise psycopg.OperationalError("no connection came free") from None
            yield connection


def _is_silent(connection: Connection) -> bool:
    """Whether the socket has nothing to read. One that PostgreSQL has closed is readable."""
    socket = select.poll()
    socket.register(connection.fileno(), select.POLLIN)
    return not socket.poll(0)
