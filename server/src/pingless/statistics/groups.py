"""Computes the medians and means of many groups at once. NaN means a missing value, and is the centre of none."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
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
        return np.bincount(self.of, values, self.size).astype(float, copy=False)

    def medians(self, values: Floats) -> Floats:
        return self.ordered(values).medians()

    def means(self, values: Floats, weights: Floats) -> Floats:
        missing = np.isnan(values)
        return ratio(self.total(np.where(missing, 0, values * weights)), self.total(np.where(missing, 0, weights)))

    def centres(self, values: Floats, weights: Floats | None) -> Floats:
        """Medians of times, which come without weights, or means of rates, which are weighted by their attempts."""
        return self.medians(values) if weights is None else self.means(values, weights)

    def within(self, wider: "Groups") -> "Groups":
        """Groups these groups by the wider ones that hold them."""
        return Groups(wider.of[self.row], self.of[wider.row])

    def ordered(self, values: Floats) -> "Ordered":
        present = ~np.isnan(values)
        of, values = (self.of, values) if present.all() else (self.of[present], values[present])
        counts = np.bincount(of, minlength=self.size)
        keys = _keys(of, values)
        keys.sort()
        return Ordered(keys, np.cumsum(counts) - counts, counts)


class Ordered(NamedTuple):
    """Values sorted by group and then by size, as keys, with each group's start and count."""

    keys: NDArray[np.int64]
    starts: Ints
    counts: Ints

    def at(self, places: Ints) -> Floats:
        inside = (places >= 0) & (places < self.counts)
        found = np.full(len(places), np.nan)
        found[inside] = _values(self.keys[(self.starts + places)[inside]])
        return found

    def medians(self) -> Floats:
        return (self.at((self.counts - 1) // 2) + self.at(self.counts // 2)) / 2


def grouped(*keys: Ints, in_order: bool = False) -> Groups:
    """Groups the rows that agree in every key. A key is a small integer, or -1 for unknown.

    The groups are numbered as they first appear, or `in_order` of their keys.
    """
    combined, span = np.zeros(len(keys[0]), np.int64), 1
    for key in keys:
        width = int(key.max(initial=0)) + 2
        if span * width >= 1 << 62:
            combined, span = pd.factorize(combined, in_order)[0].astype(np.int64), len(combined)
        combined *= width
        combined += key
        span *= width
    of, distinct = pd.factorize(combined, in_order)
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
    ordered = Ordered(keys[order], starts, counts[group])

    def at(rank: Ints) -> Floats:
        """The others' value of this rank, found by skipping the member's own values that come before it."""
        return ordered.at(rank + np.bincount(member[before <= rank[member]], minlength=members.size))

    return np.where(others > 0, (at((others - 1) // 2) + at(others // 2)) / 2, np.nan), others


def others_centres(groups: Groups, members: Groups, values: Floats, weights: Floats | None) -> tuple[Floats, Ints]:
    """As `others_medians`, but means where there are weights."""
    if weights is None:
        return others_medians(groups, members, values)
    present = ~np.isnan(values)

    def of_others(addends: Floats | Mask) -> Floats:
        own, group = members.total(addends), groups.of[members.row]
        return np.bincount(group, own, groups.size)[group] - own

    means = ratio(of_others(np.where(present, values * weights, 0)), of_others(weights * present))
    return means, of_others(present).astype(int)


def ratio(numerators: Floats, denominators: Floats | Ints) -> Floats:
    return numerators / np.where(denominators > 0, denominators, np.nan)


def only(values: Floats, wanted: Mask) -> Floats:
    return np.where(wanted, values, np.nan)


def _keys(groups: Ints, values: Floats) -> NDArray[np.int64]:
    microseconds = np.multiply(values, 1000, dtype=float)
    np.clip(np.rint(microseconds, out=microseconds), -_ZERO, _ZERO - 1, out=microseconds)
    keys = groups.astype(np.int64)
    keys <<= 32
    keys += microseconds.astype(np.int32)
    keys += _ZERO
    return keys


def _values(keys: NDArray[np.int64]) -> Floats:
    return ((keys & 0xFFFFFFFF) - _ZERO) / 1000
