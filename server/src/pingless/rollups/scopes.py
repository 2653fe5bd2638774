"""Finds which of a part's rows each choice of filters selects.

A cell is a device's rows that no filter can tell apart. A scope is a set of cells. Choices that select the same cells
share one, as `All` and `IN` do for a device that has never left India.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import product

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pingless.rollups.attempts import Attempts, Integers, numbered
from pingless.rollups.periods import ALL_TIME, periods_of
from pingless.rollups.schedule import Part

_FILTERS = ("country", "network", "radio")
_ALL = "All"


class Scopes:
    """The scopes of some parts, numbered from 0, part after part. A part without rows has none."""

    def __init__(self, attempts: Attempts, parts: Sequence[Part], today: date) -> None:
        days = attempts.values["day"].cast(pa.date32()).to_pylist()
        periods = [periods_of(day, day, today) if day else () for day in days]
        places = {each: place for place, each in enumerate(dict.fromkeys(periods))}
        stretch = np.array([places[each] for each in periods])[attempts.codes["day"]]
        device = attempts.numbers["device_id"]
        self._cell = numbered(device, stretch, *(attempts.codes[name] for name in _FILTERS))
        _, examples, sizes = np.unique(self._cell, return_index=True, return_counts=True)
        first_days = np.full(len(sizes), date.max.toordinal())
        ordinals = np.array([day.toordinal() if day else 0 for day in days])
        np.minimum.at(first_days, self._cell, ordinals[attempts.codes["day"]])

        parts = sorted(parts, key=lambda part: part.period == ALL_TIME)
        selected: dict[tuple[int, str], dict[tuple[str, ...], list[int]]] = {
            (part.device_id, part.period): defaultdict(list) for part in parts
        }
        owners, their_days = device[examples].tolist(), attempts.codes["day"][examples].tolist()
        filters = (attempts.text(name, examples).to_pylist() for name in _FILTERS)
        for cell, (whose, day, *values) in enumerate(zip(owners, their_days, *filters, strict=True)):
            choices = list(product(*([_ALL] if value in (None, _ALL) else [_ALL, value] for value in values)))
            for period in periods[day]:
                if (cells_of := selected.get((whose, period))) is not None:
                    for choice in choices:
                        cells_of[choice].append(cell)

        # The rows of `rollup_choices`, and the number of rows and the first day of each part that has any.
        self.choices: list[tuple[int | str, ...]] = []
        self.extents: dict[int, tuple[int, date]] = {}
        members: list[tuple[int, ...]] = []
        bounds = [0]
        for part, cells_of in zip(parts, selected.values(), strict=True):
            scopes: dict[tuple[int, ...], int] = {}
            for choice, cells in cells_of.items():
                scope = scopes.setdefault(tuple(cells), len(scopes) + 1)
                self.choices.append((part.id, part.device_id, scope, part.period, *choice))
            members += scopes
            bounds.append(len(members))
            if whole := cells_of.get((_ALL,) * len(_FILTERS)):
                self.extents[part.id] = int(sizes[whole].sum()), date.fromordinal(first_days[whole].min())

        self.part_ids = np.array([part.id for part in parts])
        # The n-th part has the scopes from bounds[n] to just before bounds[n + 1].
        self.bounds = np.array(bounds)
        # All time has the scopes from this one on.
        self.first_of_all_time = bounds[sum(part.period != ALL_TIME for part in parts)]
        flat = np.array([cell for cells in members for cell in cells], np.int32)
        starts = np.cumsum([0, *map(len, members)], dtype=np.int32)
        self._of_cell = csr_array((np.ones(len(flat), bool), flat, starts), (len(members), len(sizes))).T.tocsr()

    def members(self, rows: Integers) -> tuple[Integers, Integers]:
        """Lists each scope's share of these rows, in the order given. Returns the scopes, and the places in `rows`."""
        by_scope = self._of_cell[self._cell[rows]].tocsc()
        scopes = np.arange(self.bounds[-1], dtype=np.min_scalar_type(self.bounds[-1]))
        return np.repeat(scopes, np.diff(by_scope.indptr)), by_scope.indices.astype(np.intp)
