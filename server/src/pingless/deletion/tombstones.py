"""Replaces a device's rows with its tombstone in the caller's transaction. To delete a device, use `withdrawal`."""

from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import psycopg

from pingless import archive
from pingless.columnar.weeks import CLEAR_NEEDLESS_CHANGES
from pingless.deletion import erasure
from pingless.storage.chunks import ISO_TIMES
from pingless.storage.devices import lock_statement
from pingless.storage.pool import Connection

_DEVICES_OF_TOMBSTONE = "SELECT id FROM devices WHERE tombstone_of(source, name) = %s"
# Also gives the span of time whose chunks may hold the devices' bytes, including those left by failed uploads.
_DELETE_MEASUREMENTS = """
    WITH gone AS (DELETE FROM measurements WHERE device_id = ANY(%(ids)s::integer[]) RETURNING time),
    joined AS (SELECT min(enrolled_at) AS at FROM enrolments WHERE device_id = ANY(%(ids)s::integer[]))
    SELECT rows, least(first, at), greatest(last, CASE WHEN at IS NOT NULL THEN now() + interval '1 day' END)
    FROM (SELECT count(*), min(time), max(time) FROM gone) AS deleted (rows, first, last), joined
"""
# Splits the devices' rows into pieces of up to 500 pages of one chunk, or about 5 MB of write-ahead log.
_PIECES = """
    SELECT min(time), max(time), min(ctid)::text, max(ctid)::text FROM measurements
    WHERE device_id = ANY(%s::integer[]) GROUP BY tableoid, (ctid::text::point)[0]::bigint / 500
"""
_DELETE_PIECE = """
    DELETE FROM measurements
    WHERE device_id = ANY(%s::integer[]) AND time BETWEEN %s AND %s AND ctid BETWEEN %s::tid AND %s::tid
"""
_LOG_BETWEEN_CHECKPOINTS = 4 << 20
_COUNT_ARCHIVED = f"{archive.COUNT_ROWS} WHERE device_id = ANY(%s::integer[])"
# Every other table that has a device's rows follows by its foreign key.
_DELETE_DEVICES = "DELETE FROM devices WHERE id = ANY(%s::integer[])"


class Deleted(NamedTuple):
    devices: int
    measurements: int


async def is_known(connection: Connection, tombstone: bytes) -> bool:
    """Whether the study has the device, if only as an imported copy of its records."""
    return bool((await connection.execute(_DEVICES_OF_TOMBSTONE, [tombstone])).rowcount)


async def replace_with_tombstone(
    connection: Connection, tombstone: bytes, erase_in: timedelta, *, in_pieces: bool
) -> Deleted:
    """Adds a tombstone and deletes its devices. With `in_pieces`, the write-ahead log stays small."""
    await connection.execute(f"{ISO_TIMES}; {lock_statement(tombstone)}", prepare=False)
    # The tombstone comes first, so that this waits for whoever is in `delete_withdrawn`, and then sees their rows.
    await connection.execute("INSERT INTO withdrawals (key_hash) VALUES (%s) ON CONFLICT DO NOTHING", [tombstone])
    found = await connection.execute(_DEVICES_OF_TOMBSTONE, [tombstone])
    if not (ids := [device_id for (device_id,) in await found.fetchall()]):
        return Deleted(0, 0)
    early = await _delete_pieces(connection, ids, erase_in) if in_pieces else 0
    ((stored, *times),) = await (await connection.execute(_DELETE_MEASUREMENTS, {"ids": ids})).fetchall()
    ((archived,),) = await (await connection.execute(_COUNT_ARCHIVED, [ids])).fetchall()
    await connection.execute(_DELETE_DEVICES, [ids])
    await connection.execute(erasure.NOTE, [erase_in, *times])
    with suppress(psycopg.errors.LockNotAvailable, psycopg.errors.InsufficientPrivilege):
        async with connection.transaction():
            await connection.execute(CLEAR_NEEDLESS_CHANGES, prepare=False)
    return Deleted(len(ids), early + stored + int(archived))


async def _delete_pieces(connection: Connection, ids: list[int], erase_in: timedelta) -> int:
    """Deletes measurements piece by piece, with checkpoints between, so that PostgreSQL reuses its log's files."""
    pieces = await (await connection.execute(_PIECES, [ids])).fetchall()
    if len(pieces) < 2:
        return 0
    await connection.execute(erasure.NOTE, [erase_in, min(each[0] for each in pieces), max(each[1] for each in pieces)])
    deleted = 0
    for piece in pieces:
        deleted += (await connection.execute(_DELETE_PIECE, [ids, *piece])).rowcount
        is_long = "SELECT FROM pg_control_checkpoint() WHERE pg_current_wal_insert_lsn() - redo_lsn > %s"
        if (await connection.execute(is_long, [_LOG_BETWEEN_CHECKPOINTS])).rowcount:
            await connection.execute("CHECKPOINT")
    return deleted


def delete_withdrawn(connection: psycopg.Connection[Any]) -> Deleted:
    """Deletes every device that has a tombstone. Call it last in a transaction that loads rows without device locks."""
    connection.execute(f"{ISO_TIMES}; LOCK withdrawals IN SHARE MODE")
    found = connection.execute("SELECT id FROM devices JOIN withdrawals ON key_hash = tombstone_of(source, name)")
    if not (ids := [device_id for (device_id,) in found]):
        return Deleted(0, 0)
    ((stored, *times),) = connection.execute(_DELETE_MEASUREMENTS, {"ids": ids})
    ((archived,),) = connection.execute(_COUNT_ARCHIVED, [ids])
    connection.execute(_DELETE_DEVICES, [ids])
    connection.execute(erasure.NOTE, [erasure.NOW, *times])
    return Deleted(len(ids), stored + archived)
