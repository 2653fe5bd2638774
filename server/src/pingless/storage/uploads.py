"""Stores a batch exactly once, in four round trips."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psycopg
from psycopg.pq import TransactionStatus

from pingless.record.rows import BatchRows
from pingless.storage import copy_format, devices, direct, isp_names
from pingless.storage.pool import Connection

# After so many days, a device's count of distinct names starts again.
NAME_DAYS = 30

_MEMBER = direct.Statement(Path(__file__).with_name("member.sql"))
_RECORD_BATCH = direct.Statement(Path(__file__).with_name("record_batch.sql"))
_DAY_S = 86_400
# By default the app keeps a record for 30 days, and then for 90 in its backlog.
_OLDEST_RECORD_S = 120 * _DAY_S


class OutdatedConsentError(Exception):
    pass


class Member(NamedTuple):
    # Whether it is a phone that is not attested yet.
    can_gain_grade: bool
    # Whether the server has seen its own address, and not only a proxy's.
    has_block: bool
    name_hashes: bytes
    device_id: int
    highest_batch: int
    enrolled_s: int
    # Earlier than that if the study was restored from a backup, which may have lost the device's first enrolment.
    enrolled_or_lost_s: int
    # 0 until a batch is stored.
    lowest_batch: int
    # When it last answered a challenge, or 0.
    graded_s: int

    def joined_s(self, number: int) -> int:
        """The earliest that it can have joined, given that it sends the batch `number`."""
        # A device whose first batch here is not its first has enrolled again, because the database lost it.
        was_lost = (self.lowest_batch or number) > 1
        return min(self.enrolled_or_lost_s, self.enrolled_s - was_lost * _OLDEST_RECORD_S)


@asynccontextmanager
async def locked_member(connection: Connection, key_hash: bytes, consent_version: str) -> AsyncIterator[Member]:
    """Opens a transaction under the device's lock, if its consent is current. The caller commits it."""
    query = await _MEMBER.prepare(connection)
    try:
        # The query is a statement of its own, so that it sees what the lock's last holder wrote.
        found = await direct.run(
            connection,
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL bytea_output = hex; {devices.lock_statement(key_hash)}; "
            f"EXECUTE {query} ({NAME_DAYS}, decode('{key_hash.hex()}', 'hex'))",
        )
        if not found.ntuples:
            raise await devices.absence(connection, key_hash)
        consent, can_gain, has_block, hashes, *rest = (found.get_value(0, at) or b"" for at in range(found.nfields))
        if consent.decode() != consent_version:
            raise OutdatedConsentError
        yield Member(can_gain == b"t", has_block == b"t", bytes.fromhex(hashes[2:].decode()), *map(int, rest))
    finally:
        if connection.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            # The pool replaces a connection that has broken.
            with suppress(psycopg.OperationalError):
                await direct.run(connection, "ROLLBACK")


async def commit_batch(connection: Connection, member: Member, batch: BatchRows) -> int:
    """Stores a new batch. Its rows and its number are committed together.

    Returns how many earlier records were updated because this batch gave their session its ISP.
    """
    named_late = await _record(connection, member, batch)
    renamed = 0
    if named_late:
        renamed = await isp_names.rename_records(connection, member.device_id, named_late, batch.current_sessions)
    if batch.record_count:
        device_ids = np.full(batch.record_count, member.device_id, np.int64)
        names, rows = copy_format.encode({"device_id": device_ids, **batch.measurements})
        columns = ", ".join(f'"{name}"' for name in names)
        await direct.copy_in(connection, f"COPY measurements ({columns}) FROM STDIN (FORMAT binary); COMMIT", rows)
    else:
        await direct.run(connection, "COMMIT")
    return renamed


async def rejected_before(connection: Connection, device_id: int, number: int) -> int:
    found = await connection.execute(
        "SELECT rejected_records FROM batches WHERE device_id = %s AND number = %s", [device_id, number]
    )
    row = await found.fetchone()
    return row[0] if row else 0


async def _record(connection: Connection, member: Member, batch: BatchRows) -> list[int]:
    """Stores all but the measurements. Returns the earlier sessions to which this batch has given an ISP."""
    device = {"device_id": member.device_id}
    days = [*(batch.days or ()), *(int(row.start.timestamp()) // _DAY_S for row in batch.coverage)]
    named_late = await _RECORD_BATCH.run(
        connection,
        {
            **device,
            "number": batch.number,
            "is_first": member.highest_batch == 0,
            "agent_version": batch.agent_version,
            "stored": batch.record_count,
            "rejected": batch.rejected_records,
            "dropped": batch.dropped_records,
            "first_day": min(days, default=None),
            "last_day": max(days, default=None),
            "sessions": json.dumps([device | row for row in batch.sessions]),
            "coverage": json.dumps([{**device, **row._asdict(), "start": str(row.start)} for row in batch.coverage]),
            "names": json.dumps(isp_names.names_in(batch)),
            "blocks": json.dumps([block._asdict() for block in batch.blocks]),
            "name_hashes": batch.name_hashes and batch.name_hashes.hex(),
            "name_days": NAME_DAYS,
            "most_isps": isp_names.MOST_ISPS_OF_DEVICE,
        },
    )
    return [int(named_late.get_value(row, 0) or 0) for row in range(named_late.ntuples)]
