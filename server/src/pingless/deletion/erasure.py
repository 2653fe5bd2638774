"""Erases the bytes of deleted rows from PostgreSQL's files.

A deleted row stays in its table's file, its indexes, the planner's samples and the write-ahead log. So each deletion
notes a row in `erasures`, and the tables and chunks that it touched are later written again, one at a time.
"""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import psycopg

from pingless.columnar import weeks
from pingless.errors import PinglessError
from pingless.storage import advisory, ballast
from pingless.storage.chunks import CHUNKS, ISO_TIMES, Chunk
from pingless.storage.pool import Connection

# Rewriting a table locks it, so the erasure of deletions that anyone can cause is delayed this long, and batched.
LATER = timedelta(hours=6)
NOW = timedelta()
# Schedules an erasure. Takes LATER or NOW, and the times of the first and last measurement that were deleted.
NOTE = "INSERT INTO erasures (due_at, since, until) VALUES (now() + %s, %s, %s)"
IS_DUE = "SELECT FROM erasures WHERE due_at <= now()"

_POLL_S = 0.1
_CHECKPOINT_AFTER_BYTES = 4 << 20
_POSTPONE = "UPDATE erasures SET due_at = now() + interval '10 minutes' WHERE due_at <= now()"
_TOUCHED_CHUNKS = f"""
    {CHUNKS} AND EXISTS (SELECT FROM erasures WHERE id = ANY(%s) AND since < range_end AND range_start <= until)
    ORDER BY range_start
"""
# The tables, other than `measurements`, that lose rows when a device is deleted.
_TABLES = """
    SELECT conrelid::regclass::text FROM pg_constraint
    WHERE confrelid = ANY('{devices,rollup_devices}'::regclass[]) AND confdeltype = 'c'
    UNION SELECT unnest('{devices,import_files,column_copies,changed_days}'::text[])
    UNION SELECT unnest('{rollup_periods,rollup_choices,rollup_medians}'::text[])
    UNION SELECT unnest('{incidents,incident_weeks}'::text[])
"""
# Those of the tables that another role owns. VACUUM would skip them with only a warning.
_OTHERS_TABLES = f"""
    SELECT name FROM (SELECT 'measurements' UNION {_TABLES}) AS tables (name)
    JOIN pg_class ON oid = name::regclass WHERE NOT pg_has_role(relowner, 'usage') ORDER BY name
"""
# Finds transactions that can still see the deleted rows. While there is one, VACUUM keeps those rows.
_OLDER_SNAPSHOTS = """
    SELECT FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND coalesce(datname = current_database(), true)
      AND age(backend_xmin) > age(%(now)s::xid8::xid) AND backend_type IS DISTINCT FROM 'autovacuum worker'
    UNION ALL SELECT WHERE pg_snapshot_xmin(pg_current_snapshot()) < %(now)s::xid8
"""
# ANALYZE keeps the old samples of a table that has become empty.
_FORGET_SAMPLES = """
    DELETE FROM pg_statistic
    WHERE starelid IN (SELECT oid FROM pg_class WHERE reltuples <= 0)
      AND starelid IN (
          SELECT unnest(%s::regclass[])
          UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = 'measurements'::regclass
      )
"""
_RELATION_FILE = re.compile(r"[0-9]+(\.[0-9]+)?")


class PostponedError(PinglessError):
    """Nothing is wrong with the study, but the work cannot be done now."""


async def erase(connection: Connection, timeout_s: float) -> None:
    """Erases every deletion so far, waiting up to `timeout_s` each time that something is in the way.

    What is done stays done if it is interrupted. Close the connection afterwards: that is what frees the lock.
    """
    if not (await connection.execute("SELECT FROM erasures LIMIT 1")).rowcount:
        return
    if others := await (await connection.execute(_OTHERS_TABLES)).fetchone():
        raise PostponedError(f"only the owner of the table {others[0]} can write it again")
    async for _ in _tries(timeout_s, "another process is already erasing"):
        if (await connection.execute("SELECT WHERE pg_try_advisory_lock(%s, %s)", advisory.ERASURE)).rowcount:
            break
    ids = [each for (each,) in await (await connection.execute("SELECT id FROM erasures")).fetchall()]
    if not ids:
        return
    folder = await ballast.private_folder(connection)
    files = await _relation_files(connection, folder)
    # Other queries queue behind a statement that is waiting for a table's lock, so it must not wait long.
    await connection.execute(f"SET lock_timeout = '1s'; SET statement_timeout = 0; {ISO_TIMES}")
    with ballast.released(folder):
        await _drop_outdated_copies(connection, folder, timeout_s)
        await _wait_for_older_snapshots(connection, timeout_s)
        await _rewrite_tables(connection, ids, folder, timeout_s)
        if is_superuser(connection):
            await _overwrite_log(connection)
            await _empty_orphans(connection, files)
    await connection.execute("DELETE FROM erasures WHERE id = ANY(%s)", [ids])


def is_superuser(connection: Connection) -> bool:
    return connection.info.parameter_status("is_superuser") == "on"


async def _tries(timeout_s: float, obstacle: str) -> AsyncIterator[None]:
    deadline = time.monotonic() + timeout_s
    while True:
        yield
        if time.monotonic() > deadline:
            raise PostponedError(obstacle)
        await asyncio.sleep(_POLL_S)


