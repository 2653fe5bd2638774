"""Monitors the database: whether it is up, whether it can store uploads, and the study's terms and keys."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import psycopg
import structlog

from pingless.errors import first_line
from pingless.ingest.keys import StudyKeys
from pingless.ingest.refusal import unavailable
from pingless.service.monitoring import obstacles
from pingless.service.monitoring.metrics import Metrics
from pingless.storage.disk import Disk, Room
from pingless.storage.keys import load_keys
from pingless.storage.pool import Pool
from pingless.storage.simulations import holds_simulation
from pingless.storage.terms import current_terms
from pingless.terms import Terms

DOWN = "the database is unavailable"
_EVERY_S = 2
_WRITE_EVERY_S = 60
_TIMEOUT_S = 5
# A broken table, index or privilege shows only in a real write. So a failed one counts this long, or until a success.
_FAILURE_COUNTS_S = 600
_log = structlog.get_logger()


class HealthMonitor:
    def __init__(
        self, terms: Terms, keys: StudyKeys, pool: Pool, disk: Disk, metrics: Metrics, shows_simulation: bool
    ) -> None:
        self.terms = terms
        self.keys = keys
        # Whether the database answers. While it does, calls should reach this server, so that volunteers can leave.
        self.is_up = True
        self.room: Room | None = None
        self._obstacle: str | None = None
        self._pool = pool
        self._disk = disk
        self._expected = obstacles.SIMULATION if shows_simulation else None
        self._write_at = self._failing_until = 0.0
        self._probing: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        metrics.database_up.set_function(lambda: self.is_up)
        metrics.storing.set_function(lambda: self.is_up and not self._obstacle)

    @property
    def trouble(self) -> str | None:
        """Why the server is not healthy, or None if it is."""
        if not self.is_up:
            return DOWN
        return None if self._obstacle == self._expected else self._obstacle

    async def run(self) -> None:
        """Checks the database every few seconds until it is cancelled."""
        try:
            while True:
                await asyncio.sleep(_EVERY_S)
                await self.check()
        finally:
            if self._probing:
                self._probing.cancel()

    async def check(self) -> None:
        """Checks the database now. Concurrent callers share one probe, so that they cannot crowd uploads out."""
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                # A probe that is under way may predate this call, so wait for it and then start another.
                if self._probing and not self._probing.done():
                    await asyncio.shield(self._probing)
                if not self._probing or self._probing.done():
                    self._probing = asyncio.create_task(self._probe())
                await asyncio.shield(self._probing)
        except TimeoutError:
            # A database that hangs is down too.
            self._report("it does not answer", self._obstacle)

    async def changes(self) -> AsyncIterator[None]:
        """Yields now, and after each change."""
        while True:
            changed = self._changed
            yield
            await changed.wait()

    async def admit_writer(self) -> None:
        """Raises if the database cannot store uploads now. Withdrawals skip this check."""
        if shortage := obstacles.in_room(self._disk.room_in_folder()):
            raise unavailable(shortage)
        # After a write has failed, the next is tried: the fault may have been that one batch's.
        if self._obstacle not in (None, obstacles.FAILING) and self.is_up:
            await self.check()
            if self._obstacle and self._obstacle != obstacles.FAILING:
                raise unavailable(self._obstacle)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Records in the server's health whether the block's transaction fails."""
        try:
            yield
        except psycopg.Error as error:
            if obstacle := obstacles.in_error(error):
                if obstacle == obstacles.FAILING:
                    self._failing_until = time.monotonic() + _FAILURE_COUNTS_S
                self._report(None, obstacle)
            raise
        self._failing_until = 0

    async def _probe(self) -> None:
        try:
            async with self._pool.connection(timeout=_TIMEOUT_S) as connection:
                terms = await current_terms(connection)
                # A restore may bring another study's.
                self.keys = StudyKeys(*await load_keys(connection))
                self.room = await self._disk.room(connection)
                by_writing = self._obstacle in (obstacles.FULL, obstacles.FAILING) or time.monotonic() > self._write_at
                if by_writing:
                    self._write_at = time.monotonic() + _WRITE_EVERY_S
                obstacle = await obstacles.find(connection, self.room, by_writing)
                if await holds_simulation(connection):
                    obstacle = obstacles.SIMULATION
        except psycopg.Error as error:
            self._report(first_line(error), self._obstacle)
            return
        # A restored backup may be from before the settings, and must not turn the study into a trial.
        if terms != self.terms and not terms.is_trial:
            _log.info("The settings have changed", consent_version=terms.consent_version)
            self.terms = terms
        if time.monotonic() < self._failing_until:
            obstacle = obstacle or obstacles.FAILING
        self._report(None, obstacle)
        if obstacle == obstacles.READ_ONLY:
            # Reconnect: a session stays read-only even after its database is writable again, or has been replaced.
            await self._pool.drain()

    def _report(self, failure: str | None, obstacle: str | None) -> None:
        if (not failure, obstacle) == (self.is_up, self._obstacle):
            return
        if failure and self.is_up:
            _log.error("The database is down", error=failure)
        elif not failure and not self.is_up:
            _log.info("The database is back")
        if obstacle and obstacle not in (self._obstacle, self._expected):
            _log.error("Uploads cannot be stored", cause=obstacle)
        elif self._obstacle and not obstacle:
            _log.info("Uploads are taken again")
        self.is_up, self._obstacle = not failure, obstacle
        self._changed.set()
        self._changed = asyncio.Event()
