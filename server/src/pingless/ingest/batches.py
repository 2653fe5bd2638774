"""Turns an uploaded batch into rows.

A batch whose parts do not fit together is refused whole. One that merely holds impossible values loses
those records and no more: a batch never changes, so refusing it would block its device for good.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pingless.geoip import Lookup
from pingless.ingest import limits, networks
from pingless.ingest.arrays import Texts, labelled, texts
from pingless.ingest.clocks import Correction, corrections_for, true_times
from pingless.ingest.columns import TABLE_OF_COLUMN, Mask, Records, holds, number_of, read_records
from pingless.ingest.privacy import withhold
from pingless.ingest.refusal import malformed, over_limit, parse
from pingless.ingest.wire import has_more_fields
from pingless.record import labels
from pingless.record.buffers import binaries, numbers
from pingless.record.names import TEXT_CHARACTERS
from pingless.record.rows import BatchRows, CoverageRow, SessionRow
from pingless.v1.batch_pb2 import Batch
from pingless.v1.record_pb2 import FLAG_NO_ROUTE
from pingless.v1.session_pb2 import Session
from pingless.v1.study_pb2 import Upload

_BIGINT_MAX = 2**63 - 1
_INTEGER_MAX = 2**31 - 1
_DURATIONS = ("rtt_us", "wait_beyond_rtt_us", "tls_first_byte_us", "tls_handshake_us")
_ADDRESS_BYTES = (4, 16)
_CARRIER_CODE = re.compile("[0-9]{5,6}")
_COUNTRY = re.compile("[A-Za-z]{2}")


class _TextTables(NamedTuple):
    """None stands for a text that is impossible, or a kind that is unknown."""

    strings: list[str | None]
    app_names: list[str | None]
    app_versions: list[str | None]
    owner_kinds: list[str | None]


def decode_batch(
    batch: Batch,
    upload: Upload,
    now_s: int,
    *,
    lookup: Lookup | None = None,
    domains: Collection[str] = (),
    joined_s: int = 0,
) -> BatchRows:
    """Raises `RefusalError` for a batch that is malformed or over a limit. `domains` is the study's list, if any."""
    records = read_records(batch)
    device_s = records["time_delta_s"].cumsum()
    corrections = corrections_for(batch, upload, device_s, records["clock"], now_s, joined_s)
    sessions = [session and networks.named(session) for session in map(_session, batch.sessions)]
    # An address of zeros stands for one that was withheld.
    addresses = [packed if len(packed) in _ADDRESS_BYTES and any(packed) else b"" for packed in batch.addresses]

    records["time_s"], has_time = true_times(device_s, records["clock"], corrections)
    records["clock_checked"] = number_of(records["clock"], (clock.checked for clock in corrections[1:]))
    records["session_id"] = number_of(records["session"], (row.session_id if row else None for row in sessions))
    tables = _text_tables(batch)
    rejected = ~has_time | _impossible(records, batch, tables, sessions)
    rejected |= withhold(records, batch, addresses, domains)
    rejected |= _too_wordy(records, tables, sessions)
    if rejected.any():
        kept = np.flatnonzero(~rejected)
        records = {name: values[kept] for name, values in records.items()}
    return BatchRows(
        number=batch.number,
        agent_version=_text(batch.agent_version),
        measurements=_measurements(records, tables, sessions, addresses, lookup),
        sessions=[session for session in sessions if session],
        coverage=_coverage(batch, corrections, [None, *sessions]),
        rejected_records=int(rejected.sum()),
        dropped_records=batch.dropped_records,
    )


def parse_batch(upload: Upload) -> Batch:
    # An empty entry takes two bytes here, and eighty once it is parsed.
    encoded, most = upload.batch, (len(TABLE_OF_COLUMN) + 1) * limits.TABLE_ENTRIES
    if has_more_fields(encoded, most):
        raise over_limit(f"the batch's tables have more than {most} entries in all")
    batch = parse(Batch, encoded)
    if not 1 <= batch.number <= _BIGINT_MAX:
        raise malformed("the batch's number is not between 1 and 2^63 - 1")
    if batch.record_count > limits.RECORDS:
        raise over_limit(f"the batch has more than {limits.RECORDS} records")
    for table in (*TABLE_OF_COLUMN.values(), "coverage"):
        if len(getattr(batch, table)) > limits.TABLE_ENTRIES:
            raise over_limit(f"{table} has more than {limits.TABLE_ENTRIES} entries")
    return batch


def _text_tables(batch: Batch) -> _TextTables:
    return _TextTables(
        _checked(batch.strings),
        _checked([app.name for app in batch.apps]),
        _checked([app.version for app in batch.apps]),
        [labels.OWNER_KIND.get(app.kind) for app in batch.apps],
    )


def _checked(table: Iterable[str]) -> list[str | None]:
    most = TEXT_CHARACTERS
    return [text if len(text) <= most and "\0" not in text else None for text in table]


def _impossible(records: Records, batch: Batch, tables: _TextTables, sessions: Sequence[SessionRow | None]) -> Mask:
    """The records that hold a value which no working agent sends."""
    bad_strings = [text is None for text in tables.strings]
    version = records["ip_version"]
    faults = [
        records["kind"] == 0,
        records["outcome"] == 0,
        records["flags"] & FLAG_NO_ROUTE != 0,
        records["port"] > 0xFFFF,
        records["dns_type"] > 0xFFFF,
        (version != 0) & (version != 4) & (version != 6),
        # Agents count in signed integers, so this is how a negative duration arrives.
        *(records[name] > _INTEGER_MAX for name in _DURATIONS),
        holds(records["domain"], bad_strings),
        holds(records["alpn"], bad_strings),
        holds(records["app"], [None in app for app in zip(tables.app_names, tables.app_versions, strict=True)]),
        holds(records["address"], [len(packed) not in _ADDRESS_BYTES for packed in batch.addresses]),
        holds(records["session"], (session is None for session in sessions)),
    ]
    impossible: Mask = np.logical_or.reduce(faults)
    return impossible


