"""Deletes volunteers' records once the study may keep them no longer.

The period is a promise to volunteers, so imported and synthetic rows stay, however old they are.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import psycopg
from psycopg import sql

from pingless.columnar.weeks import DROP_ORPHANS
from pingless.deletion import erasure
from pingless.storage import advisory, grades
from pingless.storage.chunks import CHUNKS, DROP_CHUNK, ISO_TIMES, Chunk
from pingless.storage.devices import OF_VOLUNTEERS, OUTDATE_ROLLUPS
from pingless.storage.pool import Connection
from pingless.storage.uploads import NAME_DAYS

# For this many days, a withdrawal code that is sent again is answered as already done, rather than as unknown.
_CODE_DAYS = 30
_OTHERS = "device_id IN (SELECT id FROM devices WHERE source <> 'agent')"
_OF_CONSENT = "device_id IN (SELECT device_id FROM enrolments WHERE consent_version = %s)"
# A volunteer who has not accepted a longer period is still owed the one that they were last told.
_SHORTER_PROMISES = """
    SELECT * FROM (
        SELECT DISTINCT ON (consent_version) consent_version, retention_days
        FROM study_settings ORDER BY consent_version, id DESC
    ) AS told
    WHERE retention_days < coalesce(%s::integer, retention_days + 1)
      AND consent_version IN (SELECT consent_version FROM enrolments)
"""
# A session has no time of its own. One that is still going on comes again with the device's next batch.
_DELETE_UNUSED_SESSIONS = f"""
    DELETE FROM sessions AS s
    WHERE {OF_VOLUNTEERS}
      AND NOT EXISTS (SELECT FROM coverage AS c WHERE (c.device_id, c.session_id) = (s.device_id, s.session_id))
      AND NOT EXISTS (SELECT FROM measurements AS m WHERE (m.device_id, m.session_id) = (s.device_id, s.session_id))
      AND NOT EXISTS (SELECT FROM archive_holdings WHERE device_id = s.device_id AND session_id = ANY(session_ids))
"""
# A session keeps its first AS, so a device that sends it again from another has records there that only the names show.
_DELETE_UNUSED_BLOCKS = """
    DELETE FROM device_blocks AS b
    WHERE NOT is_first AND NOT EXISTS (SELECT FROM sessions AS s WHERE (s.device_id, s.asn) = (b.device_id, b.asn))
      AND NOT EXISTS (SELECT FROM network_names WHERE (device_id, dimension, asn) = (b.device_id, 'isp', b.asn))
"""
# These go even if the study keeps its records for ever.
_DELETE_OLD_HASHES = f"""
    WITH keys AS (DELETE FROM attestation_keys WHERE day <= current_date - {grades.KEY_DAYS} RETURNING true),
        names AS (DELETE FROM device_names WHERE since <= current_date - {NAME_DAYS} RETURNING true)
    TABLE keys UNION TABLE names
