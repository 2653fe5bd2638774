"""Turns an uploaded batch into rows.

A batch whose parts do not fit together is refused whole. One that merely holds impossible values loses
those records and no more: a batch never changes, so refusing it would block its device for good.
"""

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pingless.geoip import Lookup
from pingless.ingest import consent, isps, limits, networks
from pingless.ingest.clocks import Correction, corrections_for, true_times
from pingless.ingest.columns import (
    COLUMN_FIELDS,
    TABLE_OF_COLUMN,
    TEXT_COLUMNS,
    Mask,
    Numbers,
    Records,
    holds,
    number_of,
    read_records,
)
from pingless.ingest.privacy import judge
from pingless.ingest.proofs import Evidence
from pingless.ingest.refusal import malformed, over_limit, parse
from pingless.ingest.vocabulary import BOUNDS, Vocabulary
from pingless.ingest.wire import has_more_fields
from pingless.record.fields import FIELDS, Field, Privacy, held_by
from pingless.record.labels import LABELS
from pingless.record.names import is_storable
from pingless.record.rows import BatchRows, Coded, Column, CoverageRow, SessionRow
from pingless.v1.batch_pb2 import Batch
from pingless.v1.study_pb2 import Upload

_INTEGER_MAX = 2**31 - 1
_ADDRESS_BYTES = (4, 16)
_DAY_S = 86_400
# On the wire these are 1 and 2.
_BOOLEANS, _FALSE = (False, True), 1

_APP_FIELDS = held_by("app")
_APP_TEXTS = [field.name for field in _APP_FIELDS if field.type == "text"]
_SESSION_TEXTS = [
    name for name, f in FIELDS.items() if {*f.tables} >= {"sessions", "measurements"} and f.type in ("text", "enum")
]
_LABELLED: list[tuple[Field, Sequence[object]]] = [
    (field, [LABELS[field.name].get(number) for number in range(1, max(LABELS[field.name]) + 1)])
    for field in COLUMN_FIELDS
    if field.type == "enum"
]
_LABELLED += [(field, _BOOLEANS) for field in COLUMN_FIELDS if field.type == "boolean"]
_STRINGS = [field for field in COLUMN_FIELDS if field.type == "text"]
_NUMBERS = [field for field in COLUMN_FIELDS if field.type in ("duration", "int16", "int32", "int64")]
_WITHHOLDABLE = [field for field in COLUMN_FIELDS if field.privacy in (Privacy.DESTINATION, Privacy.ADDRESS)]
# A column's own type keeps it below 2^32.
_HIGHEST = {field.wire: field.range[1] for field in COLUMN_FIELDS if field.range and field.range[1] < 2**32 - 1}
# Agents count in signed integers, so a negative duration arrives as a huge one.
_HIGHEST |= {field.wire: _INTEGER_MAX for field in COLUMN_FIELDS if field.type == "duration"}


class _TextTables(NamedTuple):
    """None stands for a text that is impossible, or a label that is unknown."""

    strings: list[str | None]
    # By the field's name, an entry for each app.
    apps: dict[str, list[str | None]]


