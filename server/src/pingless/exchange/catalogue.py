"""Records which files a study has imported, and the attempts in each. The tables are in the migration `import_files`.

An earlier release noted only the digests and devices of its files. Those of them that share devices cannot be told
apart, so they count as one import, which has every row of those devices that no later file has.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psycopg
import pyarrow as pa
from psycopg.types.json import Jsonb

from pingless.exchange.fingerprints import Hashes, numbered, of_devices
from pingless.exchange.stored_rows import CHUNK_DAYS, DeviceDays, split
from pingless.storage import advisory
from pingless.storage.bulk import as_binary_copy

# The length of an earlier release's digest of a file's rows, which begins with their number. Its others are longer.
_OLD_ROWS_DIGEST = 16
_HASH = np.dtype("<u8")

_Connection = psycopg.Connection[Any]


def _query(name: str) -> str:
    return (Path(__file__).with_name("queries") / f"{name}.sql").read_text("utf-8")


class Import(NamedTuple):
    id: int
    # How the file was read, such as with which flags. None if an earlier release imported it.
    reading: dict[str, Any] | None
    digests: list[bytes]

    @property
    def old_files(self) -> list[int]:
        """The number of rows in each of an earlier release's files."""
        return [int.from_bytes(digest[:8]) for digest in self.digests if len(digest) == _OLD_ROWS_DIGEST]


class Listed(NamedTuple):
    number: int
    file: str
    imported_at: datetime | None
    flags: str | None
    measurements: int
    devices: int


class Claims(NamedTuple):
    """The attempts of the imports that are being removed and of those that stay, as `numbered(of_devices(...))`."""

    leaving: Hashes
    staying: Hashes
    # The devices of those removed imports that an earlier release made.
    leaving_devices: list[int]
    # Whether any came in a file of the app or the agent, and so were hashed with `hash_own_attempts`.
    has_own: bool


def begin(connection: _Connection) -> None:
    """Takes the import lock for this transaction, and brings the list of imports up to date."""
    connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
    connection.execute("SELECT pg_advisory_xact_lock(%s, %s)", advisory.IMPORT)
    connection.execute(_query("forget_empty_imports"))
    # List the files that an earlier release imported. A restored backup brings them too, so no migration can do it.
    groups: list[tuple[set[bytes], set[int]]] = []
    for digest, ids in connection.execute(_query("unlisted_old_files")).fetchall():
        digests, devices = {digest}, set(ids)
        for group in [group for group in groups if not devices.isdisjoint(group[1])]:
            groups.remove(group)
            digests, devices = digests | group[0], devices | group[1]
        groups.append((digests, devices))
    for digests, _ in groups:
        connection.execute("INSERT INTO import_files (digests) VALUES (%s)", [sorted(digests)])


def listed(connection: _Connection) -> list[Listed]:
    rows = []
    for number, name, imported_at, reading, digests, measurements, devices in connection.execute(_query("imports")):
        if old := Import(number, reading, digests).old_files:
            files = "a file" if len(old) == 1 else f"{len(old):,} files"
            rows.append(Listed(number, f"({files} from before the upgrade)", None, None, sum(old), devices))
        else:
            rows.append(Listed(number, name, imported_at, reading["flags"], measurements, devices))
    return rows


def numbered_import(connection: _Connection, number: int) -> Import | None:
    row = connection.execute(
        "SELECT id, reading, digests FROM import_files WHERE id = %s::numeric", [number]
    ).fetchone()
    return Import(*row) if row else None


def with_digests(connection: _Connection, *digests: bytes) -> list[Import]:
    query = "SELECT id, reading, digests FROM import_files WHERE digests && %s::bytea[] ORDER BY id"
    return [Import(*row) for row in connection.execute(query, [list(digests)])]


def has_old_files(connection: _Connection) -> bool:
    return bool(connection.execute("SELECT FROM import_files WHERE reading IS NULL LIMIT 1").rowcount)


def add(connection: _Connection, name: str, reading: dict[str, Any]) -> int:
    ((number,),) = connection.execute(
        "INSERT INTO import_files (imported_at, name, reading, digests) "
        "VALUES (date_trunc('second', now()), %s, %s, '{}') RETURNING id",
        [name, Jsonb(reading)],
    )
    return int(number)


def add_digests(connection: _Connection, number: int, digests: Iterable[bytes]) -> None:
    connection.execute(
        "UPDATE import_files SET digests = ARRAY(SELECT DISTINCT unnest(digests || %s::bytea[])) WHERE id = %s",
        [list(digests), number],
    )