async def _wait_for_older_snapshots(connection: Connection, timeout_s: float) -> None:
    ((now,),) = await (await connection.execute("SELECT pg_current_xact_id()::text")).fetchall()
    async for _ in _tries(timeout_s, "a transaction that began earlier is still open"):
        if not (await connection.execute(_OLDER_SNAPSHOTS, {"now": now})).rowcount:
            return


async def _drop_outdated_copies(connection: Connection, folder: Path | None, timeout_s: float) -> None:
    """Drops the copies that nobody has purged, or all if there is no room to write their table again."""
    found = await _execute_retrying(connection, timeout_s, "SELECT pg_table_size('column_copies')")
    if not await ballast.has_room(connection, folder, (await found.fetchall())[0][0]):
        await _execute_retrying(connection, timeout_s, "TRUNCATE copied_weeks, column_copies")
    await _execute_retrying(connection, timeout_s, weeks.DROP_OUTDATED)


async def _rewrite_tables(connection: Connection, ids: list[int], folder: Path | None, timeout_s: float) -> None:
    chunks = [Chunk(*row) for row in await (await connection.execute(_TOUCHED_CHUNKS, [ids])).fetchall()]
    tables = [name for (name,) in await (await connection.execute(_TABLES)).fetchall()]
    names = [chunk.table.as_string(connection) for chunk in chunks]
    sizing = "SELECT max(pg_total_relation_size(to_regclass(name))) FROM unnest(%s::text[]) AS name"
    ((largest,),) = await (await _execute_retrying(connection, timeout_s, sizing, [*names, *tables])).fetchall()
    if not await ballast.has_room(connection, folder, largest):
        await connection.execute(_POSTPONE)
        raise PostponedError(f"its disk has no room for a copy of a table of {largest / 1e6:,.0f} MB")
    for chunk, name in zip(chunks, names, strict=True):
        # Retention or the archive may drop it meanwhile.
        with suppress(psycopg.errors.UndefinedTable):
            await _rewrite(connection, name, timeout_s)
        await connection.execute(
            "UPDATE erasures SET since = %(end)s WHERE id = ANY(%(ids)s) AND since < %(end)s",
            {"end": chunk.end, "ids": ids},
        )
    for name in tables:
        await _rewrite(connection, name, timeout_s)
    if is_superuser(connection):
        await connection.execute(_FORGET_SAMPLES, [["measurements", *tables]])
    await _execute_retrying(connection, timeout_s, "ANALYZE measurements")
    if is_superuser(connection):
        await _wait_for_older_snapshots(connection, timeout_s)
        await _rewrite(connection, "pg_statistic", timeout_s)


async def _rewrite(connection: Connection, table: str, timeout_s: float) -> None:
    """Rewrites a table with VACUUM FULL. `table` is quoted already."""
    found = await _execute_retrying(connection, timeout_s, "SELECT pg_relation_size(%s::regclass)", table)
    ((size,),) = await found.fetchall()
    if not size:
        return
    await _execute_retrying(connection, timeout_s, f"VACUUM (FULL, ANALYZE) {table}")
    # A checkpoint frees the space of the old file and of the log, which the next table may need.
    if size > _CHECKPOINT_AFTER_BYTES and is_superuser(connection):
        await connection.execute("CHECKPOINT")


async def _execute_retrying(
    connection: Connection, timeout_s: float, statement: str, *values: object
) -> psycopg.AsyncCursor[Any]:
    """Runs a statement that locks a table, retrying while the table is busy. Even asking for its size locks it."""
    tries = _tries(timeout_s, "a table is in use by a long query")
    while True:
        await anext(tries)
        with suppress(psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
            return await connection.execute(statement, values or None, prepare=False)
        # Let the queries that queued behind the statement run.
        await asyncio.sleep(min(timeout_s, 2))


async def _overwrite_log(connection: Connection) -> None:
    """Zeroes the write-ahead log segments that PostgreSQL keeps for reuse. A switch zeroes the rest of a segment."""
    await connection.execute("SELECT pg_switch_wal()")
    await connection.execute("CHECKPOINT")
    found = await connection.execute("SELECT max(name) FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'")
    ((last,),) = await found.fetchall()
    while (await connection.execute("SELECT WHERE pg_walfile_name(pg_switch_wal()) < %s", [last])).rowcount:
        # This gives the next switch a record to follow, and keeps the log from growing.
        await connection.execute("CHECKPOINT")


async def _relation_files(connection: Connection, folder: Path | None) -> list[Path]:
    """The files of a private database's tables and indexes."""
    if not folder:
        return []
    found = await connection.execute("SELECT current_setting('data_directory'), pg_relation_filepath('pg_class')")
    ((data, catalogue),) = await found.fetchall()
    return [path for path in Path(data, catalogue).parent.iterdir() if _RELATION_FILE.fullmatch(path.name)]


async def _empty_orphans(connection: Connection, files: list[Path]) -> None:
    """Truncates the files that belong to no table. PostgreSQL leaves one if it crashes while filling a new table.

    Every transaction that could have made one of `files` has ended since they were listed.
    """
    found = await connection.execute("SELECT pg_relation_filenode(oid)::text FROM pg_class")
    in_use = {node for (node,) in await found.fetchall()}
    # After a checkpoint, crash recovery cannot need the files either, such as that of a table just dropped.
    await connection.execute("CHECKPOINT")
    for path in files:
        if path.stem not in in_use:
            with suppress(FileNotFoundError):
                os.truncate(path, 0)
