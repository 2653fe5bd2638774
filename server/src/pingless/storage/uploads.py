"""Stores a batch exactly once."""

import json
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from pingless.record.buffers import numbers
from pingless.record.rows import BatchRows
from pingless.storage import devices, isp_names
from pingless.storage.bulk import write_measurements_async
from pingless.storage.pool import Connection

_RECORD_BATCH = Path(__file__).with_name("record_batch.sql").read_text(encoding="utf-8")
_MEMBER_SINCE = Path(__file__).with_name("member_since.sql").read_text(encoding="utf-8")


class OutdatedConsentError(Exception):
    pass


async def lock_member(connection: Connection, key_hash: bytes, consent_version: str) -> devices.Enrolled:
    """Locks the device and checks that its consent is current: the first step in storing a batch."""
    device = await devices.lock(connection, key_hash)
    if device.consent_version != consent_version:
        raise OutdatedConsentError
    return device


async def member_since(connection: Connection, device_id: int, number: int) -> tuple[int, int]:
    """When the device enrolled, and the earliest that it can have joined, given that it sends the batch `number`."""
    found = await connection.execute(_MEMBER_SINCE, {"device_id": device_id, "number": number})
    ((enrolled_s, joined_s),) = await found.fetchall()
    return enrolled_s, joined_s


async def write(connection: Connection, device_id: int, batch: BatchRows) -> int:
    """Stores a new batch, under its device's lock. Its rows and its number are committed together.

    Returns how many earlier records were updated because this batch gave their session its ISP.
    """
    await isp_names.list_names(connection, device_id, batch)
    named_late = await _record(connection, device_id, batch)
    renamed = await isp_names.rename_records(connection, device_id, named_late) if named_late else 0
    if batch.record_count:
        device_ids = numbers(np.full(batch.record_count, device_id, np.int32))
        await write_measurements_async(connection, {"device_id": device_ids, **batch.measurements})
    return renamed


async def rejected_before(connection: Connection, device_id: int, number: int) -> int:
    found = await connection.execute(
        "SELECT rejected_records FROM batches WHERE device_id = %s AND number = %s", [device_id, number]
    )
    row = await found.fetchone()
    return row[0] if row else 0


async def _record(connection: Connection, device_id: int, batch: BatchRows) -> list[int]:
    """Stores all but the measurements. Returns the earlier sessions to which this batch has given an ISP."""
    named_late = await connection.execute(
        _RECORD_BATCH,
        {
            "device_id": device_id,
            "number": batch.number,
            "agent_version": batch.agent_version,
            "stored": batch.record_count,
            "rejected": batch.rejected_records,
            "dropped": batch.dropped_records,
            "span_s": _span_s(batch),
            "sessions": json.dumps([{"device_id": device_id, **row} for row in batch.sessions]),
            "coverage": json.dumps([{"device_id": device_id, **row._asdict()} for row in batch.coverage], default=str),
        },
    )
    return [session_id for (session_id,) in await named_late.fetchall()]


def _span_s(batch: BatchRows) -> list[int]:
    """The earliest and the latest time of the batch's records and coverage, if it has any."""
    times = [int(row.start.timestamp()) for row in batch.coverage]
    if batch.record_count:
        times += [each.value // 1_000_000 for each in pc.min_max(batch.measurements["time"]).values()]
    return [min(times), max(times)] if times else []
