"""The ledger of withdrawals: a copy of the tombstones in a text file, which outlives the database.

It has a line for each tombstone, and a line for each study that it was kept for. Lines are only ever added, so the
ledgers of several servers can be joined end to end.
"""

import asyncio
import fcntl
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from pingless.errors import PinglessError
from pingless.storage import devices
from pingless.storage.database import Database
from pingless.storage.pool import Connection

MISSING = "No ledger of withdrawals is kept, so a restored backup could bring devices back: see --ledger"

NAME = "withdrawals.ledger"

_HEADING = "# Pingless: hashes of the devices that have withdrawn. `pingless restore` needs this file."
_LINE = re.compile(r"(?P<tombstone>[0-9a-f]{32})|study (?P<study>[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})|(#.*)?")
# Ten million tombstones take a third of this.
_MAX_BYTES = 1 << 30


class Entries(NamedTuple):
    studies: frozenset[UUID]
    tombstones: frozenset[bytes]


NONE = Entries(frozenset(), frozenset())


def locate(database: Database, given: Path | None) -> Path | None:
    """A private database has a ledger in its folder unless given another. Any other has only the one given."""
    return given or (database.folder and database.folder / NAME)


def read(path: Path) -> Entries:
    studies, tombstones = set(), set()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        if os.fstat(file.fileno()).st_size > _MAX_BYTES:
            raise PinglessError(f"{path} is not a ledger of withdrawals: it is larger than {_MAX_BYTES >> 30} GiB")
        for number, line in enumerate(file, 1):
            entry = _LINE.fullmatch(line.strip().lower())
            if entry is None:
                raise PinglessError(f"{path} is not a ledger of withdrawals, or its line {number} is damaged")
            if entry["tombstone"]:
                tombstones.add(bytes.fromhex(entry["tombstone"]))
            elif entry["study"]:
                studies.add(UUID(entry["study"]))
    return Entries(frozenset(studies), frozenset(tombstones))


def append(path: Path, tombstones: Iterable[bytes], study: UUID | None = None) -> None:
    """Returns once the lines are on the disk. If they cannot all be written, none is."""
    lines = [f"study {study}"] if study else []
    lines += sorted(tombstone.hex() for tombstone in tombstones)
    if not lines:
        return
    with open(path, "ab+", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = file.seek(0, os.SEEK_END)
        if size == 0:
            lines.insert(0, _HEADING)
        elif os.pread(file.fileno(), 1, size - 1) != b"\n":
            lines.insert(0, "")
        unwritten = memoryview("".join(f"{line}\n" for line in lines).encode())
        try:
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
            os.fsync(file.fileno())
        except OSError as error:
            file.truncate(size)
            raise OSError(error.errno, error.strerror, str(path)) from error


class Reconciled(NamedTuple):
    tombstones: int
    # Those that only the ledger had: the database has been put back to an earlier time.
    restored: int


async def reconcile(connection: Connection, path: Path) -> Reconciled:
    """Gives the file and the database each other's tombstones, and deletes the devices that they stand for."""
    listed = await asyncio.to_thread(read, path) if path.exists() else NONE
    found = await connection.execute("SELECT id, ARRAY(SELECT key_hash FROM withdrawals) FROM study_identity")
    ((study, key_hashes),) = await found.fetchall()
    stored = set(key_hashes)
    missing = listed.tombstones - stored
    for tombstone in missing:
        await devices.bury(connection, tombstone)
    await asyncio.to_thread(append, path, stored - listed.tombstones, None if study in listed.studies else study)
    return Reconciled(len(stored) + len(missing), len(missing))
