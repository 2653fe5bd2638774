"""Computes the medians of many groups at once. NaN means a missing value, and is the median of no values."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# A group and a time are sorted as one 64-bit key: 32 bits of group, then 32 of microseconds plus this offset.
_ZERO = 1 << 31


class Groups(NamedTuple):
    # `of` is each row's group, and `row` is one representative row of each group.
    of: Ints
    row: Ints

    @property
    def size(self) -> int:
        return len(self.row)

    def total(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.of, values, self.size).astype(float)

    def medians(self, values: Floats) -> Floats:
        return self.ordered(values).medians()

    def ordered(self, values: Floats) -> "Ordered":
        present = ~np.isnan(values)
        counts = np.bincount(self.of[present], minlength=self.size)
        keys = _keys(self.of[present], values[present])
        keys.sort()
        return Ordered(_values(keys), np.cumsum(counts) - counts, counts)


class Ordered(NamedTuple):
    """Values sorted by group and then by size, with each group's start and count."""

    values: Floats
    starts: Ints
    counts: Ints

    def at(self, places: Ints) -> Floats:
        inside = (places >= 0) & (places < self.counts)
        found = np.full(len(places), np.nan)
        found[inside] = self.values[(self.starts + places)[inside]]
        return found

    def medians(self) -> Floats:
        return (self.at((self.counts - 1) // 2) + self.at(self.counts // 2)) / 2


def grouped(*keys: Ints) -> Groups:
    """Groups the rows that agree in every key. A key is a small integer, or -1 for unknown."""
    combined, span = np.zeros(len(keys[0]), np.int64), 1
    for key in keys:
        width = int(key.max(initial=0)) + 2
        if span * width >= 1 << 63:
            combined, span = pd.factorize(combined)[0].astype(np.int64), len(combined)
        combined, span = combined * width + key + 1, span * width
    of, distinct = pd.factorize(combined)
    row = np.empty(len(distinct), np.int32)
    row[of] = np.arange(len(of))
    return Groups(of.astype(np.int32), row)


def others_medians(groups: Groups, members: Groups, values: Floats) -> tuple[Floats, Ints]:
    """Leave-one-out medians: for each member of a group, the median and the count of the other members' values."""
    present = ~np.isnan(values)
    keys = _keys(groups.of[present], values[present])
    order = np.argsort(keys)
    member = members.of[present][order]
    counts = np.bincount(groups.of[present], minlength=groups.size)
    own = np.bincount(member, minlength=members.size)
    group = groups.of[members.row]
    starts, others = (np.cumsum(counts) - counts)[group], counts[group] - own

    # For each value, how many of other members' values come before it in its group.
    by_member = np.sort(member.astype(np.int64) << 32 | np.arange(len(member)))
    member, place = by_member >> 32, by_member & 0xFFFFFFFF
    before = place - starts[member] - (np.arange(len(member)) - (np.cumsum(own) - own)[member])
    ordered = Ordered(_values(keys[order]), starts, counts[group])

    def at(rank: Ints) -> Floats:
        """The others' value of this rank, found by skipping the member's own values that come before it."""
        return ordered.at(rank + np.bincount(member[before <= rank[member]], minlength=members.size))

    return np.where(others > 0, (at((others - 1) // 2) + at(others // 2)) / 2, np.nan), others


def only(values: Floats, wanted: Mask) -> Floats:
    return np.where(wanted, values, np.nan)


def _keys(groups: Ints, values: Floats) -> NDArray[np.int64]:
    microseconds = np.clip(np.rint(values * 1000), -_ZERO, _ZERO - 1).astype(np.int64)
    return np.asarray(groups.astype(np.int64) << 32 | microseconds + _ZERO)


def _values(keys: NDArray[np.int64]) -> Floats:
    return ((keys & 0xFFFFFFFF) - _ZERO) / 1000