def decode_batch(
    batch: Batch,
    upload: Upload,
    now_s: int,
    *,
    lookup: Lookup | None = None,
    domains: Collection[str] = (),
    facts: Collection[str] = (),
    joined_s: int = 0,
    evidence: Evidence | None = None,
    vocabulary: Vocabulary | None = None,
) -> BatchRows:
    """Raises `RefusalError` for a batch that is malformed or over a limit. `domains` and `facts` are the study's."""
    records = read_records(batch)
    device_s = records["time_delta_s"].cumsum()
    corrections = corrections_for(batch, upload, device_s, records["clock"], now_s, joined_s)
    # An address of zeros stands for one that was withheld.
    addresses = [packed if len(packed) in _ADDRESS_BYTES and any(packed) else b"" for packed in batch.addresses]

    records["time_s"], has_time = true_times(device_s, records["clock"], corrections)
    records["clock_checked"] = number_of(records["clock"], (clock.checked for clock in corrections[1:]))
    believed = isps.believe(batch.sessions, records["session"], records["time_s"], evidence, now_s)
    sessions, records["session"] = believed.table, believed.references
    records["session_id"] = number_of(records["session"], (row["session_id"] if row else None for row in sessions))
    records["own_asn"] = number_of(records["session"], (row["asn"] if row else None for row in sessions))
    tables = _text_tables(batch)
    rejected = ~has_time | _impossible(records, batch, tables, sessions)
    rejected |= _withhold(records, batch, addresses, domains)
    rejected |= consent.limit_to(facts, records)
    rejected |= _too_wordy(records, tables, sessions)
    if rejected.any():
        kept = np.flatnonzero(~rejected)
        records = {name: values[kept] for name, values in records.items()}
    hosting, days = networks.hosting(records, addresses, lookup), records["time_s"] // _DAY_S
    measurements = _measurements(records, tables, sessions, addresses, hosting)
    for name in BOUNDS:
        if vocabulary and isinstance(column := measurements[name], Coded):
            measurements[name] = column._replace(entries=vocabulary.admitted(name, *column))
    return BatchRows(
        number=batch.number,
        agent_version=_checked([batch.agent_version])[0] or None,
        record_count=len(days),
        measurements=measurements,
        days=(int(days.min()), int(days.max())) if len(days) else None,
        hostings=hosting.rows(days),
        sessions=[session for session in sessions if session],
        current_sessions=believed.current,
        blocks=believed.blocks,
        name_hashes=vocabulary.grown if vocabulary else None,
        coverage=_coverage(batch, corrections, [None, *sessions[: len(batch.sessions)]]),
        rejected_records=batch.record_count - len(days),
        dropped_records=batch.dropped_records,
    )


def parse_batch(upload: Upload) -> Batch:
    # An empty entry takes two bytes here, and eighty once it is parsed.
    encoded, most = upload.batch, (len(TABLE_OF_COLUMN) + 1) * limits.TABLE_ENTRIES
    if has_more_fields(encoded, most):
        raise over_limit(f"the batch's tables have more than {most} entries in all")
    batch = parse(Batch, encoded)
    if not 1 <= batch.number <= limits.BIGINT_MAX:
        raise malformed("the batch's number is not between 1 and 2^63 - 1")
    if batch.record_count > limits.RECORDS:
        raise over_limit(f"the batch has more than {limits.RECORDS} records")
    for table in (*TABLE_OF_COLUMN.values(), "coverage"):
        if len(getattr(batch, table)) > limits.TABLE_ENTRIES:
            raise over_limit(f"{table} has more than {limits.TABLE_ENTRIES} entries")
    return batch


def _text_tables(batch: Batch) -> _TextTables:
    def of_apps(field: Field) -> list[str | None]:
        values = list(map(attrgetter(field.path), batch.apps))
        return list(map(LABELS[field.name].get, values)) if field.enum else _checked(values)

    return _TextTables(_checked(batch.strings), {field.name: of_apps(field) for field in _APP_FIELDS})


def _checked(table: Iterable[str]) -> list[str | None]:
    return [text if is_storable(text) else None for text in table]


def _impossible(records: Records, batch: Batch, tables: _TextTables, sessions: Sequence[SessionRow | None]) -> Mask:
    """The records that hold a value which no working agent sends."""
    bad_strings = [text is None for text in tables.strings]
    version = records["ip_version"]
    faults = [
        records["kind"] == 0,
        records["outcome"] == 0,
        (version != 0) & (version != 4) & (version != 6),
        *(records[name] > highest for name, highest in _HIGHEST.items()),
        *(holds(records[name], bad_strings) for name in TEXT_COLUMNS),
        holds(records["app"], [None in app for app in zip(*map(tables.apps.__getitem__, _APP_TEXTS), strict=True)]),
        holds(records["address"], [len(packed) not in _ADDRESS_BYTES for packed in batch.addresses]),
        holds(records["session"], (session is None for session in sessions)),
    ]
    impossible: Mask = np.logical_or.reduce(faults)
    return impossible


