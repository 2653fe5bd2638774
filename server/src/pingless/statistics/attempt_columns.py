"""Reads a study's attempts once, as columns of numbers."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pingless.query import selection
from pingless.query.counts import ANSWERED, CONDITIONS, INFERRED, SENT_AGAIN
from pingless.query.filter import Filter, fair_to_isps
from pingless.query.study import Study
from pingless.record.columns import CHOICES, arrow_schema
from pingless.record.labels import FLAGS
from pingless.statistics.proxy_rule import IS_EARLY
from pingless.statistics.thinning import Thinning, thinning

# Each attempt draws a lot from its second. This multiplier spreads any run of seconds evenly over the lots.
LOTS = 1 << 16
_SAMPLING = 2654435761

_TEXTS = ("isp", "country", "domain", "app", "app_version", "hosting", "address")
_COLUMNS = {
    **dict.fromkeys(_TEXTS, "string"),
    **{"device": "int32", "time": "timestamp", "offset_min": "int16", "ip_version": "int8"},
    **{"ms": "float", "tls_ms": "float", "labels": "int32", "marks": "int16"},
}
_LABELS, _LABEL_BITS = ("kind", "network", "radio", "load", "load_direction"), 4
_INPUTS = (
    *(*_TEXTS[:-1], *_LABELS, "device_id", "time", "utc_offset_min", "ip", "ip_version", "resolver", "resolver_scope"),
    *("outcome", "flags", "rtt_ms", "wait_ms", "tls_first_byte_ms", "tls_handshake_ms"),
)
# A handshake with an encrypted resolver crosses the same first hop as a query, and is no app's connection.
_TO_RESOLVER = f"(kind = 'dns' OR {selection.IS_RESOLVER_HANDSHAKE})"
_MARKS = {
    "to_resolver": _TO_RESOLVER,
    # An encrypted look-up hides its errors and losses, and a phone keeps only the handshakes that a resolver finished.
    "only_timed": f"{INFERRED} OR {selection.IS_RESOLVER_HANDSHAKE}",
    "failed": CONDITIONS["failures"],
    "answered": ANSWERED,
    "resent": SENT_AGAIN,
    "woke": f"flags & {FLAGS['radio_wake_up']} <> 0",
    "has_first_byte": "tls_first_byte_ms IS NOT NULL AND sample_ms IS NOT NULL AND kind = 'tcp'",
    "early": f"{IS_EARLY} AND kind = 'tcp'",
    "zoned": "utc_offset_min IS NOT NULL",
    # For older rows, which have no `resolver`, a private address on a cellular network counts as the ISP's own.
    "foreign": f"""{_TO_RESOLVER}
        AND NOT coalesce(resolver = 'isp', resolver_scope = 'private' AND network = 'cellular', false)""",
}


class Columns(NamedTuple):
    """A text is the place of its value among the sorted `names`, or -1 for unknown."""

    arrays: dict[str, NDArray[Any]]
    names: dict[str, list[str]]
    thinning: Thinning | None


def read(study: Study, where: Filter) -> Columns:
    thinned = thinning(study, where)
    # One thread takes the batches from the engine while another unpacks them.
    with ThreadPoolExecutor(1) as unpacker:
        futures = [unpacker.submit(_unpacked, pa.RecordBatch.from_pylist([], arrow_schema(_COLUMNS)))]
        for batch in study.engine.stream(_query(study, where, thinned), _COLUMNS):
            futures[-4:][0].result()
            futures.append(unpacker.submit(_unpacked, batch))
    batches = [each.result() for each in futures]

    arrays, names = {}, {name: list(CHOICES[name]) for name in _LABELS}
    for name in list(batches[0]):
        pieces = [batch.pop(name) for batch in batches]
        if name in _TEXTS:
            arrays[name], names[name] = _coded(pa.chunked_array(pieces))
        else:
            arrays[name] = np.concatenate(pieces)
    pa.default_memory_pool().release_unused()
    return Columns(arrays, names, thinned)


def blank(size: int) -> dict[str, NDArray[Any]]:
    """The names, labels, marks and times of attempts of which nothing is known."""
    return {
        **{name: np.full(size, -1, np.int8) for name in (*_TEXTS, *_LABELS, "ip_version")},
        **{name: np.zeros(size, bool) for name in _MARKS},
        **{name: np.full(size, np.nan, np.float32) for name in ("ms", "tls_ms")},
    }


def _unpacked(batch: pa.RecordBatch) -> dict[str, Any]:
    columns: dict[str, Any] = {name: batch[name].dictionary_encode() for name in _TEXTS}
    columns |= {name: batch[name].to_numpy(False).copy() for name in ("device", "ip_version", "ms", "tls_ms")}
    labels, marks = batch["labels"].to_numpy(), batch["marks"].to_numpy()
    for place, name in enumerate(_LABELS):
        columns[name] = (labels >> _LABEL_BITS * place & (1 << _LABEL_BITS) - 1).astype(np.int8) - 1
    columns |= {name: marks & 1 << bit > 0 for bit, name in enumerate(_MARKS)}

    seconds = batch["time"].cast(pa.int64()).to_numpy() // 1_000_000
    minutes = (seconds // 60).astype(np.int32)
    return columns | {
        "hour": minutes // 60,
        "local_hour": ((minutes + batch["offset_min"].to_numpy()) // 60 % 24).astype(np.int8),
        "lot": (seconds.astype(np.uint32) * np.uint32(_SAMPLING) >> 16).astype(np.uint16),
    }


def _coded(texts: "pa.ChunkedArray[Any]") -> tuple[NDArray[Any], list[str]]:
    chunks = texts.unify_dictionaries().chunks
    values = chunks[-1].dictionary.to_pylist()
    order = sorted(range(len(values)), key=values.__getitem__)
    # The extra, last entry is for the unknown.
    places = np.full(len(values) + 1, -1, np.int16 if len(values) < 1 << 15 else np.int32)
    places[order] = np.arange(len(values))
    return np.concatenate([places.take(each.indices.fill_null(-1).to_numpy()) for each in chunks]), sorted(values)


def _query(study: Study, where: Filter, thinned: Thinning | None) -> str:
    selected = f"WHERE coalesce(outcome, 'ok') <> 'aborted' AND ({CONDITIONS['interrupted']}) IS NOT TRUE"
    if thinned:
        selected = f"{thinned.join} {selected} AND {thinned.condition}"
    sample = {"sample_ms": selection.sample_columns(None, "rtt", loaded=True)["sample_ms"]}
    labels = (
        "CASE "
        + " ".join(
            f"WHEN \"{name}\" = '{label}' THEN {n << _LABEL_BITS * place}" for n, label in enumerate(CHOICES[name], 1)
        )
        + " ELSE 0 END"
        for place, name in enumerate(_LABELS)
    )
    template = Path(__file__).with_suffix(".sql").read_text("utf-8")
    return template.format(
        rows=selection.rows(study.engine, _INPUTS, fair_to_isps(where), sample, resolver_handshakes=True),
        labels=" + ".join(labels),
        marks=" + ".join(f"CASE WHEN {test} THEN {1 << bit} ELSE 0 END" for bit, test in enumerate(_MARKS.values())),
        interrupting=FLAGS["network_changed"] | FLAGS["slept"],
        selected=selected,
        to_resolver=_TO_RESOLVER,
    )
