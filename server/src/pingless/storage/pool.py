"""The connections of a running server."""

import asyncio
import select
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import psycopg
from psycopg_pool import AsyncConnectionPool

Connection = psycopg.AsyncConnection[Any]
Pool = AsyncConnectionPool[Connection]
_T = TypeVar("_T")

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
    """Uses one of a pool's connections at a time, so that visitors cannot crowd uploads out."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._turn = asyncio.Lock()
        # The event loop holds a task only weakly.
        self._running: asyncio.Task[Any] | None = None

    async def run(self, work: Callable[[Connection], Awaitable[_T]]) -> _T:
        """Does the work in its turn. The pool's timeout covers the queue and the work, even if the database hangs.

        Work that has begun goes on when its caller gives up: a long deletion must end, and cancelling a query waits
        for the database too.
        """
        try:
            async with asyncio.timeout(self._pool.timeout):
                await self._turn.acquire()
                self._running = running = asyncio.create_task(self._connected(work))
                running.add_done_callback(self._end_turn)
                await asyncio.wait([running])
        except TimeoutError:
            raise psycopg.OperationalError("the database did not answer in time") from None
        return running.result()

    async def _connected(self, work: Callable[[Connection], Awaitable[_T]]) -> _T:
        async with self._pool.connection() as connection:
            return await work(connection)

    def _end_turn(self, task: asyncio.Task[Any]) -> None:
        self._running = None
        self._turn.release()
        # Or asyncio would log the failure of work that nobody waits for any more.
        if not task.cancelled():
            task.exception()


def _is_silent(connection: Connection) -> bool:
    """Whether the socket has nothing to read. One that PostgreSQL has closed is readable."""
    socket = select.poll()
    socket.register(connection.fileno(), select.POLLIN)
    return not socket.poll(0)
