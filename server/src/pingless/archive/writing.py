"""Puts one file into the archive, and proves that it reads back."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any, NamedTuple
from uuid import uuid4

import psycopg

from pingless.archive import catalogue
from pingless.errors import PinglessError
from pingless.files.places import Place
from pingless.storage import advisory
from pingless.storage.chunks import ISO_TIMES
from pingless.storage.database import Database


class Written(NamedTuple):
    path: str
    rows: int
    bytes: int
    sha256: str


@contextmanager
def only_writer(database: Database, *, wait: bool = True) -> Iterator[psycopg.Connection[Any]]:
    """Yields a connection that holds the archive's write lock.

    Change the catalogue only on this connection, so that losing the lock also loses the change.
    """
    with database.connect() as connection:
        if not advisory.lock(connection, advisory.ARCHIVE, wait=wait):
            raise PinglessError("another process is writing the archive")
        connection.execute(ISO_TIMES)
        yield connection


def write(connection: psycopg.Connection[Any], place: Place, day: date, content: bytes, rows: int) -> Written:
    """Writes a new file and verifies it. The next purge removes the file unless the caller lists it."""
    path = new_path(day)
    catalogue.note_leftovers(connection, [path])
    place.write(path, io.BytesIO(content))
    if place.read(path) != content:
        raise PinglessError(f"{path} in {place} does not read back as it was written, so its rows stay where they are")
    return Written(path, rows, len(content), hashlib.sha256(content).hexdigest())


def new_path(day: date) -> str:
    """A new, unique path for a file of that day. Paths are never reused for other rows."""
    return f"day={day}/{uuid4().hex}.parquet"
