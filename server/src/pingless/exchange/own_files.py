"""Applies the privacy filter to a file of Pingless's own app or agent, and names its device."""

import shlex
from collections.abc import Iterable
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc

from pingless.exchange import catalogue
from pingless.exchange.cells import Columns, coded, is_known, plain
from pingless.exchange.derived import ip_versions, labels_of, numbers_of
from pingless.exchange.fingerprints import hash_attempts, hash_own_attempts
from pingless.exchange.stored_rows import days_of
from pingless.ingest.privacy import judge
from pingless.record.fields import FIELDS
from pingless.record.labels import LABELS
from pingless.v1.batch_pb2 import App, Batch
from pingless.v1.record_pb2 import OWNER_KIND_APP


class PrivacyFilter:
    """Passes a file's rows through the privacy filter that uploads go through."""

    def __init__(self) -> None:
        self._left_out = 0
        self._may_have_browsers = False

    def apply(self, given: Columns) -> Columns:
        count = len(given["time"])
        nothing = coded(pa.nulls(count, pa.string()))
        optional = ("domain", "ip", "port", "app", "owner_kind", "resolver_scope", "flags")
        columns = dict.fromkeys(optional, nothing) | given
        addresses = [packed if packed and any(packed) else b"" for packed in columns["ip"].dictionary.to_pylist()]
        owners = numbers_of(columns["owner_kind"], LABELS["owner_kind"])
        # The first release's files do not say which apps are browsers.
        is_presumed = (owners == 0) & is_known(columns["app"])
        records = {
            **{name: numbers_of(columns[name], LABELS[name]) for name in ("kind", "outcome", "resolver_scope")},
            **{name: plain(columns[name]).cast(pa.int64()).fill_null(0).to_numpy() for name in ("flags", "port")},
            "app": ((owners == OWNER_KIND_APP) | is_presumed).astype(np.int64),
            **{FIELDS[name].wire: columns[name].indices.to_numpy().astype(np.int64) + 1 for name in ("domain", "ip")},
        }
        names = [name or "" for name in columns["domain"].dictionary.to_pylist()]
        stays, shows = judge(records, Batch(strings=names, apps=[App(kind=OWNER_KIND_APP)]), addresses, ())

        shown = given | {"resolver_scope": labels_of(records["resolver_scope"], LABELS["resolver_scope"])}
        if "ip" in given:
            shown.setdefault("ip_version", coded(ip_versions(given["ip"])))
        for name, cells in given.items():
            if (is_shown := shows.get(FIELDS[name].privacy)) is not None:
                kept = pc.if_else(is_shown, plain(cells), None)
                shown[name] = coded(kept) if pa.types.is_dictionary(cells.type) else kept
        self._left_out += int(stays.sum())
        self._may_have_browsers |= bool((is_presumed & ~stays).any())
        return {name: cells.filter(~stays) for name, cells in shown.items()}

    def notes(self) -> list[str]:
        notes = []
        if self._left_out:
            notes.append(f"left out {self._left_out:,} that no device uploads: on its LAN, or without a route.")
        if self._may_have_browsers:
            notes.append(
                "the file does not say which apps are browsers, so their sites are stored too. "
                "Import it again with --set owner_kind=browser to withhold every app's."
            )
        return notes


def name_device(connection: psycopg.Connection[Any], prefix: str, batches: Iterable[Columns]) -> str | None:
    """Names a file's device: an imported one with which it shares a timed attempt, or else a new hashed name."""
    total, days, timed = 0, set(), [np.empty(0, np.uint64)]
    for columns in batches:
        total += hash_attempts(columns).attempts_total
        days.update(np.unique(days_of(columns["time"])).tolist())
        timed.append(hash_own_attempts(columns)[is_known(columns["rtt_ms"])])
    if not days:
        return None
    name, *others = catalogue.devices_with(connection, days, np.concatenate(timed)) or [
        f"{prefix}-{total % 2**48:012x}"
    ]
    if others:
        raise ValueError(
            f"it shares attempts with both {name} and {others[0]}, so those are one device. "
            f"First import the files of {others[0]} again, with --set device={shlex.quote(name)}"
        )
    return name


def is_unnamed(devices: pa.Array, placeholder: str) -> pa.Array:
    return pc.equal(pc.utf8_lower(plain(devices)), placeholder)


def named(devices: pa.DictionaryArray, placeholder: str, name: str) -> pa.DictionaryArray:
    names = devices.dictionary
    return pa.DictionaryArray.from_arrays(devices.indices, pc.if_else(is_unnamed(names, placeholder), name, names))
