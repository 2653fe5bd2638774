"""Estimates how far above its yardstick each subject lies, from one number for each device, with its interval."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pingless.statistics.cells import Cells
from pingless.statistics.groups import Floats, Ints, Mask, Ordered, only, ratio
from pingless.statistics.inference import rate_intervals
from pingless.statistics.intervals import TAIL_OF_95, interval_rank

# A device's rate counts in full from this many attempts, and in proportion below. Of two attempts it is mostly noise.
_FULL_WEIGHT = 10


@dataclass(frozen=True)
class Excess:
    """The median over devices of the time above what was expected, and its 95% interval, which needs six devices."""

    excess_ms: float
    low_ms: float | None
    high_ms: float | None
    expected_ms: float
    devices: int


class Threshold(NamedTuple):
    """What an excess must top: both an amount, in ms or as a rate, and a fraction of what was expected."""

    amount: float
    fraction: float

    def above(self, expected: Floats) -> Floats:
        return np.asarray(np.maximum(self.amount, self.fraction * expected))


class Contrast(NamedTuple):
    """How far each cell lies above what was expected of it. NaN where there was nothing to compare it with."""

    cells: Cells
    excess: Floats
    expected: Floats
    # For rates, each cell's number of attempts. Times have none.
    weights: Floats | None = None


class Estimates:
    """The excess of each subject: one combination of values of `keys`, such as an ISP.

    For times that is the median of its devices' medians, and for rates the mean of their rates, in which a device with
    few attempts weighs less. Arrays are by subject, or, if their name says so, by each device of each subject.
    """

    def __init__(self, contrast: Contrast, *keys: str) -> None:
        self.contrast, self.cells, self.keys = contrast, contrast.cells, keys
        self.subjects, self.members = self.cells.by(*keys), self.cells.by(*keys, "device")
        self.of_devices = self.members.within(self.subjects)
        self.device_excess = self.members.centres(contrast.excess, contrast.weights)
        # The number of devices that could be compared.
        self.devices = self.of_devices.total(~np.isnan(self.device_excess)).astype(int)
        self.excess = self._ordered.medians() if contrast.weights is None else self._over_devices(self.device_excess)
        # If the expected time comes from other devices, the factor by which that widens the bounds.
        self.widening: Floats = np.ones(self.subjects.size)

    @cached_property
    def _ordered(self) -> Ordered:
        return self.of_devices.ordered(self.device_excess)

    def _over_devices(self, values: Floats) -> Floats:
        return self.of_devices.centres(values, None if self.contrast.weights is None else self._device_weights)

    @cached_property
    def _device_weights(self) -> Floats:
        return np.minimum(self.device_attempts, _FULL_WEIGHT)

    @cached_property
    def device_expected(self) -> Floats:
        contrast = self.contrast
        return self.members.centres(only(contrast.expected, ~np.isnan(contrast.excess)), contrast.weights)

    @cached_property
    def device_attempts(self) -> Floats:
        assert self.contrast.weights is not None
        return self.members.total(self.contrast.weights * ~np.isnan(self.contrast.excess))

    @cached_property
    def expected(self) -> Floats:
        return self._over_devices(self.device_expected)

    @cached_property
    def standard_error(self) -> Floats:
        """That of a mean of rates."""
        weights, total = self._device_weights, self.of_devices.total
        deviations = weights * np.nan_to_num(self.device_excess - self.excess[self.of_devices.of])
        return np.sqrt(ratio(total(deviations**2) * self.devices, total(weights) ** 2 * (self.devices - 1)))

    def code(self, key: str) -> Ints:
        return self.cells[key][self.subjects.row]

    def looks_bad(self, threshold: Threshold) -> Mask:
        return self.excess > threshold.above(self.expected)

    def bounds(self, tail: float = TAIL_OF_95) -> tuple[Floats, Floats]:
        """The lower and upper confidence bounds of each excess. Each is wrong with a probability of at most `tail`.

        Rates have only the 95% interval.
        """
        if self.contrast.weights is not None:
            known = ~np.isnan(self.device_excess)
            rates = (self.device_excess + self.device_expected)[known]
            attempts, weights = self.device_attempts[known], self._device_weights[known]
            low, high = rate_intervals(self.of_devices.of[known], rates, attempts, weights, len(self.excess))
            return low - self.expected, high - self.expected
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


def rounded(ms: float) -> float:
    return round(float(ms), 2)
