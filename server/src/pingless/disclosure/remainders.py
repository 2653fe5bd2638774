"""Takes out of a month the attempts that one public table, less another, would leave to a few devices.

An app's row, less its rows on each ISP, leaves its users on the ISPs that are too small for a row. Hiding a further row
would still show that there is such a user, so their attempts enter no table at all.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pingless.disclosure.dictionary import DIMENSIONS, TABLES
from pingless.disclosure.rules import LEAST_DEVICES
from pingless.query import frames, selection
from pingless.query.excerpt import held
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.statistics.proxies import remember_proxied

_Mask = NDArray[np.bool_]
_Numbers = NDArray[np.int64]

_SERIES = ("source", "kind")
# A cell is one device's attempts that all fall in the same row of every table.
_CELL = (*_SERIES, *DIMENSIONS, "resolver", "device_id")
_COLUMNS = (*_CELL, "outcome", "flags", "rtt_ms", "wait_ms", "load", "load_direction", "domain", "ip", "resolver_scope")


@contextmanager
def without_remainders(study: Study, parts: Sequence[Filter]) -> Iterator[Study]:
    """A study of the attempts that `parts` select, less those. The parts must leave out connects to a proxy."""
    engine, keys = study.engine, ", ".join(selection.quoted(_CELL))
    attempts = " UNION ALL ".join(selection.rows(engine, _COLUMNS, part) for part in parts)
    every_cell = f"""
        SELECT {keys}, count({selection.sample_columns(None, "rtt")["sample_ms"]}) AS samples,
            row_number() OVER (ORDER BY {keys}) AS number
        FROM ({attempts}) AS attempts GROUP BY {keys}
    """
    with engine.holding(every_cell) as table:
        columns = frames.typed(_CELL) | {"samples": "int64", "number": "int64"}
        cells = frames.queried(engine, f"SELECT * FROM {table}", columns)
        numbers = ", ".join(map(str, [0, *cells["number"][~_kept(cells)]]))
        is_same = " AND ".join(f"attempts.{key} IS NOT DISTINCT FROM gone.{key}" for key in selection.quoted(_CELL))
        kept = f"""
            SELECT attempts.* FROM ({attempts}) AS attempts
            ANTI JOIN (SELECT * FROM {table} WHERE number IN ({numbers})) AS gone ON {is_same}
        """
        with held(study, kept, _COLUMNS) as rest:
            remember_proxied(rest.engine, Filter(), [])
            yield rest


def _kept(cells: pd.DataFrame) -> _Mask:
    """The cells to keep, so that any two tables differ by no device or by five, for each name that both have."""
    device, is_timed = frames.numbered(cells, ["device_id"]), cells["samples"].to_numpy() > 0
    tables = list(TABLES.values())
    rows = {table: frames.numbered(cells, [*_SERIES, *table.dimensions]) for table in tables}
    belongs = {table: ~cells["resolver"].isin(table.without_resolvers).to_numpy() for table in tables}
    blocks = {
        (one, other): frames.numbered(cells, [*_SERIES, *(name for name in one.dimensions if name in other.dimensions)])
        for one, other in combinations(tables, 2)
    }

    def has_enough(groups: _Numbers, among: _Mask) -> _Mask:
        """For each cell, whether five devices of its group are among the chosen cells."""
        own = np.unique(groups[among] * len(cells) + device[among]) // max(len(cells), 1)
        return np.asarray(np.bincount(own, minlength=len(cells))[groups] >= LEAST_DEVICES)

    kept = np.ones(len(cells), bool)
    # Taking cells out can cost a row its fifth device, which leaves a new remainder.
    while True:
        inside = {table: kept & belongs[table] for table in tables}
        shown = {table: inside[table] & has_enough(rows[table], inside[table] & is_timed) for table in tables}
        revealing = np.zeros(len(cells), bool)
        for (one, other), block in blocks.items():
            left = shown[one] != shown[other]
            # Failure rates rest on all attempts, and the other figures on those with a time.
            for among in (left, left & is_timed):
                revealing |= among & ~has_enough(block, among)
        if not revealing.any():
            return kept
        kept &= ~revealing