def note_attempts(connection: _Connection, number: int | None, keys: DeviceDays, hashes: Hashes) -> None:
    if not len(keys):
        return
    devices, days = (keys & 0xFFFFFFFF).astype(np.int32), (keys >> 32).astype(np.int32)
    volunteers = connection.execute(
        "SELECT id FROM devices WHERE source = 'agent' AND id = ANY(%s)", [pa.array(devices).unique().to_pylist()]
    )
    # A row costs far more than a hash, so a week's hashes share one. Volunteers' are daily, as retention deletes days.
    is_daily = np.isin(devices, [device for (device,) in volunteers])
    groups = keys - (np.where(is_daily, 0, days % CHUNK_DAYS).astype(np.int64) << 32)
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    bounds = (np.append(starts, len(keys)) * _HASH.itemsize).astype(np.int32)
    packed = [None, pa.py_buffer(bounds), pa.py_buffer(hashes[order].astype(_HASH))]
    columns = {
        "import_id": pa.repeat(pa.scalar(number, pa.int32()), len(starts)),
        "device_id": pa.array(devices[order[starts]]),
        "day": pa.array(np.minimum.reduceat(days[order], starts), pa.date32()),
        "last_day": pa.array(np.maximum.reduceat(days[order], starts), pa.date32()),
        "hashes": pa.Array.from_buffers(pa.binary(), len(starts), packed),
    }
    rows = pa.record_batch(columns)
    with connection.cursor().copy("COPY import_attempts FROM STDIN (FORMAT binary)") as copy:
        for piece in as_binary_copy(rows.schema, [rows]):
            copy.write(piece)


def rows_by_day(connection: _Connection, leaving: Collection[Import], new: int | None, of: list[int]) -> dict[int, int]:
    """Estimates the rows in each `DeviceDays` key of the removed imports, and of the new one's devices in `of`."""
    values = {"leaving": [each.id for each in leaving], "new": new, "of": of, "old": _old_devices(connection, leaving)}
    return dict(connection.execute(_query("rows_by_day"), values).fetchall())


def claims(connection: _Connection, keys: DeviceDays, leaving: Collection[Import], new: int | None) -> Claims:
    old_devices, (devices, days) = _old_devices(connection, leaving), split(keys)
    found = connection.execute(
        _query("claims"),
        {"devices": sorted(set(devices)), "first": min(days), "last": max(days), "new": new or 0, "old": old_devices},
        binary=True,
    )
    by_import = defaultdict(list)
    for number, device, packed in found:
        by_import[number].append((device, packed))
    sides: dict[bool, list[Hashes]] = {True: [np.empty(0, np.uint64)], False: [np.empty(0, np.uint64)]}
    for number, parts in by_import.items():
        owners = np.repeat([device for device, _ in parts], [len(packed) // _HASH.itemsize for _, packed in parts])
        hashes = np.frombuffer(b"".join(packed for _, packed in parts), _HASH)
        sides[any(each.id == number for each in leaving)].append(numbered(of_devices(hashes, owners)))
    own = connection.execute(
        "SELECT FROM import_files WHERE id = ANY(%s::integer[]) AND (reading -> 'is_own')::boolean", [list(by_import)]
    )
    return Claims(np.concatenate(sides[True]), np.concatenate(sides[False]), old_devices, bool(own.rowcount))


def devices_with(connection: _Connection, days: Collection[int], hashes: Hashes) -> list[str]:
    """The devices that have one of these attempts from a file of the app or the agent. Days count from 1970."""
    wanted, names = np.sort(hashes), []
    with connection.cursor("devices", binary=True) as cursor:
        for name, packed in cursor.execute(_query("own_devices"), [min(days), max(days)]) if len(wanted) else ():
            theirs = np.frombuffer(packed, _HASH)
            if (wanted.take(np.searchsorted(wanted, theirs), mode="clip") == theirs).any():
                names.append(name)
    return list(dict.fromkeys(names))


def finish(
    connection: _Connection,
    leaving: Collection[Import],
    new: int | None,
    changed: Iterable[int],
    sessions: Collection[tuple[int, int]],
) -> None:
    """Deletes the removed imports with their unused sessions and devices, and outdates changed devices' rollups."""
    numbers, old_devices = [each.id for each in leaving], _old_devices(connection, leaving)
    connection.execute(_query("note_changed_days"), {"numbers": [*numbers, new], "old": old_devices})
    theirs = connection.execute("SELECT DISTINCT device_id FROM import_attempts WHERE import_id = ANY(%s)", [numbers])
    emptied = [*old_devices, *(device for (device,) in theirs)]
    connection.execute("DELETE FROM import_attempts WHERE import_id IS NULL AND device_id = ANY(%s)", [old_devices])
    # Readers count these rows to notice a change, so none may be deleted. An eight-byte digest matches no file.
    connection.execute(
        "UPDATE imports SET digest = substr(sha256(digest || %s), 1, 8) WHERE digest = ANY(%s)",
        [secrets.token_bytes(8), [digest for each in leaving if each.old_files for digest in each.digests]],
    )
    connection.execute("DELETE FROM import_files WHERE id = ANY(%s)", [numbers])
    connection.execute(
        "INSERT INTO imports (digest, device_id) SELECT %s, id FROM devices WHERE id = ANY(%s)",
        [secrets.token_bytes(8), [*changed, *emptied]],
    )
    if sessions:
        connection.execute(_query("delete_unused_sessions"), [list(part) for part in zip(*sessions, strict=True)])
    # The lock comes in a statement of its own, so that the next one sees a device that has enrolled meanwhile.
    connection.execute("SELECT FROM devices WHERE id = ANY(%s) ORDER BY id FOR UPDATE", [emptied])
    connection.execute(_query("delete_unused_devices"), [emptied])


def _old_devices(connection: _Connection, imports: Collection[Import]) -> list[int]:
    digests = [digest for each in imports if each.old_files for digest in each.digests]
    query = "SELECT DISTINCT device_id FROM imports WHERE digest = ANY(%s)"
    return [device for (device,) in connection.execute(query, [digests])] if digests else []
