"""Puts one file into the archive, and proves that it reads back."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any, NamedTuple
from uuid import uuid4

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from pingless.archive import catalogue
from pingless.errors import PinglessError
from pingless.files.places import Place
from pingless.storage import advisory
from pingless.storage.chunks import ISO_TIMES
from pingless.storage.database import Database

# Rows are in order of device, so a reader that wants a few devices skips most groups.
_GROUP_ROWS = 1 << 16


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


def write(connection: psycopg.Connection[Any], place: Place, day: date, table: pa.Table) -> Written:
    """Writes a table as a new file and verifies it. The next purge removes the file unless the caller lists it."""
    path, content = new_path(day), encoded(table)
    catalogue.note_leftovers(connection, [path])
    place.write(path, io.BytesIO(content))
    stored = place.read(path)
    if stored != content or not decoded(stored).equals(table):
        raise PinglessError(f"{path} in {place} does not read back as it was written, so its rows stay where they are")
    return Written(path, table.num_rows, len(stored), hashlib.sha256(stored).hexdigest())


def new_path(day: date) -> str:
    """A new, unique path for a file of that day. Paths are never reused for other rows."""
    return f"day={day}/{uuid4().hex}.parquet"


def encoded(table: pa.Table) -> bytes:
    content = io.BytesIO()
    parquet.write_table(table, content, row_group_size=_GROUP_ROWS, compression="zstd", write_page_checksum=True)
    return content.getvalue()


def without_devices(content: bytes, device_ids: list[int]) -> pa.Table:
    table = decoded(content)
    return table.filter(pc.invert(pc.is_in(table["device_id"], pa.array(device_ids, pa.int32()))))


def decoded(content: bytes) -> pa.Table:
    return parquet.ParquetFile(pa.BufferReader(content)).read()
