"""Estimates how much slower than expected each subject of a test is: a median over devices, with its interval."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pingless.statistics.cells import Cells
from pingless.statistics.groups import Floats, Groups, Ints, Mask, only
from pingless.statistics.intervals import TAIL_OF_95, interval_rank

# In deciding whether most parts are slow, a part weighs as many as its devices, up to this, so none decides alone.
_MOST_WEIGHT = 5
_LEAST_SHOWN = 5


@dataclass(frozen=True)
class Excess:
    """The median over devices of the time above what was expected, and its 95% interval, which needs six devices."""

    excess_ms: float
    low_ms: float | None
    high_ms: float | None
    expected_ms: float
    devices: int


class Threshold(NamedTuple):
    ms: float
    fraction: float

    def above(self, expected: Floats) -> Floats:
        return np.maximum(self.ms, self.fraction * expected)


class Contrast(NamedTuple):
    """How far each cell lies above what was expected of it. NaN where there was nothing to compare it with."""

    cells: Cells
    excess: Floats
    expected: Floats

    def where(self, wanted: Mask) -> "Contrast":
        return Contrast(self.cells, only(self.excess, wanted), self.expected)


class Estimates:
    """The excess of each subject: one combination of values of `keys`, such as an ISP. Arrays are by subject."""

    def __init__(self, contrast: Contrast, *keys: str) -> None:
        self.cells, self.keys = contrast.cells, keys
        self.subjects = self.cells.by(*keys)
        devices = self.cells.by(*keys, "device")
        of_devices = Groups(self.subjects.of[devices.row], self.subjects.row)
        self._ordered = of_devices.ordered(devices.medians(contrast.excess))
        self.excess = self._ordered.medians()
        self.expected = of_devices.medians(devices.medians(only(contrast.expected, ~np.isnan(contrast.excess))))
        # The number of devices that could be compared, and of all that have a time.
        self.devices = self._ordered.counts
        self.present = np.bincount(of_devices.of, minlength=self.subjects.size)
        # If the expected time comes from other devices: their number, and the factor by which that widens the bounds.
        self.peers: Ints | None = None
        self.widening = np.ones(self.subjects.size)

    def known(self, key: str) -> Mask:
        return np.asarray(self.cells[key][self.subjects.row] >= 0)

    def name(self, key: str, subject: int) -> str | None:
        return self.cells.name(key, self.subjects.row[subject]) if key in self.keys else None

    def find(self, **names: str | None) -> int | None:
        rows = np.logical_and.reduce([self.cells.named(key, names.get(key)) for key in self.keys])
        return int(self.subjects.of[rows.argmax()]) if rows.any() else None

    def looks_slow(self, threshold: Threshold) -> Mask:
        return self.excess > threshold.above(self.expected)

    def bounds(self, tail: float = TAIL_OF_95) -> tuple[Floats, Floats]:
        """The lower and upper confidence bounds of each excess. Each is wrong with a probability of at most `tail`."""
        sizes, size_of = np.unique(self.devices, return_inverse=True)
        ranks = np.array([interval_rank(n, tail) for n in sizes.tolist()], int)[size_of]
        low, high = self._ordered.at(ranks - 1), self._ordered.at(self.devices - ranks)
        return self.excess - (self.excess - low) * self.widening, self.excess + (high - self.excess) * self.widening

    def figures(self, subjects: Ints | list[int]) -> list[Excess]:
        low, high = self.bounds()
        return [
            Excess(
                rounded(self.excess[each]),
                None if np.isnan(low[each]) else rounded(low[each]),
                None if np.isnan(high[each]) else rounded(high[each]),
                rounded(self.expected[each]),
                int(self.devices[each]),
            )
            for each in subjects
        ]


class Parts:
    """Each subject's excess in each of its parts, such as a hosting network's from each ISP."""

    def __init__(self, whole: Estimates, contrast: Contrast, key: str) -> None:
        self._whole, self._key = whole, key
        self.estimates = Estimates(contrast, *whole.keys, key)
        self.wholes = Groups(whole.subjects.of[self.estimates.subjects.row], whole.subjects.row)
        self.count = self.wholes.total(self.estimates.devices > 0)

    def mostly_slow(self, threshold: Threshold) -> Mask:
        """Whether most of each subject's parts are slow too: at least two of them, unless it has only one."""
        parts = self.estimates
        slow = parts.excess > np.minimum(threshold.above(parts.expected), self._whole.excess[self.wholes.of] / 2)
        weight = np.minimum(parts.devices, _MOST_WEIGHT)
        most = 2 * self.wholes.total(weight * slow) > self.wholes.total(weight)
        return most & (self.wholes.total(slow) >= np.minimum(self.count, 2))

    def shown(self, subject: int, key: str | None = None) -> dict[str, Excess]:
        parts = self.estimates
        places = np.flatnonzero((self.wholes.of == subject) & (parts.devices >= _LEAST_SHOWN))
        names = [parts.cells.name(key or self._key, row) for row in parts.subjects.row[places]]
        named = [(name, each) for name, each in zip(names, parts.figures(places), strict=True) if name is not None]
        return dict(sorted(named, key=lambda part: (-part[1].excess_ms, part[0])))


def rounded(ms: float) -> float:
    return round(float(ms), 2)
