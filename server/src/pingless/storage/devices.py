"""A device's life in a study: enrolment, and deletion.

Whatever changes a device's rows first takes its lock, so no batch or enrolment can slip in behind a deletion.
"""

from typing import NamedTuple

from pingless.storage.pool import Connection
from pingless.storage.rows import EnrolmentRow


class NotEnrolledError(Exception):
    pass


class WithdrawnError(Exception):
    pass


class Enrolled(NamedTuple):
    device_id: int
    consent_version: str
    highest_batch: int


async def lock(connection: Connection, key_hash: bytes) -> Enrolled:
    """Takes the device's lock until the transaction ends, and says where the device stands."""
    await connection.execute("SELECT pg_advisory_xact_lock(%s::bigint)", [int.from_bytes(key_hash[:8], signed=True)])
    found = await connection.execute(
        "SELECT device_id, consent_version, highest_batch FROM enrolments WHERE key_hash = %s", [key_hash]
    )
    if row := await found.fetchone():
        return Enrolled(*row)
    tombstone = await connection.execute("SELECT FROM withdrawals WHERE key_hash = %s", [key_hash])
    raise WithdrawnError if tombstone.rowcount else NotEnrolledError


async def enrol(connection: Connection, key_hash: bytes, enrolment: EnrolmentRow) -> None:
    facts = ", ".join(EnrolmentRow._fields)
    values = ", ".join(["%s"] * len(enrolment))
    async with connection.transaction():
        try:
            await lock(connection, key_hash)
        except NotEnrolledError:
            await connection.execute(
                "WITH device AS (INSERT INTO devices (source, name) VALUES ('agent', %s) RETURNING id) "
                f"INSERT INTO enrolments (device_id, key_hash, {facts}) SELECT id, %s, {values} FROM device",
                [key_hash.hex(), key_hash, *enrolment],
            )
        else:
            await connection.execute(
                f"UPDATE enrolments SET ({facts}) = ({values}) WHERE key_hash = %s", [*enrolment, key_hash]
            )


async def delete(connection: Connection, key_hash: bytes) -> int:
    """Replaces a device with its tombstone, unless that is done. Returns how many measurements went."""
    async with connection.transaction():
        try:
            device = await lock(connection, key_hash)
        except WithdrawnError:
            return 0
        deleted = await connection.execute("DELETE FROM measurements WHERE device_id = %s", [device.device_id])
        await connection.execute("DELETE FROM devices WHERE id = %s", [device.device_id])
        await connection.execute("INSERT INTO withdrawals (key_hash) VALUES (%s)", [key_hash])
        return deleted.rowcount
