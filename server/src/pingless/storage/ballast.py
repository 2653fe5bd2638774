"""Disk space that is held back so that a device can be deleted on a full disk. A deletion writes before it frees.

For a private database the ballast is a file in its folder. For any other it is the table `disk_ballast`.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from pingless.files.locks import lock_file
from pingless.storage.data_folder import DATA_DIRECTORY, folder_of
from pingless.storage.pool import Connection

_FILE = "ballast"
_BYTES = 64 << 20
# The free space that a deletion needs: a segment of the write-ahead log, a file of the archive, and some pages.
_ROOM_BYTES = 40 << 20
_LAST_BYTES = 1 << 20
_PAGE_BYTES = 8192
# With less than this, one device's deletion could fill the disk with the write-ahead log.
_NEARLY_FULL_BYTES = 2 << 30
_FILL = "INSERT INTO {} SELECT FROM generate_series(1, %s)"


async def private_folder(connection: Connection) -> Path | None:
    """The folder of the private database that this is a connection to, if it is one."""
    found = await connection.execute(DATA_DIRECTORY)
    with suppress(OSError):
        # Its socket is in its data directory. A server on another machine may have a folder of the same name.
        if (row := await found.fetchone()) and Path(connection.info.host).samefile(row[0]):
            return folder_of(Path(row[0]))
    return None


def make_room(folder: Path) -> None:
    """Resizes the ballast file so that the disk has room for a deletion."""
    _resize(folder, _ROOM_BYTES, may_shrink=True)


@contextmanager
def released(folder: Path | None) -> Iterator[None]:
    """Frees ballast for the length of the block, then takes it back before whatever filled the disk can."""
    if folder:
        make_room(folder)
    try:
        yield
    finally:
        if folder:
            _resize(folder, _LAST_BYTES, may_shrink=False)


def _resize(folder: Path, leaving: int, *, may_shrink: bool) -> None:
    # Another program may take the room first. The next call tries again.
    with suppress(OSError), lock_file(folder / _FILE) as file:
        size = os.fstat(file).st_size
        wanted = min(max(0, size + shutil.disk_usage(folder).free - leaving), _BYTES)
        if wanted < size and may_shrink:
            os.ftruncate(file, wanted)
        elif wanted > size and sys.platform == "linux":
            os.posix_fallocate(file, 0, wanted)


async def release_table(connection: Connection) -> None:
    await connection.execute("TRUNCATE disk_ballast")


async def refill(connection: Connection) -> None:
    if folder := await private_folder(connection):
        _resize(folder, _ROOM_BYTES, may_shrink=False)
    elif await _is_table_empty(connection):
        try:
            await connection.execute(_FILL.format("disk_ballast"), [_BYTES // _PAGE_BYTES])
        except psycopg.errors.DiskFull:
            await release_table(connection)


async def is_nearly_full(connection: Connection, folder: Path | None) -> bool:
    """Whether the disk is nearly full. For a remote database, the only sign is that its ballast was released."""
    return shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES if folder else await _is_table_empty(connection)


async def has_room(connection: Connection, folder: Path | None, size: int) -> bool:
    """Whether the disk can hold `size` more bytes of table, and as many of write-ahead log."""
    needed = 2 * size + _ROOM_BYTES // 2
    if folder:
        return shutil.disk_usage(folder).free >= needed
    # PostgreSQL does not report free space, so try filling a temporary table, which writes no log and cannot crash it.
    with suppress(psycopg.errors.DiskFull):
        async with connection.transaction(force_rollback=True):
            await connection.execute(
                "CREATE TEMPORARY TABLE room (LIKE disk_ballast INCLUDING DEFAULTS) WITH (fillfactor = 10)"
            )
            await connection.execute(_FILL.format("room"), [needed // _PAGE_BYTES])
        return True
    return False


async def _is_table_empty(connection: Connection) -> bool:
    return not (await connection.execute("SELECT FROM disk_ballast LIMIT 1")).rowcount