def _too_wordy(records: Records, tables: _TextTables, sessions: Sequence[SessionRow | None]) -> Mask | bool:
    """A table holds a text once, but each row that refers to it stores a copy."""
    isps = [row.isp if row else None for row in sessions]
    columns = [("domain", tables.strings), ("alpn", tables.strings), ("session", isps)]
    columns += [("app", tables.app_names), ("app", tables.app_versions)]
    # A character takes at most four bytes, and ordinary names are far too short to matter.
    if 4 * sum(max(map(len, filter(None, table)), default=0) for _, table in columns) <= limits.RECORD_TEXT_BYTES:
        return False
    sizes = [number_of(records[name], (len((text or "").encode()) for text in table)) for name, table in columns]
    too_wordy: Mask = np.sum(sizes, axis=0) > limits.RECORD_TEXT_BYTES
    return too_wordy


def _texts(records: Records, tables: _TextTables, sessions: Sequence[SessionRow | None]) -> dict[str, Texts]:
    return {
        "kind": labelled(records["kind"], labels.KIND),
        "outcome": labelled(records["outcome"], labels.OUTCOME),
        "app": (records["app"], tables.app_names),
        "app_version": (records["app"], tables.app_versions),
        "owner_kind": (records["app"], tables.owner_kinds),
        "domain": (records["domain"], tables.strings),
        "domain_source": labelled(records["domain_source"], labels.DOMAIN_SOURCE),
        "timing": labelled(records["timing"], labels.TIMING),
        "resolver_scope": labelled(records["resolver_scope"], labels.RESOLVER_SCOPE),
        "tls_version": labelled(records["tls_version"], labels.TLS_VERSION),
        "alpn": (records["alpn"], tables.strings),
        **{
            field: (records["session"], [getattr(row, field, None) for row in sessions])
            for field in ("network", "radio", "isp", "country")
        },
    }


def _numbers(records: Records) -> dict[str, pa.Array]:
    always = np.ones(len(records["kind"]), np.bool_)
    beyond_us = records["wait_beyond_rtt_us"]
    resumed_is = {answer: records["resumption"] == value for value, answer in labels.RESUMED.items()}
    return {
        "time": numbers((records["time_s"] * 1_000_000).view("datetime64[us]"), always),
        "clock_checked": numbers(records["clock_checked"] != 0, always),
        "session_id": numbers(records["session_id"]),
        # Bits from a newer agent are kept. The top one is negative in a protobuf enum, so no flag has it.
        "flags": numbers((records["flags"] & _INTEGER_MAX).astype(np.int32), always),
        "port": numbers(records["port"].astype(np.int32)),
        "ip_version": numbers(records["ip_version"].astype(np.int16)),
        "rtt_ms": numbers(records["rtt_us"] / 1000),
        "wait_ms": numbers((records["rtt_us"] + beyond_us) / 1000, beyond_us != 0),
        "dns_type": numbers(records["dns_type"].astype(np.int32)),
        "tls_resumed": numbers(resumed_is[True], resumed_is[True] | resumed_is[False]),
        "tls_first_byte_ms": numbers(records["tls_first_byte_us"] / 1000),
        "tls_handshake_ms": numbers(records["tls_handshake_us"] / 1000),
        "quic_version": numbers(records["quic_version"]),
    }


def _measurements(
    records: Records,
    tables: _TextTables,
    sessions: Sequence[SessionRow | None],
    addresses: Sequence[bytes],
    lookup: Lookup | None,
) -> dict[str, pa.Array]:
    own_asn = number_of(records["session"], (row.asn if row else None for row in sessions))
    hosting = networks.hosting(records, addresses, own_asn, lookup)
    resolver = labelled(networks.resolvers(records, sessions, own_asn, hosting.asn), networks.RESOLVER)
    ips = binaries([b"", *addresses])
    return {
        **_numbers(records),
        **texts(_texts(records, tables, sessions) | {"hosting": (hosting.name, hosting.names), "resolver": resolver}),
        "ip": pa.DictionaryArray.from_arrays(numbers(records["address"]), ips),
        "hosting_asn": numbers(hosting.asn),
    }


def _session(session: Session) -> SessionRow | None:
    """An impossible fact about a network becomes unknown, since the times measured on it are still good."""
    isp = session.isp
    if not 1 <= session.id <= _BIGINT_MAX:
        return None
    has_signal = session.HasField("signal_dbm") and -200 <= session.signal_dbm <= 0
    has_offset = session.HasField("utc_offset_min") and abs(session.utc_offset_min) <= 18 * 60
    return SessionRow(
        session_id=session.id,
        network=labels.NETWORK.get(session.network),
        radio=labels.RADIO.get(session.radio),
        carrier_code=session.carrier_code if _CARRIER_CODE.fullmatch(session.carrier_code) else None,
        signal_dbm=session.signal_dbm if has_signal else None,
        roaming=session.roaming if session.HasField("roaming") else None,
        metered=session.metered if session.HasField("metered") else None,
        utc_offset_min=session.utc_offset_min if has_offset else None,
        private_dns=labels.PRIVATE_DNS.get(session.private_dns),
        asn=isp.asn or None,
        isp=_text(isp.name),
        country=isp.country.upper() if _COUNTRY.fullmatch(isp.country) else None,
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


def _text(text: str) -> str | None:
    return _checked([text])[0] or None
