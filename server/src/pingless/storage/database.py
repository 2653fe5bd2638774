"""Opens a study's database, the private one or the user's own, with its tables up to date."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from platformdirs import user_data_path
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pingless.errors import PinglessError, database_failure, first_line
from pingless.installer.systems import require_linux
from pingless.storage import timescaledb
from pingless.storage.pooler import refuse_transaction_pooler
from pingless.storage.schema import bring_up_to_date

_T = TypeVar("_T")

_CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Database:
    conninfo: str
    # Starts a private database again if it has died. The user's own is the user's to restart.
    ensure_running: Callable[[], None] = lambda: None
    # Where a private database is kept.
    folder: Path | None = None

    @property
    def shared_conninfo(self) -> str:
        """The connection string for other processes, valid for as long as this one lives."""
        return self.conninfo.replace("/proc/self/", f"/proc/{os.getpid()}/")

    @contextmanager
    def connect(self) -> Iterator[psycopg.Connection[Any]]:
        """A connection in autocommit mode, whose failures become `PinglessError`."""
        try:
            connection = psycopg.connect(self.conninfo, autocommit=True)
        except psycopg.Error as error:
            reason = first_line(error).removeprefix("connection failed: ")
            raise PinglessError(f"cannot connect to the database: {reason}") from error
        try:
            with connection:
                yield connection
        except psycopg.Error as error:
            raise database_failure(error) from error

    @asynccontextmanager
    async def connect_async(self) -> AsyncIterator[psycopg.AsyncConnection[Any]]:
        """A connection like those of the server's pool, whose failures become `PinglessError`."""
        try:
            async with await psycopg.AsyncConnection.connect(self.conninfo, autocommit=True) as connection:
                await connection.set_isolation_level(psycopg.IsolationLevel.READ_COMMITTED)
                yield connection
        except psycopg.Error as error:
            raise database_failure(error) from error

    def run(self, work: Callable[[psycopg.AsyncConnection[Any]], Awaitable[_T]]) -> _T:
        """Runs async `work` on a new connection, so that a command can call the code that the server calls."""

        async def connected() -> _T:
            async with self.connect_async() as connection:
                return await work(connection)

        # psycopg cannot use the loop that Windows has by default.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            return runner.run(connected())


@contextmanager
def open_database(data: Path | None = None, url: str | None = None) -> Iterator[Database]:
    """The database at `url`, or else the private one in the folder `data` (by default the XDG data folder)."""
    if url is not None:
        yield _migrated(Database(_conninfo(url)))
        return

    require_linux("the private database", "give --database-url, or analyse a --snapshot")
    from pingless.storage.cluster import shared_cluster

    folder = data or user_data_path("pingless")
    with shared_cluster(folder) as cluster:
        yield _migrated(Database(_conninfo(cluster.conninfo), cluster.ensure_running, folder))


def _conninfo(url: str) -> str:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.ProgrammingError, UnicodeError):
        # The parser's own message would repeat the password.
        raise PinglessError("the database URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/NAME") from None
    timeout = given.get("connect_timeout", _CONNECT_TIMEOUT_S)
    return make_conninfo(url, connect_timeout=timeout, client_encoding="UTF8", fallback_application_name="pingless")


def _migrated(database: Database) -> Database:
    with ExitStack() as opened:
        connection = opened.enter_context(database.connect())
        if timescaledb.needs_update(connection):
            opened.close()
            timescaledb.update(database.connect)
            connection = opened.enter_context(database.connect())
        refuse_transaction_pooler(connection, database.connect)
        bring_up_to_date(connection)
    return database
