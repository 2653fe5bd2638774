"""A batch's rows without a server, as Python's values."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from pingless.ingest.batches import decode_batch, parse_batch
from pingless.record.rows import Coded


def values_of(name, column):
    if isinstance(column, Coded):
        entries = [None, *(None if entry in ("", b"") else entry for entry in column.entries)]
        return [entries[reference] for reference in column.references]
    return [value if value or name == "flags" else None for value in column.tolist()]


def listed(rows):
    lists = {name: values_of(name, column) for name, column in rows.measurements.items()}
    lists["time"] = [datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time) for time in lists["time"]]
    lists["ip"] = [packed and ip_address(packed) for packed in lists["ip"]]
    return replace(rows, measurements=lists)


def rows_of_upload(upload, now_s, **options):
    return listed(decode_batch(parse_batch(upload), upload, now_s, **options))
