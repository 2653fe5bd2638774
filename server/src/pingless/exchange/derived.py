"""Derives the columns that a file lacks from those that it has."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pingless.exchange.cells import Columns, coded, plain
from pingless.exchange.columns import UNKNOWN_RESOLVER
from pingless.ingest import networks
from pingless.ingest.columns import Numbers
from pingless.record.labels import LABELS

_IPV4_BYTES = 4
# One session for each kind of network, so that a network's number refers to its session.
_SESSIONS = [{"network": network} for network in LABELS["network"].values()]

Hosting = Callable[[bytes], tuple[int | None, str | None]]


def of_addresses(given: Columns, hosting: Hosting | None) -> Columns:
    told = {"ip_version": ip_versions(given["ip"])}
    if hosting:
        found = [hosting(address) if address else (None, None) for address in given["ip"].dictionary.to_pylist()]
        told["hosting"] = pa.array([name for _, name in found], pa.string()).take(given["ip"].indices)
        told["hosting_asn"] = pa.array([asn for asn, _ in found], pa.int64()).take(given["ip"].indices)
        # The number of the network that was looked up does not belong beside a name that the file gives.
        if "hosting" in given:
            told["hosting_asn"] = pc.if_else(plain(given["hosting"]).is_null(), told["hosting_asn"], None)
    return {name: pc.coalesce(plain(given[name]), cells) if name in given else cells for name, cells in told.items()}


def ip_versions(addresses: pa.DictionaryArray) -> pa.Array:
    is_ipv4 = pc.equal(pc.binary_length(addresses.dictionary), _IPV4_BYTES)
    return pc.if_else(is_ipv4, 4, 6).take(addresses.indices)


def resolvers(given: Columns) -> pa.Array:
    """Whose resolver each record asked: as the file states it, or else derived from its scope as for an upload."""
    count = len(given["time"])
    stated = plain(given.get("resolver", pa.nulls(count, pa.string())))
    to_resolver = pc.equal(plain(given["kind"]), "dns")
    if "resolver_scope" in given:
        to_resolver = pc.or_(to_resolver, pc.is_valid(plain(given["resolver_scope"])))
        zeros = np.zeros(count, np.int64)
        records = {
            "resolver_scope": numbers_of(given["resolver_scope"], LABELS["resolver_scope"]),
            "session": numbers_of(given["network"], LABELS["network"]) if "network" in given else zeros,
        }
        own, theirs = (plain(given[n]).fill_null(0).to_numpy() if n in given else zeros for n in ("asn", "hosting_asn"))
        found = networks.resolvers(records | {"own_asn": own}, _SESSIONS, theirs)
        stated = pc.coalesce(stated, plain(labels_of(found, dict(enumerate(networks.RESOLVERS, 1)))))
    return pc.if_else(pc.and_(to_resolver, pc.not_equal(stated, UNKNOWN_RESOLVER)), stated, None)


def numbers_of(cells: pa.DictionaryArray, label_of: Mapping[int, str]) -> Numbers:
    """Converts labels to their protobuf enum numbers, with 0 for unknown."""
    number_of = {label: number for number, label in label_of.items()}
    numbers = np.array([number_of.get(label, 0) for label in cells.dictionary.to_pylist()], np.int64)
    return numbers[np.asarray(cells.indices, np.intp)]


def labels_of(numbers: Numbers, label_of: Mapping[int, str]) -> pa.DictionaryArray:
    return coded(pa.array([label_of.get(number) for number in range(max(label_of) + 1)]).take(numbers))
