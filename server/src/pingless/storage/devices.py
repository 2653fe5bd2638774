"""Enrols devices, and looks their enrolments up.

Whatever changes a device's rows first takes its lock, so no batch or enrolment can slip in behind a deletion.
"""

from pingless.record.rows import Block, EnrolmentRow
from pingless.storage.pool import Connection

# A condition for any table that has a `device_id`. It leaves out imported and synthetic rows.
OF_VOLUNTEERS = "device_id IN (SELECT id FROM devices WHERE source = 'agent')"
# A condition that keeps a row's device from being deleted until the transaction ends. It is false while the device is
# locked, so it cannot deadlock with a withdrawal.
HELD = "EXISTS (SELECT FROM devices WHERE devices.id = device_id FOR KEY SHARE SKIP LOCKED)"
# Marks as out of date the parts of the rollups that meet a condition. Its first value says whether that is urgent.
OUTDATE_ROLLUPS = f"""
    INSERT INTO rollup_changes SELECT DISTINCT device_id, first_day, first_day, %s FROM rollup_parts
    WHERE first_day IS NOT NULL AND {{}} AND {HELD}
"""


class NotEnrolledError(Exception):
    pass


class WithdrawnError(Exception):
    pass


async def lock(connection: Connection, key_hash: bytes) -> None:
    """Takes the device's lock until the transaction ends, and raises unless it is enrolled."""
    # A statement of its own, so that the next sees what the lock's last holder wrote.
    await connection.execute(lock_statement(key_hash), prepare=False)
    if not (await connection.execute("SELECT FROM enrolments WHERE key_hash = %s", [key_hash])).rowcount:
        raise await absence(connection, key_hash)


async def absence(connection: Connection, key_hash: bytes) -> Exception:
    """Why a key has no enrolment."""
    return WithdrawnError() if await has_withdrawn(connection, key_hash) else NotEnrolledError()


async def has_withdrawn(connection: Connection, key_hash: bytes) -> bool:
    return bool((await connection.execute("SELECT FROM withdrawals WHERE key_hash = %s", [key_hash])).rowcount)


async def is_enrolled(connection: Connection, key_hash: bytes) -> bool:
    """Takes the device's lock, and raises if it has withdrawn."""
    try:
        await lock(connection, key_hash)
    except NotEnrolledError:
        return False
    return True


async def enrol(connection: Connection, key_hash: bytes, enrolment: EnrolmentRow) -> int | None:
    """Adds a device and returns its id, or else updates a member's facts."""
    async with connection.transaction():
        if not await is_enrolled(connection, key_hash):
            return await _add(connection, key_hash, enrolment)
        await _update(connection, key_hash, enrolment)
        return None


async def add_first_block(connection: Connection, device_id: int, block: Block) -> None:
    """The first address that is seen replaces a hidden one, so that devices recover once their proxy is trusted."""
    if block.mark >= 0:
        await connection.execute("DELETE FROM device_blocks WHERE device_id = %s AND mark < 0", [device_id])
    await connection.execute(
        "INSERT INTO device_blocks AS known (device_id, asn, mark) VALUES (%s, %s, %s) "
        "ON CONFLICT (device_id, asn) DO UPDATE SET is_first = true WHERE NOT known.is_first",
        [device_id, *block],
    )


async def _add(connection: Connection, key_hash: bytes, enrolment: EnrolmentRow) -> int:
    added = await connection.execute(
        "WITH device AS (INSERT INTO devices (source, name, grade) VALUES ('agent', %s, 'unattested') "
        # An import of the device's earlier records has made the row already.
        "ON CONFLICT (source, name) DO UPDATE SET grade = excluded.grade RETURNING id) "
        f"INSERT INTO enrolments (device_id, key_hash, {', '.join(EnrolmentRow._fields)}) "
        f"SELECT id, %s{', %s' * len(enrolment)} FROM device RETURNING device_id",
        [key_hash.hex(), key_hash, *enrolment],
    )
    return int((await added.fetchall())[0][0])


async def _update(connection: Connection, key_hash: bytes, enrolment: EnrolmentRow) -> None:
    """A member keeps the code with which it joined, or it could slip out from under one that is set aside."""
    facts = {name: value for name, value in enrolment._asdict().items() if name != "invitation_code"}
    changes = ", ".join(f"{name} = %s" for name in facts)
    await connection.execute(f"UPDATE enrolments SET {changes} WHERE key_hash = %s", [*facts.values(), key_hash])


def lock_statement(key_hash: bytes) -> str:
    return f"SELECT pg_advisory_xact_lock('{int.from_bytes(key_hash[:8], signed=True)}'::bigint)"
