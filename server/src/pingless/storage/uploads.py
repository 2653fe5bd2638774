"""Stores a batch exactly once."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

from pingless.storage import devices
from pingless.storage.pool import Connection
from pingless.storage.rows import BatchRows, CoverageRow, SessionRow

# How each column of `measurements` travels in a binary COPY. The others go as text, which enums do too.
_WIRE_TYPES = {
    "time": "timestamptz",
    "ip": "inet",
    "ip_version": "int2",
    **dict.fromkeys(("device_id", "flags", "port", "dns_type"), "int4"),
    **dict.fromkeys(("session_id", "quic_version"), "int8"),
    **dict.fromkeys(("rtt_ms", "wait_ms", "tls_first_byte_ms", "tls_handshake_ms"), "float8"),
    **dict.fromkeys(("clock_checked", "tls_resumed"), "bool"),
}


class OutdatedConsentError(Exception):
    pass


class Receipt(NamedTuple):
    highest_batch: int
    stored_records: int
    rejected_records: int


async def store(connection: Connection, key_hash: bytes, consent_version: str, batch: BatchRows) -> Receipt:
    """The rows and the batch's number are committed together, so a batch that is sent again adds nothing."""
    async with connection.transaction():
        device = await devices.lock(connection, key_hash)
        if device.consent_version != consent_version:
            raise OutdatedConsentError
        if batch.number <= device.highest_batch:
            return Receipt(device.highest_batch, 0, 0)
        await _copy_measurements(connection, device.device_id, batch)
        await _insert(connection, "sessions", SessionRow._fields, device.device_id, batch.sessions)
        await _insert(connection, "coverage", CoverageRow._fields, device.device_id, batch.coverage)
        await _insert(
            connection,
            "batches",
            ("number", "agent_version", "stored_records", "rejected_records", "dropped_records"),
            device.device_id,
            [(batch.number, batch.agent_version, batch.record_count, batch.rejected_records, batch.dropped_records)],
        )
        await connection.execute(
            "UPDATE enrolments SET highest_batch = %s WHERE device_id = %s", [batch.number, device.device_id]
        )
        return Receipt(batch.number, batch.record_count, batch.rejected_records)


async def _copy_measurements(connection: Connection, device_id: int, batch: BatchRows) -> None:
    names = ["device_id", *batch.measurements]
    statement = f"COPY measurements ({', '.join(names)}) FROM STDIN (FORMAT binary)"
    async with connection.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types([_WIRE_TYPES.get(name, "text") for name in names])
        for row in zip(repeat(device_id), *batch.measurements.values()):
            await copy.write_row(row)


async def _insert(
    connection: Connection, table: str, names: Sequence[str], device_id: int, rows: Sequence[tuple[object, ...]]
) -> None:
    """Skips a row that is there already, as a session is when it spans batches."""
    if not rows:
        return
    async with connection.cursor() as cursor:
        await cursor.executemany(
            f"INSERT INTO {table} (device_id, {', '.join(names)}) VALUES (%s{', %s' * len(names)}) "
            "ON CONFLICT DO NOTHING",
            [(device_id, *row) for row in rows],
        )
