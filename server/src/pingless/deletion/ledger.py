"""The ledger of withdrawals: a copy of the tombstones in a text file, which outlives the database.

It has a line for each tombstone, and one for each study that it was kept for. It also notes the study's publications
and settings, so that a restore knows what has happened since its backup. Lines are only ever added, so the ledgers of
several servers can be joined end to end.
"""

import asyncio
import hashlib
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from platformdirs import user_state_path

from pingless.errors import PinglessError
from pingless.files.locks import lock
from pingless.storage import ballast
from pingless.storage.database import Database
from pingless.storage.pool import Connection

MISSING = "No ledger of withdrawals is kept, so a restored backup could bring devices back: see --ledger"

NAME = "withdrawals.ledger"

_HEADING = "# Pingless: hashes of the devices that have withdrawn. `pingless restore` needs this file."
_STUDY = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_EVENT = (
    "(?:published|retracted) [0-9]{4}-[0-9]{2}|retracted (?:finding|incident) [0-9a-f]{8}"
    "|settings [0-9]{1,11} [0-9]{1,9} [0-9]{1,5} [0-9a-f]{8}"
    "|invitation [0-9a-f]{8} [0-9]{1,10}"
)
_LINE = re.compile(f"(?P<tombstone>[0-9a-f]{{32}})|study (?P<study>{_STUDY})(?: (?P<event>{_EVENT}))?|(#.*)?")
# A hash of the invitation codes in a row of `study_settings`. It is too short to recover a code from.
CODES_DIGEST = "left(encode(sha256(convert_to(invitation_codes::text, 'UTF8')), 'hex'), 8)"
CODE_DIGEST = "left(encode(sha256(convert_to(code, 'UTF8')), 'hex'), 8)"
# A limited code is noted with its most uses, and a withdrawn one with 0.
# The newest settings are noted by when they were applied, their number, their retention and their invitation codes.
EVENTS = f"""ARRAY(
    SELECT 'published ' || month FROM publications
    UNION ALL SELECT 'retracted ' || month FROM publications WHERE retracted
    UNION ALL SELECT 'retracted ' || reference FROM notices WHERE finding IS NULL
    UNION ALL SELECT concat_ws(' ', 'invitation', {CODE_DIGEST}, CASE WHEN withdrawn THEN 0 ELSE most_uses END)
        FROM invitations WHERE withdrawn OR most_uses IS NOT NULL
    UNION ALL (
        SELECT concat_ws(
            ' ', 'settings', extract(epoch FROM applied_at)::bigint, id, coalesce(retention_days, 0), {CODES_DIGEST}
        ) FROM study_settings ORDER BY id DESC LIMIT 1
    )
)"""
# Ten million tombstones take a third of this.
_MAX_BYTES = 1 << 30


class Entries(NamedTuple):
    studies: frozenset[UUID]
    tombstones: frozenset[bytes]
    # Publications and changes of settings, each with its study's id.
    events: frozenset[tuple[UUID, str]] = frozenset()


NONE = Entries(frozenset(), frozenset())


def locate(database: Database, given: Path | None) -> Path | None:
    """The ledger's path: the one given, or else the one in a private database's folder, or else None."""
    return given or (database.folder and database.folder / NAME)


def spares(study_id: UUID) -> list[Path]:
    """Lists the study's spare ledgers, which are kept in this user's state folder, newest first."""
    return sorted(_spare_folder().glob(f"{study_id}-*.ledger"), key=lambda path: -path.stat().st_mtime)


def _spare_folder() -> Path:
    return user_state_path("pingless") / "ledgers"


async def _spare(connection: Connection, study_id: UUID) -> Path:
    """The path of this database's spare ledger. A copy of a study gets another, so its deletions stay its own."""
    ((cluster,),) = await (await connection.execute("SELECT system_identifier FROM pg_control_system()")).fetchall()
    server = await ballast.private_folder(connection) or f"{connection.info.host}:{connection.info.port}"
    place = hashlib.sha256(os.fsencode(f"{cluster} {server} {connection.info.dbname}")).hexdigest()[:8]
    return _spare_folder() / f"{study_id}-{place}.ledger"


def read(path: Path) -> Entries:
    studies, tombstones, events = set(), set(), set()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lock(file.fileno(), shared=True)
        if os.fstat(file.fileno()).st_size > _MAX_BYTES:
            raise PinglessError(f"{path} is not a ledger of withdrawals: it is larger than {_MAX_BYTES >> 30} GiB")
        for number, line in enumerate(file, 1):
            entry = _LINE.fullmatch(line.strip().lower())
            if entry is None:
                raise PinglessError(f"{path} is not a ledger of withdrawals, or its line {number} is damaged")
            if entry["tombstone"]:
                tombstones.add(bytes.fromhex(entry["tombstone"]))
            elif entry["event"]:
                events.add((UUID(entry["study"]), entry["event"]))
            elif entry["study"]:
                studies.add(UUID(entry["study"]))
    return Entries(frozenset(studies), frozenset(tombstones), frozenset(events))


def append(path: Path, tombstones: Iterable[bytes], notes: Iterable[str] = ()) -> None:
    """Appends lines to a ledger and flushes them to the disk: all of them, or none."""
    lines = list(notes)
    lines += sorted(tombstone.hex() for tombstone in tombstones)
    if not lines:
        return
    with open(path, "ab+", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        lock(file.fileno())
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 1))
        if size == 0:
            lines.insert(0, _HEADING)
        elif file.read(1) != b"\n":
            lines.insert(0, "")
        unwritten = memoryview("".join(f"{line}\n" for line in lines).encode())
        try:
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
            os.fsync(file.fileno())
        except OSError as error:
            file.truncate(size)
            raise OSError(error.errno, error.strerror, str(path)) from error


async def add(connection: Connection, tombstones: Collection[bytes], path: Path | None) -> None:
    """Adds new tombstones to this ledger and the spare one, without reading either."""
    ((study_id,),) = await (await connection.execute("SELECT id FROM study_identity")).fetchall()
    try:
        if path:
            await asyncio.to_thread(append, path, tombstones, [] if path.exists() else [f"study {study_id}"])
    finally:
        spare = await _spare(connection, study_id)
        spare.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        await asyncio.to_thread(append, spare, tombstones, [] if spare.exists() else [f"study {study_id}"])


async def sync(connection: Connection, given: Path | None) -> tuple[int, frozenset[bytes]]:
    """Appends what only the database has to the given ledger, or else to the spare one.

    Returns how many tombstones the two have together, and those that only the ledger has.
    """
    ((study_id,),) = await (await connection.execute("SELECT id FROM study_identity")).fetchall()
    path = given or await _spare(connection, study_id)
    # Read the ledger first. A tombstone reaches the database first, so a new one never seems to be missing there.
    listed = await asyncio.to_thread(read, path) if path.exists() else NONE
    found = await connection.execute(
        f"SELECT id, ARRAY(SELECT key_hash FROM withdrawals), {EVENTS} FROM study_identity"
    )
    ((current_id, key_hashes, events),) = await found.fetchall()
    if current_id != study_id:
        return await sync(connection, given)
    stored = set(key_hashes)
    notes = [] if study_id in listed.studies else [f"study {study_id}"]
    notes += [f"study {study_id} {event}" for event in events if (study_id, event) not in listed.events]
    if given or stored or events:
        if not given:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        await asyncio.to_thread(append, path, stored - listed.tombstones, notes)
    return len(stored | listed.tombstones), listed.tombstones - stored
