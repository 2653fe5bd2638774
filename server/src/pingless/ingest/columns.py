"""A batch's records as numpy arrays, so that Python code runs once for each table entry and never for each record."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pingless.ingest.refusal import malformed
from pingless.record.fields import held_by
from pingless.v1.batch_pb2 import Batch, Columns

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]
# By the names in the message `Columns`.
Records = dict[str, Numbers]

# The fields that travel as columns of their own.
COLUMN_FIELDS = held_by("record")
TEXT_COLUMNS = [field.wire for field in COLUMN_FIELDS if field.type == "text"]
# The columns whose entries are references, and the tables of the batch that they refer to.
TABLE_OF_COLUMN = {"clock": "clocks", "session": "sessions", "app": "apps", "address": "addresses"}
TABLE_OF_COLUMN |= dict.fromkeys(TEXT_COLUMNS, "strings")


def read_records(batch: Batch) -> Records:
    """Reads every column at its full length. Refuses a batch in which one has another length, or a bad reference."""
    count, records = batch.record_count, {}
    for name in Columns.DESCRIPTOR.fields_by_name:
        values = getattr(batch.columns, name)
        if len(values) not in (0, count):
            raise malformed(f"the column {name} has {len(values)} entries for {count} records")
        records[name] = np.array(values, np.int64) if values else np.zeros(count, np.int64)
    for name, table in TABLE_OF_COLUMN.items():
        if records[name].max(initial=0) > len(getattr(batch, table)):
            raise malformed(f"the column {name} refers past the end of {table}")
    return records


def holds(references: Numbers, of_entries: Iterable[Any]) -> Mask:
    """For each record, whether something is true of the entry it refers to. It is false without one."""
    return np.array([False, *of_entries], np.bool_)[references]


def referred_to(references: Numbers) -> list[int]:
    """Each of the references once, in order. It may include 0."""
    found: list[int] = np.bincount(references).nonzero()[0].tolist()
    return found


def number_of(references: Numbers, of_entries: Iterable[int | None]) -> Numbers:
    """For each record, a number of the entry it refers to, or 0."""
    return np.array([0, *(number or 0 for number in of_entries)], np.int64)[references]
