"""A batch's rows without a server, as Python's values."""

from dataclasses import replace
from datetime import UTC
from ipaddress import ip_address

from pingless.ingest.batches import decode_batch, parse_batch


def rows_of_upload(upload, now_s, **options):
    rows = decode_batch(parse_batch(upload), upload, now_s, **options)
    lists = {name: column.to_pylist() for name, column in rows.measurements.items()}
    lists["time"] = [time.replace(tzinfo=UTC) for time in lists["time"]]
    lists["ip"] = [packed and ip_address(packed) for packed in lists["ip"]]
    return replace(rows, measurements=lists)
