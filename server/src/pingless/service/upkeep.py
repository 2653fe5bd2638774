"""A server's background jobs: it keeps the ledger, rollups, incidents, archive and backups, and finishes deletions."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import psycopg
import structlog

from pingless import backup
from pingless.archive import ARCHIVE_AFTER_DAYS
from pingless.columnar import keeping
from pingless.deletion import erasure, finishing, ledger, retention, withdrawal
from pingless.errors import PinglessError, database_failure, first_line
from pingless.files import scratch
from pingless.service import incident_keeper, rollup_keeper
from pingless.service.processes import run_module
from pingless.storage import ballast, terms
from pingless.storage.database import Database
from pingless.storage.pool import Pool, open_pool

_LEDGER_EVERY_S = 2
_RETENTION_EVERY_S = 3600
_COPIES_EVERY_S = 60
_ROLLUPS_EVERY_S = 5
_INCIDENTS_EVERY_S = 5
_NOTIFY_EVERY_S = 2
_PURGE_EVERY_S = 5
_ARCHIVE_EVERY_S = 3600
_BACKUPS_EVERY_S = 3600
_EXPIRE_BACKUPS_EVERY_S = 60
_ERASE_EVERY_S = 60
_ERASE_PATIENCE_S = 600
_BALLAST_EVERY_S = 3600
_SWEEP_EVERY_S = 60
_RETRY_S = 30
_log = structlog.get_logger()
_T = TypeVar("_T")


class Maintenance(NamedTuple):
    """The work that one process can do for all of a study's servers."""

    # Without a place, nothing moves to the archive by itself.
    archive: str | None = None
    archive_older_than_days: int = ARCHIVE_AFTER_DAYS
    # Without a folder, no backup is taken.
    backups: Path | None = None
    # The Apprise URLs that hear of incidents. They hold secrets.
    notify: tuple[str, ...] = ()


async def maintain(database: Database, ledger_path: Path | None, maintenance: Maintenance) -> None:
    """Does the upkeep without serving, until it is cancelled."""
    async with open_pool(database.conninfo) as pool, keeping_up(database, pool, ledger_path, maintenance):
        _log.info("Maintaining")
        await asyncio.Future()


@asynccontextmanager
async def keeping_up(
    database: Database, pool: Pool, ledger_path: Path | None, maintenance: Maintenance | None
) -> AsyncIterator[None]:
    """Runs the upkeep in the background. Without `maintenance`, that is only the ledgers.

    They are applied before this yields, so a database that was put back never serves a withdrawn device.
    """
    tasks = []
    backups = maintenance and maintenance.backups
    if backups:
        await asyncio.to_thread(_connected, database, lambda connection: backup.adopt_folder(connection, backups))
    for path in filter(None, (ledger_path, backups and backups / ledger.NAME)):
        # Another study, or a copy of this one, may write to the ledger beside the backups.
        sync = _LedgerWatch(pool, path, applies=path == ledger_path).sync
        try:
            await sync()
        except psycopg.Error as error:
            raise database_failure(error) from error
        except OSError as error:
            raise PinglessError(f"cannot keep the ledger {path}: {error.strerror}") from error
        tasks.append(asyncio.create_task(_repeat(sync, _LEDGER_EVERY_S, "keep the ledger of withdrawals")))
    spare = _LedgerWatch(pool, None).sync
    try:
        await spare()
    except (psycopg.Error, PinglessError, OSError) as error:
        # A container may have no home to write to.
        if maintenance is not None and not tasks:
            _log.warning(ledger.MISSING, cause=first_line(error))
    else:
        tasks.append(asyncio.create_task(_repeat(spare, _LEDGER_EVERY_S, "keep the spare ledger of withdrawals")))
    if maintenance is not None:
        jobs = [
            _repeat(lambda: _apply_retention(database), _RETENTION_EVERY_S, "apply retention"),
            _repeat(lambda: _copy_by_column(database), _COPIES_EVERY_S, "copy new rows by column"),
            keep_rollups(database, pool),
            _repeat(lambda: _purge(database, pool), _PURGE_EVERY_S, "take deleted rows out of Parquet files"),
            keep_incidents(database, pool),
            _repeat(lambda: _erase(database, pool), _ERASE_EVERY_S, "erase deleted rows from PostgreSQL's files"),
            _repeat(lambda: _refill_ballast(database), _BALLAST_EVERY_S, "hold disk back for deletions"),
            _repeat(lambda: asyncio.to_thread(scratch.sweep), _SWEEP_EVERY_S, "remove what dead processes left"),
            _repeat(lambda: _expire_backups(database), _EXPIRE_BACKUPS_EVERY_S, "delete expired backups"),
        ]
        if backups:
            jobs.append(_repeat(lambda: _back_up(database, backups), _BACKUPS_EVERY_S, "back up"))
        if maintenance.notify:
            notifier = incident_keeper.Notifier(database, pool, maintenance.notify)
            jobs.append(_repeat(notifier.send, _NOTIFY_EVERY_S, "send notifications"))
        if maintenance.archive:
            jobs.append(_repeat(lambda: _archive(database, maintenance), _ARCHIVE_EVERY_S, "archive"))
        tasks += map(asyncio.create_task, jobs)
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def keep_rollups(database: Database, pool: Pool) -> None:
    async def catch_up() -> None:
        async with pool.connection() as connection:
            is_behind = await rollup_keeper.is_behind(connection)
        if is_behind:
            await rollup_keeper.catch_up(database)

    await _repeat(catch_up, _ROLLUPS_EVERY_S, "refresh the dashboards' rollups")


