"""Runs an upload's statements straight on libpq. A psycopg cursor costs more than PostgreSQL takes to run them."""

import asyncio
import re
from collections.abc import Mapping
from pathlib import Path
from weakref import WeakSet

import psycopg
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGconn, PGresult

from pingless.storage.pool import Connection

_PLACEHOLDER = re.compile(r"%\((\w+)\)s")


class Statement:
    """A file's SQL, with placeholders such as `%(name)s`. It is prepared once on each connection."""

    def __init__(self, file: Path) -> None:
        text = file.read_text(encoding="utf-8")
        self._parameters = list(dict.fromkeys(_PLACEHOLDER.findall(text)))
        self._text = _PLACEHOLDER.sub(lambda found: f"${self._parameters.index(found[1]) + 1}", text)
        self._name = file.stem
        self._prepared_on: WeakSet[Connection] = WeakSet()

    async def prepare(self, connection: Connection) -> str:
        """Returns the name by which `EXECUTE` knows it."""
        if connection not in self._prepared_on:
            await run(connection, f"PREPARE {self._name} AS {self._text}")
            self._prepared_on.add(connection)
        return self._name

    async def run(self, connection: Connection, values: Mapping[str, object]) -> PGresult:
        """The values travel apart from the SQL, each as its `str`."""
        texts = [None if values[name] is None else str(values[name]).encode() for name in self._parameters]
        connection.pgconn.send_query_prepared((await self.prepare(connection)).encode(), texts)
        return await _last_result(connection.pgconn)


async def run(connection: Connection, statements: str) -> PGresult:
    """Runs the statements in one round trip, and returns the last one's result."""
    connection.pgconn.send_query(statements.encode())
    return await _last_result(connection.pgconn)


async def copy_in(connection: Connection, statements: str, data: memoryview) -> None:
    """Runs a `COPY FROM STDIN` of `data` and, if that succeeds, the statements after it."""
    await run(connection, statements)
    link = connection.pgconn
    if not (link.put_copy_data(data) and link.put_copy_end()):
        raise psycopg.OperationalError("libpq has no memory for the rows")
    await _last_result(link)


async def _last_result(link: PGconn) -> PGresult:
    while link.flush():
        await _receive(link, or_writable=True)
    results: list[PGresult] = []
    while not results or results[-1].status != ExecStatus.COPY_IN:
        while link.is_busy():
            await _receive(link)
        if (result := link.get_result()) is None:
            break
        results.append(result)
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            raise error_from_result(result)
    return results[-1]


async def _receive(link: PGconn, or_writable: bool = False) -> None:
    loop, socket, is_ready = asyncio.get_running_loop(), link.socket, asyncio.Event()
    loop.add_reader(socket, is_ready.set)
    if or_writable:
        loop.add_writer(socket, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(socket)
        if or_writable:
            loop.remove_writer(socket)
    link.consume_input()
