"""A batch's rows without a server."""

from dataclasses import replace
from datetime import UTC
from ipaddress import ip_address

from pingless.ingest.batches import decode_arrays, parse_batch
from pingless.storage import uploads


def decode_batch(upload, now_s, **options):
    """With the measurements as lists of Python's values."""
    rows = decode_arrays(parse_batch(upload), upload, now_s, **options)
    lists = {name: column.to_pylist() for name, column in rows.measurements.items()}
    lists["time"] = [time.replace(tzinfo=UTC) for time in lists["time"]]
    lists["ip"] = [packed and ip_address(packed) for packed in lists["ip"]]
    return replace(rows, measurements=lists)


async def store_rows(connection, key_hash, consent_version, rows):
    async with connection.transaction():
        device = await uploads.lock_member(connection, key_hash, consent_version)
        return (await uploads.write(connection, device.device_id, rows)).receipt