"""
_ARCHIVED_BEFORE = "file_id IN (SELECT id FROM archive_files WHERE day < %s)"


class Expired(NamedTuple):
    before: datetime | None
    chunks: int
    measurements: int


async def expire(connection: Connection, days: int | None) -> Expired | None:
    """Deletes the UTC days that ended at least `days` ago, or sooner for a device that has agreed only to less.

    Returns None if another process is doing so. Close the connection afterwards, whatever happened: that is what frees
    the lock.
    """
    await connection.execute(ISO_TIMES)
    found = await connection.execute(
        "SELECT pg_try_advisory_lock(%s, %s), date_trunc('day', now(), 'UTC')", advisory.RETENTION
    )
    ((locked, today),) = await found.fetchall()
    if not locked:
        return None
    today = today.astimezone(UTC)
    before = today - timedelta(days) if days else None
    old = await connection.execute(f"{CHUNKS} AND range_end <= %s", [before])
    dropped = [rows for chunk in await old.fetchall() if (rows := await _drop(connection, Chunk(*chunk))) is not None]
    promises = await (await connection.execute(_SHORTER_PROMISES, [days])).fetchall()
    limits: list[tuple[datetime, str, list[str]]] = [(before, OF_VOLUNTEERS, [])] if before else []
    limits += [(today - timedelta(promised), _OF_CONSENT, [version]) for version, promised in promises]
    async with connection.transaction():
        await connection.execute("DELETE FROM withdrawn_codes WHERE day < current_date - %s", [_CODE_DAYS])
        if (await connection.execute(_DELETE_OLD_HASHES)).rowcount:
            await connection.execute(erasure.NOTE, [erasure.LATER, None, None])
        deleted = [await _delete(connection, limit, whose, *values) for limit, whose, values in limits]
        # This reads every measurement, so most rounds go without it.
        if dropped or any(map(any, deleted)):
            await connection.execute(_DELETE_UNUSED_SESSIONS)
            await connection.execute(_DELETE_UNUSED_BLOCKS)
            await connection.execute("UPDATE incident_state SET history = ''")
            await connection.execute(erasure.NOTE, [erasure.LATER, None, None])
    for limit, whose, values in limits:
        # The next round finds whatever this skips, or a refresh that had read the rows already stores.
        await connection.execute(OUTDATE_ROLLUPS.format(f"first_day < %s AND {whose}"), [True, limit.date(), *values])
    return Expired(before, len(dropped), sum(dropped) + sum(measurements for measurements, *_ in deleted))


async def _delete(connection: Connection, before: datetime, whose: str, *values: str) -> list[int]:
    """Deletes old rows of the devices that `whose` selects. Returns the counts of measurements, coverage, batches."""
    found = await connection.execute(
        f"WITH gone AS (DELETE FROM measurements WHERE time < %s AND {whose} RETURNING time) "
        "SELECT count(*), min(time), max(time) FROM gone",
        [before, *values],
    )
    ((stored, *times),) = await found.fetchall()
    if stored:
        await connection.execute(erasure.NOTE, [erasure.LATER, *times])
    others = [
        (await connection.execute(f"DELETE FROM {table} WHERE {time} < %s AND {whose}", [before, *values])).rowcount
        for table, time in (("coverage", "start"), ("batches", "received_at"))
    ]
    for table, day in (("import_attempts", "day"), ("network_names", "last_day"), ("device_names", "since")):
        await connection.execute(f"DELETE FROM {table} WHERE {day} < %s AND {whose}", [before.date(), *values])
    archived = await connection.execute(
        f"WITH gone AS (DELETE FROM archive_holdings WHERE {_ARCHIVED_BEFORE} AND {whose} RETURNING rows) "
        "SELECT coalesce(sum(rows), 0) FROM gone",
        [before.date(), *values],
    )
    return [stored + (await archived.fetchall())[0][0], *others]


async def _drop(connection: Connection, chunk: Chunk) -> int | None:
    """Drops a chunk and returns its row count. Returns None if it has rows not from volunteers, or is in use."""
    has_others = sql.SQL(f"SELECT FROM {{}} WHERE {_OTHERS} LIMIT 1").format(chunk.table)
    with suppress(psycopg.errors.LockNotAvailable):
        async with connection.transaction():
            # Other queries on the chunk queue behind this one while it waits for the lock.
            await connection.execute("SET LOCAL lock_timeout = '1s'")
            if (await connection.execute(has_others)).rowcount:
                return None
            # An import may have added to it meanwhile.
            await connection.execute(sql.SQL("LOCK {} IN SHARE MODE").format(chunk.table))
            if (await connection.execute(has_others)).rowcount:
                return None
            ((rows,),) = await (
                await connection.execute(sql.SQL("SELECT count(*) FROM {}").format(chunk.table))
            ).fetchall()
            await connection.execute(DROP_CHUNK, [chunk.start, chunk.end])
            await connection.execute(DROP_ORPHANS)
            return int(rows)
    return None
