"""Intervals for rates and differences. The device is the unit throughout, since one device's attempts are alike."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pingless.statistics.intervals import TAIL_OF_95, median_interval

Array = NDArray[Any]

_FEWEST_DEVICES = 6
_RESAMPLES = 1000
_VALUES_AT_ONCE = 1_000_000


class Contrast(NamedTuple):
    a_ms: float
    b_ms: float
    difference_ms: float
    low_ms: float | None
    high_ms: float | None


def rate_interval(failed: Array, judged: Array) -> tuple[float, float] | None:
    """The 95% interval of the mean of devices' rates. It needs six devices."""
    (low,), (high,) = rate_intervals(np.zeros(len(judged), int), failed / judged, judged, np.ones(len(judged)), 1)
    return None if np.isnan(low) else (float(low), float(high))


def rate_intervals(group: Array, rates: Array, judged: Array, weights: Array, groups: int) -> tuple[Array, Array]:
    """`rate_interval` for each group's weighted mean, or NaN: Clopper-Pearson, at an effective sample size."""
    counts = np.bincount(group, minlength=groups)
    enough = counts >= _FEWEST_DEVICES
    devices = counts[enough]
    shares = weights / np.bincount(group, weights, groups)[group]
    means = np.bincount(group, shares * rates, groups)
    spread, inverse = (
        np.bincount(group, shares**2 * each, groups)[enough] for each in ((rates - means[group]) ** 2, 1 / judged)
    )
    mean, variance = np.clip(means[enough], 0, 1), spread * devices / (devices - 1)
    # The effective sample size: that of independent attempts, or less if the devices' spread says so.
    by_spread = np.divide(mean * (1 - mean), variance, out=np.full(len(mean), np.inf), where=variance > 1e-15)
    effective_n = np.minimum(1 / inverse, by_spread)
    effective_n *= (special.ndtri(TAIL_OF_95) / special.stdtrit(devices - 1, TAIL_OF_95)) ** 2
    hits, misses = mean * effective_n, (1 - mean) * effective_n
    low, high = np.full((2, groups), np.nan)
    low[enough] = np.where(mean > 0, special.betaincinv(hits, misses + 1, TAIL_OF_95), 0)
    # A further device might fail every time, so the upper bound adds one such device and not one attempt.
    high[enough] = np.where(mean < 1, special.betaincinv(hits + effective_n / devices, misses, 1 - TAIL_OF_95), 1)
    return low, high


def within_devices(device: Array, a_ms: Array, b_ms: Array) -> Contrast:
    """The paired difference between two sides. Each pair of medians comes from one device and one stratum."""
    a, b, differences = (np.sort(_medians(device, times)) for times in (a_ms, b_ms, b_ms - a_ms))
    low_ms, high_ms = median_interval(differences.tolist()) or (None, None)
    return Contrast(float(np.median(a)), float(np.median(b)), float(np.median(differences)), low_ms, high_ms)


def between_devices(device: Array, stratum: Array, is_b: Array, times: Array) -> Contrast:
    """The stratified difference between two sides' device medians, with a bootstrap interval over whole devices."""
    device = np.unique(device, return_inverse=True)[1]
    cell = 2 * np.unique(stratum, return_inverse=True)[1] + is_b
    order = np.lexsort((times, cell))
    device, cell, times = device[order], cell[order], times[order]
    ends = np.flatnonzero(np.diff(cell, append=-1))
    on_a, on_b = (np.bincount(device, cell % 2 == side) > 0 for side in (0, 1))

    def sides(copies: Array) -> tuple[Array, Array, Array]:
        """Each stratum's two medians and its weight, for each row of `copies`: how often each device was drawn."""
        places, sizes = _middles(copies[:, device], ends)
        medians = times[places].mean(axis=0)
        a, b = sizes[:, 0::2], sizes[:, 1::2]
        # The weight is the precision of a difference between groups of these sizes, as an integer so that ties are
        # exact.
        return medians[:, 0::2], medians[:, 1::2], (a * b << 16) // np.maximum(a + b, 1)

    a_ms, b_ms, weights = sides(np.ones((1, len(on_a)), np.int64))
    a, b, difference = (float(_weighted_medians(values, weights)[0]) for values in (a_ms, b_ms, b_ms - a_ms))
    fewest = int(min(on_a.sum(), on_b.sum()))
    if fewest < _FEWEST_DEVICES:
        return Contrast(a, b, difference, None, None)

    differences = []
    for copies in _resamples(on_a, on_b, max(1, _VALUES_AT_ONCE // len(times))):
        a_ms, b_ms, weights = sides(copies)
        differences.append(_weighted_medians(b_ms - a_ms, weights)[weights.any(axis=1)])
    # Plain percentiles are too narrow for few devices, by the ratio of Student's quantile to the normal one.
    tail = float(special.ndtr(special.stdtrit(fewest - 1, TAIL_OF_95) * math.sqrt(fewest / (fewest - 1))))
    low_ms, high_ms = np.quantile(np.concatenate(differences), [tail, 1 - tail]).tolist()
    return Contrast(a, b, difference, min(low_ms, difference), max(high_ms, difference))


def _resamples(on_a: Array, on_b: Array, at_once: int) -> Iterator[Array]:
    """Yields bootstrap resamples in blocks, each row counting how often each device was drawn. The seed is fixed."""
    random = np.random.default_rng(0)
    pools = [pool for pool in map(np.flatnonzero, (on_a & ~on_b, on_b & ~on_a, on_a & on_b)) if len(pool)]
    # Resampling a pool of very few devices would hardly vary it, so all devices are then drawn from one pool.
    if min(map(len, pools)) < _FEWEST_DEVICES:
        pools = [np.arange(len(on_a))]
    for done in range(0, _RESAMPLES, at_once):
        rows = min(at_once, _RESAMPLES - done)
        drawn = np.hstack([random.choice(pool, (rows, len(pool))) for pool in pools])
        drawn += len(on_a) * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)


def _medians(group: Array, values: Array) -> Array:
    order = np.lexsort((values, group))
    ends = np.flatnonzero(np.diff(group[order], append=group.min() - 1))
    return np.asarray(values[order][_middles(np.ones((1, len(values)), np.int64), ends)[0]].mean(axis=0)[0])


def _weighted_medians(values: Array, weights: Array) -> Array:
    """The weighted median of each row."""
    order = np.argsort(values, axis=1)
    places, _ = _middles(np.take_along_axis(weights, order, 1), np.array([values.shape[1] - 1]))
    return np.asarray(np.take_along_axis(np.take_along_axis(values, order, 1), np.hstack(list(places)), 1).mean(axis=1))


def _middles(weights: Array, ends: Array) -> tuple[Array, Array]:
    """Locates weighted medians: the two middle indexes and the total weight of each run of each row.

    The runs are the same in every row, and end at the indexes `ends`.
    """
    offsets = weights.shape[1] * np.arange(len(weights))[:, None]
    running = np.cumsum(weights)
    last = running[offsets + ends]
    totals = np.diff(last.ravel(), prepend=0).reshape(last.shape)
    below = np.searchsorted(running, last - totals // 2)
    above = np.searchsorted(running, last - (totals - 1) // 2)
    # A run with no weight has no middle, and any place in the row will do.
    return np.clip(np.stack([below, above]) - offsets, 0, ends), totals
