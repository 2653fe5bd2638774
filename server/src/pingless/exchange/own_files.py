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
from pingless.ingest.privacy import withhold
from pingless.record import labels
from pingless.v1.batch_pb2 import App, Batch
from pingless.v1.record_pb2 import FLAG_NO_ROUTE, OWNER_KIND_APP

# The filter's name for each column that it may blank.
_WITHHELD = {"domain": "domain", "domain_source": "domain_source", "alpn": "alpn", "ip": "address", "port": "port"}


class PrivacyFilter:
    """Passes a file's rows through the privacy filter that uploads go through."""

    def __init__(self) -> None:
        self._left_out = 0
        self._may_have_browsers = False

    def apply(self, given: Columns) -> Columns:
        count = len(given["time"])
        nothing = coded(pa.nulls(count, pa.string()))
        columns = dict.fromkeys((*_WITHHELD, "app", "owner_kind", "resolver_scope", "flags"), nothing) | given
        addresses = [packed if packed and any(packed) else b"" for packed in columns["ip"].dictionary.to_pylist()]
        owners = numbers_of(columns["owner_kind"], labels.OWNER_KIND)
        # The first release's files do not say which apps are browsers.
        is_presumed = (owners == 0) & is_known(columns["app"])
        records = {
            "kind": numbers_of(columns["kind"], labels.KIND),
            "outcome": numbers_of(columns["outcome"], labels.OUTCOME),
            "resolver_scope": numbers_of(columns["resolver_scope"], labels.RESOLVER_SCOPE),
            "flags": columns["flags"].dictionary_decode().cast(pa.int64()).fill_null(0).to_numpy(),
            "app": ((owners == OWNER_KIND_APP) | is_presumed).astype(np.int64),
            **{field: columns[name].indices.to_numpy().astype(np.int64) + 1 for name, field in _WITHHELD.items()},
        }
        names = [name or "" for name in columns["domain"].dictionary.to_pylist()]
        stays = withhold(records, Batch(strings=names, apps=[App(kind=OWNER_KIND_APP)]), addresses, ())
        stays |= records["flags"] & FLAG_NO_ROUTE != 0

        shown = given | {"resolver_scope": labels_of(records["resolver_scope"], labels.RESOLVER_SCOPE)}
        if "ip" in given:
            shown.setdefault("ip_version", coded(ip_versions(given["ip"])))
        for name in given.keys() & _WITHHELD:
            shown[name] = coded(pc.if_else(records[_WITHHELD[name]] != 0, given[name].dictionary_decode(), None))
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
