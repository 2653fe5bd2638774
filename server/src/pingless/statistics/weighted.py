"""Compares a rate or a high quantile of two sides, whose cells are weighted to the same mix of strata.

One cell has too few attempts for a tail or a rate of its own, so these pool the cells. Each side's variance comes from
the spread between its devices, and Newcombe's method (MOVER) joins the two sides' intervals into that of a difference.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pingless.statistics.inference import Array
from pingless.statistics.intervals import TAIL_OF_95, interval_rank


class Difference(NamedTuple):
    a: float
    b: float
    difference: float
    # Its 95% interval.
    low: float | None
    high: float | None


class Side(NamedTuple):
    value: float
    bounds: tuple[float, float] | None
    # How far each device pulls the value, in standard errors. A device that is on both sides moves both alike.
    pull: Array


class _Share(NamedTuple):
    value: float
    # The number of independent attempts that would be as precise.
    effective_n: float
    # Student's quantile for its devices. None if they are too few for an interval.
    t: float | None
    pull: Array


def cell_weights(device: Array, stratum: Array, is_b: Array, attempts: Array, paired: bool) -> Array:
    """Gives each stratum the same weight on both sides. Takes the columns of cells that `matched` has put in order."""
    if paired:
        a, b = attempts[~is_b], attempts[is_b]
        precision, own = a * b / (a + b), device[is_b]
        # Each device counts once, however busy it is.
        return np.repeat(precision / np.bincount(own, precision)[own], 2)
    a, b = (np.bincount(stratum, is_b == side)[stratum] for side in (False, True))
    return np.asarray(np.where(is_b, a, b) / (a + b))


def rate(device: Array, weights: Array, counted: Array, attempts: Array, devices: int) -> Side:
    """The weighted share of the cells' `attempts` that were `counted`, with Wilson's interval. Devices count from 0."""
    share = _share(device, weights, counted, attempts, devices)
    if share.t is None:
        return Side(share.value, None, share.pull)
    k = share.t**2 / share.effective_n
    middle, reach = share.value + k / 2, math.sqrt(k * share.value * (1 - share.value) + k**2 / 4)
    return Side(share.value, ((middle - reach) / (1 + k), (middle + reach) / (1 + k)), share.pull)


def quantile(device: Array, weights: Array, times: Array, sizes: Array, fraction: float, devices: int) -> Side:
    """A weighted quantile, with Woodruff's interval. `times` has the samples of one cell after another."""
    order = np.argsort(times)
    reached = np.cumsum(np.repeat(weights / sizes, sizes)[order])

    def at(place: float) -> float:
        # The slack keeps rounding from stepping past a sample that ends exactly at the place.
        return float(times[order[np.searchsorted(reached, place * reached[-1] * (1 - 1e-9))]])

    value = at(fraction)
    above = np.add.reduceat(times > value, np.cumsum(sizes) - sizes, dtype=np.int64)
    share = _share(device, weights, above, sizes, devices)
    if share.t is None:
        return Side(value, None, share.pull)
    reach = share.t * math.sqrt(fraction * (1 - fraction) / share.effective_n)
    # With too few samples, the true quantile may lie beyond the slowest of them.
    bounds = (at(fraction - reach), at(fraction + reach)) if reach <= 1 - fraction else None
    return Side(value, bounds, share.pull)


def difference(a: Side, b: Side) -> Difference:
    gap = b.value - a.value
    if a.bounds is None or b.bounds is None:
        return Difference(a.value, b.value, gap, None, None)
    correlation = float(a.pull @ b.pull)

    def joined(one: float, other: float) -> float:
        return math.sqrt(max(0, one**2 + other**2 - 2 * correlation * one * other))

    down, up = (
        joined(b.value - b.bounds[0], a.bounds[1] - a.value),
        joined(b.bounds[1] - b.value, a.value - a.bounds[0]),
    )
    return Difference(a.value, b.value, gap, gap - down, gap + up)


def _share(device: Array, weights: Array, counted: Array, attempts: Array, devices: int) -> _Share:
    weights = weights / weights.sum()
    value = min(1.0, float((weights * counted / attempts).sum()))
    pull: Array = np.bincount(device, weights * (counted / attempts - value), devices)
    present = int(np.count_nonzero(np.bincount(device)))
    pull *= math.sqrt(present / max(1, present - 1))
    # Devices that happen to agree are still no more precise than independent attempts.
    effective_n, spread = float(1 / (weights**2 / attempts).sum()), value * (1 - value)
    if spread > 0:
        variance = max(float(pull @ pull), spread / effective_n)
        effective_n, pull = spread / variance, pull / math.sqrt(variance)
    t = float(special.stdtrit(present - 1, 1 - TAIL_OF_95)) if interval_rank(present) else None
    return _Share(value, effective_n, t, pull)
