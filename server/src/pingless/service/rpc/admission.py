"""The queue in which calls wait for the database, and for the memory that working on a batch takes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from psycopg_pool import PoolTimeout

from pingless.ingest import limits
from pingless.ingest.refusal import busy, unavailable
from pingless.service.transport.calls import Call
from pingless.storage.pool import Connection, Pool

# The rest of the pool is for health checks and maintenance.
_SPARE_CONNECTIONS = 2
# The fullest batch of an agent takes less. One call at a time may take more.
_USUAL_BYTES = 12 << 20


class AdmissionQueue:
    """Lets a crowd wait for a bounded time, and tells whoever does not get through to come back."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.heavy: Turn | None = None
        self._count = max(1, pool.max_size - _SPARE_CONNECTIONS)
        self._free = asyncio.Semaphore(self._count)
        # An address has only so many places in the queue, so its crowd waits behind other addresses' calls.
        self._places: WeakValueDictionary[bytes, asyncio.Semaphore] = WeakValueDictionary()
        self._outages = 0

    @asynccontextmanager
    async def taken(self, call: Call) -> AsyncIterator["Turn"]:
        outages, turn = self._outages, Turn(self)
        places = self._places.setdefault(call.caller.subscriber, asyncio.Semaphore(self._count))
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(limits.WAITING_S):
                    await held.enter_async_context(places)
                    await held.enter_async_context(self._free)
            except TimeoutError:
                raise busy() from None
            # The whole queue hears of an outage at once, rather than each call waiting for it in turn.
            if outages != self._outages:
                raise unavailable()
            call.must_finish = True
            try:
                # Calls that fail before they reach the database would otherwise all run in one round of the loop.
                await asyncio.sleep(0)
                yield turn
            except PoolTimeout:
                self._outages += 1
                raise
            finally:
                if self.heavy is turn:
                    self.heavy = None


class Turn:
    """A call that has been admitted."""

    def __init__(self, queue: AdmissionQueue) -> None:
        self._queue = queue

    def needs(self, memory_bytes: int) -> None:
        """Declares the call's memory. Only one call at a time may take an unusual amount; another is refused."""
        if memory_bytes > _USUAL_BYTES:
            if self._queue.heavy not in (None, self):
                raise busy()
            self._queue.heavy = self

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        """A connection in autocommit mode, on which the block must leave no transaction open."""
        connection = await self._queue.pool.getconn()
        try:
            yield connection
        finally:
            # libpq never shrinks its buffer. The pool replaces the connection.
            if self._queue.heavy is self:
                await connection.close()
            await self._queue.pool.putconn(connection)
