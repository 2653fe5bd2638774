"""What a call takes on the database's disk, indexes included, and in the server's memory. Each is an upper estimate."""

from collections.abc import Iterable

from pingless.ingest.columns import number_of
from pingless.record.columns import MEASUREMENT_COLUMNS
from pingless.record.fields import FIELDS
from pingless.record.rows import BatchRows, Coded, EnrolmentRow

# With its device's row, and the tombstone that may follow it.
_ENROLMENT_BYTES = 1000
_BATCH_BYTES = 400
_SESSION_BYTES = 300
_COVERAGE_BYTES = 120
_HOSTING_BYTES = 200
_BLOCK_BYTES = 100
_RECORD_BYTES = 200
_USUAL_TEXT_BYTES = 200
_LENGTH_BYTES = 4
# A country's two letters are part of `_RECORD_BYTES`.
_TEXT_COLUMNS = [name for name in MEASUREMENT_COLUMNS if FIELDS[name].type == "text" and name != "country"]
# Long rows leave more of each page empty.
_WITH_GAPS = 1.4
# As Python's objects and as JSON.
_ENTRY_MEMORY_BYTES = 2000


def of_enrolment(enrolment: EnrolmentRow) -> int:
    return _ENROLMENT_BYTES + _of_texts(enrolment)


def of_batch(rows: BatchRows) -> int:
    """A batch holds a text once, but each row stores a copy."""
    texts = sum(_of_column(column) for name in _TEXT_COLUMNS if isinstance(column := rows.measurements[name], Coded))
    records = _RECORD_BYTES * rows.record_count + int(texts * _WITH_GAPS)
    # The name of an ISP or a hosting network is listed once more for each device.
    records += _HOSTING_BYTES * len(rows.hostings)
    # The hashes of the device's names are written anew, whole.
    records += _BLOCK_BYTES * len(rows.blocks) + len(rows.name_hashes or b"")
    sessions = _SESSION_BYTES * len(rows.sessions) + 2 * _of_texts(row["isp"] for row in rows.sessions)
    return _BATCH_BYTES + _of_texts([rows.agent_version]) + records + sessions + _COVERAGE_BYTES * len(rows.coverage)


def of_renaming(rows: BatchRows, records: int) -> int:
    """For earlier records that are written anew, with an ISP that these rows' sessions name."""
    longest = max((_of_texts([row["isp"]]) for row in rows.sessions), default=0) if records else 0
    return records * (_RECORD_BYTES + _USUAL_TEXT_BYTES + longest)


def memory_for_reading(message: bytes) -> int:
    """A number of one byte takes eight once it is parsed, and each envelope is a copy."""
    return 12 * len(message)


def memory_for_writing(rows: BatchRows, size: int) -> int:
    """The columns, their encoding for COPY, and libpq's copy of that."""
    return 3 * size + _ENTRY_MEMORY_BYTES * (len(rows.sessions) + len(rows.coverage))


def _of_column(column: Coded) -> int:
    sizes = number_of(column.references, [len(text.encode()) if text else 0 for text in column.entries])
    return int(sizes.sum()) + _LENGTH_BYTES * len(sizes)


def _of_texts(values: Iterable[object]) -> int:
    return int(sum(len(value.encode()) for value in values if isinstance(value, str)) * _WITH_GAPS)