def _withhold(records: Records, batch: Batch, addresses: Sequence[bytes], domains: Collection[str]) -> Mask:
    """Blanks in `records` what a study may not see, and marks those that should have stayed on the device."""
    stays, shows = judge(records, batch, addresses, domains)
    for field in _WITHHOLDABLE:
        records[field.wire] *= shows[field.privacy]
    return stays


def _too_wordy(records: Records, tables: _TextTables, sessions: Sequence[SessionRow | None]) -> Mask | bool:
    """Marks the records whose texts are too long together. A batch holds a text once, but each row stores a copy."""
    columns = [(name, tables.strings) for name in TEXT_COLUMNS] + [("app", tables.apps[name]) for name in _APP_TEXTS]
    columns.append(("session", [row["isp"] if row else None for row in sessions]))
    # A character takes at most four bytes, and ordinary names are far too short to matter.
    if 4 * sum(max(map(len, filter(None, table)), default=0) for _, table in columns) <= limits.RECORD_TEXT_BYTES:
        return False
    sizes = [number_of(records[name], (len((text or "").encode()) for text in table)) for name, table in columns]
    too_wordy: Mask = np.sum(sizes, axis=0) > limits.RECORD_TEXT_BYTES
    return too_wordy


def _measurements(
    records: Records,
    tables: _TextTables,
    sessions: Sequence[SessionRow | None],
    addresses: Sequence[bytes],
    hosting: networks.Hosting,
) -> dict[str, Column]:
    def of_sessions(name: str) -> list[str | None]:
        return [row[name] if row else None for row in sessions]

    return {
        "time": records["time_s"] * 1_000_000,
        "clock_checked": Coded(records["clock_checked"] + _FALSE, _BOOLEANS),
        "session_id": records["session_id"],
        # Bits from a newer agent are kept. The top one is negative in a protobuf enum, so no flag has it.
        "flags": records["flags"] & _INTEGER_MAX,
        **{field.name: _number(field, records) for field in _NUMBERS},
        **{field.name: _labelled(records[field.wire], labels) for field, labels in _LABELLED},
        **{field.name: Coded(records[field.wire], tables.strings) for field in _STRINGS},
        **{name: Coded(records["app"], table) for name, table in tables.apps.items()},
        **{name: Coded(records["session"], of_sessions(name)) for name in _SESSION_TEXTS},
        "ip": Coded(records["address"], addresses),
        "hosting": Coded(hosting.name, hosting.names),
        "hosting_asn": hosting.asn,
        "resolver": Coded(networks.resolvers(records, sessions, hosting.asn), networks.RESOLVERS),
    }


def _number(field: Field, records: Records) -> Column:
    values = records[field.wire]
    if field.beyond:
        values = np.where(values, records[field.beyond] + values, 0)
    return values / 1000 if field.type == "duration" else values


def _labelled(values: Numbers, labels: Sequence[object]) -> Coded:
    """A number that has no label becomes unknown. Without its sign, a negative one is too high to have any."""
    return Coded(values * (values.view(np.uint64) <= len(labels)), labels)


def _coverage(batch: Batch, corrections: list[Correction], sessions: list[SessionRow | None]) -> list[CoverageRow]:
    rows = []
    for stretch in batch.coverage:
        if stretch.session >= len(sessions) or stretch.clock >= len(corrections):
            raise malformed("coverage refers past the end of sessions or clocks")
        correction, session = corrections[stretch.clock], sessions[stretch.session]
        start = correction.apply(stretch.start_s)
        if start and correction.apply(stretch.start_s + stretch.duration_s):
            rows.append(CoverageRow(session["session_id"] if session else None, start, stretch.duration_s))
    return rows
