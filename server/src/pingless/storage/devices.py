"""Enrols devices, and looks their enrolments up.

Whatever changes a device's rows first takes its lock, so no batch or enrolment can slip in behind a deletion.
"""

from pingless.record.rows import EnrolmentRow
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


async def invitation_of(connection: Connection, key_hash: bytes) -> str | None:
    """The invitation code with which an enrolled device joined."""
    async with connection.transaction():
        await lock(connection, key_hash)
        found = await connection.execute("SELECT invitation_code FROM enrolments WHERE key_hash = %s", [key_hash])
        code: str | None = (await found.fetchall())[0][0]
        return code


async def enrol(connection: Connection, key_hash: bytes, enrolment: EnrolmentRow) -> None:
    facts = ", ".join(EnrolmentRow._fields)
    values = ", ".join(["%s"] * len(enrolment))
    async with connection.transaction():
        try:
            await lock(connection, key_hash)
        except NotEnrolledError:
            await connection.execute(
                "WITH device AS (INSERT INTO devices (source, name, grade) VALUES ('agent', %s, 'unattested') "
                # An import of the device's earlier records has made the row already.
                "ON CONFLICT (source, name) DO UPDATE SET grade = excluded.grade RETURNING id) "
                f"INSERT INTO enrolments (device_id, key_hash, {facts}) SELECT id, %s, {values} FROM device",
                [key_hash.hex(), key_hash, *enrolment],
            )
        else:
            await connection.execute(
                f"UPDATE enrolments SET ({facts}) = ({values}) WHERE key_hash = %s", [*enrolment, key_hash]
            )


def lock_statement(key_hash: bytes) -> str:
    return f"SELECT pg_advisory_xact_lock('{int.from_bytes(key_hash[:8], signed=True)}'::bigint)"
