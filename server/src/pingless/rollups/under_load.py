"""Computes the rows of `rollup_medians` for loaded delay and for goodput.

Both are more than a median of rows, so the library's own queries work them out, with each scope standing for a device.
They are given only the few rows that can matter. dashboards/load.sql reads what they yield.
"""

from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa

from pingless.record.columns import TRANSFER
from pingless.rollups.attempts import Attempts, Integers, numbered
from pingless.rollups.medians import by_part
from pingless.rollups.scopes import Scopes
from pingless.statistics import goodput, load

_DELAYS = ("idle", "loaded", "added")
_GOODPUT = {"goodput": (), "goodput_by_isp": ("isp",)}
_PAIR = ("isp", "network", "radio", "kind", "domain", "hosting", "ip")


def under_load(attempts: Attempts, scopes: Scopes) -> Iterator[pa.RecordBatch]:
    """Yields a batch for each breakdown that has any rows. Its keys are the ISP, the direction and the figure."""
    transfers = np.flatnonzero(attempts.is_among("kind", [TRANSFER]))
    if not (len(transfers) or attempts.is_among("load", ["heavy"]).any()):
        return
    scope, rows = _paired(attempts, scopes)
    handshakes = _table(attempts, scope, rows)
    # Where a proxy answers the SYN, only QUIC says anything about the ISP.
    quic = handshakes.filter(attempts.is_among("kind", ["quic"])[rows])
    delays = {"load": (handshakes, ()), "load_by_isp": (handshakes, ("isp",)), "quic_load_by_isp": (quic, ("isp",))}
    scope, places = scopes.members(transfers)
    sent = _table(attempts, scope, transfers[places])
    with duckdb.connect(config={"threads": 1}) as engine:

        def found(query: str, given: pa.Table) -> pa.Table:
            return engine.register("given", given).sql(f"{query} ORDER BY device_id").to_arrow_table()

        for name, (given, by) in delays.items():
            own = found(load.paired("TABLE given", by), given)
            yield from _stored(name, attempts, scopes, own, "samples", {each: f"{each}_ms" for each in _DELAYS})
        for name, by in _GOODPUT.items():
            own = found(goodput.stepped("TABLE given", by), sent)
            yield from _stored(name, attempts, scopes, own, "transfers", {"goodput": "median_kbps"})


def _paired(attempts: Attempts, scopes: Scopes) -> tuple[Integers, Integers]:
    """Each scope's handshakes to the destinations that it reached both idle and loaded: the scopes, and the rows."""
    rows = np.flatnonzero(attempts.is_among("kind", load.HANDSHAKES) & attempts.is_among("load", ["idle", "heavy"]))
    scope, places = scopes.members(rows)
    pair = numbered(scope, numbered(*(attempts.codes[name][rows] for name in _PAIR))[places])
    rows = rows[places]
    is_heavy = attempts.is_among("load", ["heavy"])[rows]
    loaded, every = np.bincount(pair, is_heavy), np.bincount(pair)
    has_both = ((loaded > 0) & (loaded < every))[pair]
    return scope[has_both], rows[has_both]


def _table(attempts: Attempts, scope: Integers, rows: Integers) -> pa.Table:
    """The columns that the library's queries read. Names go by their numbers, which are quicker to group."""
    numbers = {name: pa.array(each[rows], from_pandas=True) for name, each in attempts.numbers.items()}
    codes = {name: attempts.codes[name][rows] for name in (*_PAIR, "load_direction")}
    return pa.table(
        {name: pa.array(each, mask=each == len(attempts.values[name]) - 1) for name, each in codes.items()}
        | {
            "device_id": scope.astype(np.int32),
            "load": attempts.text("load", rows),
            "flags": numbers["flags"].cast(pa.int32()),
            "sample_ms": numbers["loaded_ms"],
            "goodput_kbps": numbers["goodput_kbps"],
            "round_trip_ms": pa.nulls(len(rows), pa.float64()),
        }
    )


def _stored(
    name: str, attempts: Attempts, scopes: Scopes, found: pa.Table, count: str, figures: dict[str, str]
) -> Iterator[pa.RecordBatch]:
    """Makes a group of each of a row's figures. `figures` has the name of each, and its column."""
    if not len(found):
        return
    (each_row,) = found.take(np.repeat(np.arange(len(found)), len(figures))).combine_chunks().to_batches()
    values = np.column_stack([found[column].to_numpy() for column in figures.values()])
    keys = {"keys1": "isp", "keys2": "load_direction"}
    groups = {
        place: attempts.values[key].take(each_row[key]) for place, key in keys.items() if key in found.column_names
    }
    groups |= {
        "keys3": pa.array(list(figures) * len(found)),
        "attempts": each_row[count],
        "medians_ms": pa.array(values.ravel(), pa.float64()),
        "failure_rates": pa.nulls(len(each_row), pa.float64()),
    }
    yield by_part(name, scopes, each_row["device_id"].to_numpy(), groups)