async def keep_incidents(database: Database, pool: Pool) -> None:
    await _repeat(lambda: incident_keeper.catch_up(database, pool), _INCIDENTS_EVERY_S, "refresh the incidents")


async def _apply_retention(database: Database) -> None:
    async with database.connect_async() as connection:
        days = (await terms.current_terms(connection)).retention_days
        expired = await retention.expire(connection, days)
    if expired and expired.measurements:
        _log.info("Deleted records past retention", measurements=expired.measurements, chunks=expired.chunks)


async def _copy_by_column(database: Database) -> None:
    if await asyncio.to_thread(keeping.is_behind, database):
        await run_module(database, "pingless.columnar")


async def _purge(database: Database, pool: Pool) -> None:
    async with pool.connection() as connection:
        is_due = (await connection.execute(finishing.IS_PURGE_DUE)).rowcount
    if is_due:
        await run_module(database, "pingless", "archive", "--purge")


async def _erase(database: Database, pool: Pool) -> None:
    async with pool.connection() as connection:
        is_due = (await connection.execute(erasure.IS_DUE)).rowcount
    if is_due:
        # Erasure would drop the copies that still hold deleted rows, and they would have to be made anew.
        with suppress(PinglessError):
            await run_module(database, "pingless", "archive", "--purge")
        async with database.connect_async() as connection:
            await erasure.erase(connection, _ERASE_PATIENCE_S)
        _log.info("Erased deleted rows from PostgreSQL's files")


async def _refill_ballast(database: Database) -> None:
    async with database.connect_async() as connection:
        await ballast.refill(connection)


async def _archive(database: Database, maintenance: Maintenance) -> None:
    flags = f"--to={maintenance.archive}", f"--older-than={maintenance.archive_older_than_days}"
    said = (await run_module(database, "pingless", "archive", *flags)).decode(errors="replace").strip()
    _log.info("Archiving", outcome=said)


async def _back_up(database: Database, folder: Path) -> None:
    said = await run_module(database, "pingless", "backup", f"--backups={folder}", "--if-due")
    _log.info("Backing up", outcome=" ".join(said.decode(errors="replace").split()))


async def _expire_backups(database: Database) -> None:
    if expired := await asyncio.to_thread(_connected, database, backup.expire_daily):
        _log.info("Deleted expired backups", backups=expired)


def _connected(database: Database, work: Callable[[psycopg.Connection[Any]], _T]) -> _T:
    with database.connect() as connection:
        return work(connection)


class _LedgerWatch:
    """Notices withdrawals that a command or another server made, and a database or file that was put back."""

    def __init__(self, pool: Pool, path: Path | None, *, applies: bool = True) -> None:
        """Watches the ledger at `path`, or else the spare one. With `applies`, its withdrawals are carried out too."""
        self._pool = pool
        self._path = path
        self._applies = applies
        self._seen: object = None

    async def sync(self) -> None:
        async with self._pool.connection() as connection:
            found = await connection.execute(
                f"SELECT id, (SELECT count(*) FROM withdrawals), {ledger.EVENTS} FROM study_identity"
            )
            state = (await found.fetchall(), self._path and self._path.exists() and self._path.stat().st_size)
            if state == self._seen:
                return
            if not self._applies:
                await ledger.sync(connection, self._path)
            elif restored := (await withdrawal.reconcile(connection, self._path)).restored:
                _log.warning("Applied withdrawals that only the ledger had", withdrawals=restored)
            self._seen = state


async def _repeat(work: Callable[[], Awaitable[None]], every_s: float, purpose: str) -> None:
    while True:
        try:
            await work()
        except (psycopg.Error, PinglessError, OSError) as error:
            _log.warning(f"Cannot {purpose}", cause=first_line(error))
            await asyncio.sleep(_RETRY_S)
        except Exception as error:
            # The task would end in silence, and the server run on without it.
            _log.error(f"Cannot {purpose}", exc_info=error)
            await asyncio.sleep(_RETRY_S)
        else:
            await asyncio.sleep(every_s)
