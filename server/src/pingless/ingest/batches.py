"""Turns an uploaded batch into rows.

A batch whose parts do not fit together is refused whole. One that merely holds impossible values loses
those records and no more: a batch never changes, so refusing it would block its device for good.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from ipaddress import ip_address
from itertools import accumulate, compress
from typing import TypeVar

from pingless.ingest import labels, limits
from pingless.ingest.clocks import Correction, correction_for
from pingless.ingest.refusal import malformed, over_limit, parse
from pingless.storage.rows import BatchRows, CoverageRow, SessionRow
from pingless.v1.batch_pb2 import Batch, Columns
from pingless.v1.record_pb2 import FLAG_NO_ROUTE
from pingless.v1.session_pb2 import Session
from pingless.v1.study_pb2 import Upload

_T = TypeVar("_T")

_BIGINT_MAX = 2**63 - 1
_INTEGER_MAX = 2**31 - 1
_TABLE_OF_COLUMN = {
    "clock": "clocks",
    "session": "sessions",
    "app": "apps",
    "domain": "strings",
    "alpn": "strings",
    "address": "addresses",
}


def decode_batch(upload: Upload, now_s: int) -> BatchRows:
    """Raises `RefusalError` for a batch that is malformed or over a limit."""
    batch = parse(Batch, upload.batch)
    _check_sizes(batch)
    columns = _columns(batch)
    # A reference counts from 1, so each table gets a first entry that stands for none.
    corrections = [Correction(now_s), *(correction_for(clock, upload, now_s) for clock in batch.clocks)]
    sessions = [None, *map(_session, batch.sessions)]

    measurements = _measurements(batch, columns, corrections, sessions)
    impossible = _impossible_records(batch, columns, sessions)
    impossible.update(i for i, time in enumerate(measurements["time"]) if time is None)
    if impossible:
        possible = [i not in impossible for i in range(batch.record_count)]
        measurements = {name: list(compress(values, possible)) for name, values in measurements.items()}
    return BatchRows(
        number=batch.number,
        agent_version=_text(batch.agent_version),
        measurements=measurements,
        sessions=[session for session in sessions if session],
        coverage=_coverage(batch, corrections, sessions),
        rejected_records=len(impossible),
        dropped_records=batch.dropped_records,
    )


def _check_sizes(batch: Batch) -> None:
    if not 1 <= batch.number <= _BIGINT_MAX:
        raise malformed("the batch's number is not between 1 and 2^63 - 1")
    if batch.record_count > limits.RECORDS:
        raise over_limit(f"the batch has more than {limits.RECORDS} records")
    for table in (*_TABLE_OF_COLUMN.values(), "coverage"):
        if len(getattr(batch, table)) > limits.TABLE_ENTRIES:
            raise over_limit(f"{table} has more than {limits.TABLE_ENTRIES} entries")


def _columns(batch: Batch) -> dict[str, list[int]]:
    """Every column at its full length, with references that lead somewhere."""
    columns = {}
    for name in Columns.DESCRIPTOR.fields_by_name:
        values = getattr(batch.columns, name)
        if len(values) not in (0, batch.record_count):
            raise malformed(f"the column {name} has {len(values)} entries for {batch.record_count} records")
        columns[name] = list(values) or [0] * batch.record_count
    for name, table in _TABLE_OF_COLUMN.items():
        if max(columns[name], default=0) > len(getattr(batch, table)):
            raise malformed(f"the column {name} refers past the end of {table}")
    return columns


def _measurements(
    batch: Batch, columns: dict[str, list[int]], corrections: list[Correction], sessions: list[SessionRow | None]
) -> dict[str, Sequence[object]]:
    def referred(column: str, table: Iterable[object]) -> list[object]:
        entries = [None, *table]
        return [entries[reference] for reference in columns[column]]

    def of_session(field: str) -> list[object]:
        return referred("session", (session and getattr(session, field) for session in sessions[1:]))

    def labelled(column: str, label_of: Mapping[int, object]) -> list[object]:
        return list(map(label_of.get, columns[column]))

    def number(column: str) -> list[int | None]:
        return [value or None for value in columns[column]]

    def milliseconds(column: str) -> list[float | None]:
        return [us / 1000 if us else None for us in columns[column]]

    strings = list(map(_text, batch.strings))
    times = zip(accumulate(columns["time_delta_s"]), columns["clock"], strict=True)
    waits = zip(columns["rtt_us"], columns["wait_beyond_rtt_us"], strict=True)
    return {
        "time": [corrections[clock].apply(time_s) for time_s, clock in times],
        "clock_checked": [corrections[clock].checked for clock in columns["clock"]],
        **{field: of_session(field) for field in ("session_id", "network", "radio", "isp", "country")},
        "kind": labelled("kind", labels.KIND),
        "outcome": labelled("outcome", labels.OUTCOME),
        # Bits from a newer agent are kept. The top one is negative in a protobuf enum, so no flag has it.
        "flags": [flags & _INTEGER_MAX for flags in columns["flags"]],
        "app": referred("app", (_text(app.name) for app in batch.apps)),
        "app_version": referred("app", (_text(app.version) for app in batch.apps)),
        "owner_kind": referred("app", (labels.OWNER_KIND.get(app.kind) for app in batch.apps)),
        "domain": referred("domain", strings),
        "domain_source": labelled("domain_source", labels.DOMAIN_SOURCE),
        "ip": referred("address", (ip_address(packed) if _is_address(packed) else None for packed in batch.addresses)),
        "port": number("port"),
        "ip_version": number("ip_version"),
        "rtt_ms": milliseconds("rtt_us"),
        "timing": labelled("timing", labels.TIMING),
        "wait_ms": [(rtt_us + beyond_us) / 1000 if beyond_us else None for rtt_us, beyond_us in waits],
        "dns_type": number("dns_type"),
        "resolver_scope": labelled("resolver_scope", labels.RESOLVER_SCOPE),
        "tls_version": labelled("tls_version", labels.TLS_VERSION),
        "tls_resumed": labelled("resumption", labels.RESUMED),
        "alpn": referred("alpn", strings),
        "tls_first_byte_ms": milliseconds("tls_first_byte_us"),
        "tls_handshake_ms": milliseconds("tls_handshake_us"),
        "quic_version": number("quic_version"),
    }


def _impossible_records(batch: Batch, columns: dict[str, list[int]], sessions: list[SessionRow | None]) -> set[int]:
    """The positions of the records that hold a value which no working agent sends."""

    def refers_to(table: Iterable[_T], is_possible: Callable[[_T], object]) -> Callable[[int], bool]:
        return {reference for reference, entry in enumerate(table, 1) if not is_possible(entry)}.__contains__

    bad_string = refers_to(batch.strings, _is_text)
    is_impossible: dict[str, Callable[[int], object]] = {
        "kind": lambda kind: kind == 0,
        "outcome": lambda outcome: outcome == 0,
        "flags": lambda flags: flags & FLAG_NO_ROUTE,
        "port": lambda port: port > 0xFFFF,
        "dns_type": lambda dns_type: dns_type > 0xFFFF,
        "ip_version": lambda version: version not in (0, 4, 6),
        "domain": bad_string,
        "alpn": bad_string,
        "app": refers_to(batch.apps, lambda app: _is_text(app.name) and _is_text(app.version)),
        "address": refers_to(batch.addresses, _is_address),
        "session": refers_to(sessions[1:], bool),
    }
    impossible: set[int] = set()
    for name, test in is_impossible.items():
        if bad_values := set(filter(test, set(columns[name]))):
            impossible.update(i for i, value in enumerate(columns[name]) if value in bad_values)
    return impossible


def _session(session: Session) -> SessionRow | None:
    """An impossible fact about a network becomes unknown, since the times measured on it are still good."""
    if not 1 <= session.id <= _BIGINT_MAX:
        return None
    has_signal = session.HasField("signal_dbm") and -200 <= session.signal_dbm <= 0
    has_offset = session.HasField("utc_offset_min") and abs(session.utc_offset_min) <= 18 * 60
    return SessionRow(
        session_id=session.id,
        network=labels.NETWORK.get(session.network),
        radio=labels.RADIO.get(session.radio),
        carrier_code=session.carrier_code if re.fullmatch("[0-9]{5,6}", session.carrier_code) else None,
        signal_dbm=session.signal_dbm if has_signal else None,
        roaming=session.roaming if session.HasField("roaming") else None,
        metered=session.metered if session.HasField("metered") else None,
        utc_offset_min=session.utc_offset_min if has_offset else None,
        private_dns=labels.PRIVATE_DNS.get(session.private_dns),
        asn=session.isp.asn or None,
        isp=_text(session.isp.name),
        country=session.isp.country.upper() if re.fullmatch("[A-Za-z]{2}", session.isp.country) else None,
    )


def _coverage(batch: Batch, corrections: list[Correction], sessions: list[SessionRow | None]) -> list[CoverageRow]:
    rows = []
    for stretch in batch.coverage:
        if stretch.session >= len(sessions) or stretch.clock >= len(corrections):
            raise malformed("coverage refers past the end of sessions or clocks")
        correction, session = corrections[stretch.clock], sessions[stretch.session]
        start = correction.apply(stretch.start_s)
        if start and correction.apply(stretch.start_s + stretch.duration_s):
            rows.append(CoverageRow(session.session_id if session else None, start, stretch.duration_s))
    return rows


def _is_text(text: str) -> bool:
    return len(text) <= limits.TEXT_CHARACTERS and "\0" not in text


def _text(text: str) -> str | None:
    return text if text and _is_text(text) else None


def _is_address(packed: bytes) -> bool:
    return len(packed) in (4, 16)
