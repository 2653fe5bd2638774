"""Says how unlikely some hits are by chance, in nats: a surprise of s comes by chance at most once in e^s times."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pingless.statistics.groups import Floats, Ints, Mask, grouped

# The rises in a rate that are bet on. A device stakes more, the surer it is to show such a rise.
_RISES = np.array([0.03, 0.1, 0.3, 1.0])
# The shares of the devices that may have a trouble.
_BOLDNESS = np.array([0.3, 0.65, 0.95])
# By how many standard errors an estimated chance may be too low.
_ERRORS = np.array([0.5, 1, 1.5, 2, 3, 4, 6, 9])
_MOST_HITS = 10
_MOST_COUNTED = 3
_MOST_DEVICES_EXACTLY = 300


class Basis(NamedTuple):
    """The independent hits and attempts from which a chance was estimated."""

    hits: float
    attempts: float

    @classmethod
    def of(cls, hits: Floats, attempts: Floats) -> "Basis":
        """From each device's. One device's hits may all have come at once, so only a few of them count."""
        counted = float(np.minimum(hits, _MOST_HITS).sum())
        return cls(counted, max(1, attempts.sum() * (counted / hits.sum() if counted else 1)))


def of_devices(device: Ints, hits: Floats, chance: Floats, basis: Basis) -> float:
    """Tests that each device's rate of hits is at most its attempts' `chance`, by betting against that.

    A bet multiplies the capital by 1 - stake + stake * rate / chance, which averages at most 1 however a device's
    attempts depend on each other. So does the product over independent devices, and the mean over ways to stake.
    Markov's inequality does the rest. The chance may have been estimated too low, so higher ones are tried too, each
    with the surprise of that error added, and the least result counts.
    """
    devices = grouped(device)
    attempts = np.bincount(devices.of)
    rates, chances = devices.total(hits) / attempts, devices.total(chance) / attempts
    due = (np.sqrt(basis.hits) + _ERRORS / 2) ** 2
    chances = chances + ((due - basis.hits) / basis.attempts)[:, None, None, None]
    stakes = _BOLDNESS[:, None, None] * -np.expm1(-np.outer(_RISES, attempts))
    capital = np.log1p(stakes * (rates / chances - 1)).sum(axis=3).reshape(len(due), -1)
    won = special.logsumexp(capital, axis=1) - np.log(capital.shape[1])
    return float(np.min(won + special.kl_div(basis.hits, due)))


def of_sides(device: Ints, block: Ints, hits: Floats, inside: Mask, odds: float) -> float:
    """Tests that a hit is at most `odds` times as likely inside as outside, given each device's number of hits.

    Where hits are few, this is much sharper than betting. A device counts for at most three. Hits may come in bursts,
    so the result is divided by how much more they cluster in the blocks outside than independent hits would.
    """
    devices = grouped(device, in_order=True)
    totals, weight = devices.total(hits), odds * devices.total(inside)
    hit = totals > 0
    if not 0 < hit.sum() <= _MOST_DEVICES_EXACTLY:
        return 0
    chances = (weight / (weight + devices.total(~inside)))[hit, None]
    below = special.bdtr(
        np.minimum(np.arange(_MOST_COUNTED), totals[hit, None]), totals[hit, None].astype(int), chances
    )
    distribution = reduce(np.convolve, np.diff(below, prepend=0, append=1))
    tail = distribution[int(np.minimum(devices.total(hits * inside), _MOST_COUNTED).sum()) :].sum()
    return float(-np.log(max(tail, 1e-300))) / _dispersion(devices.of[~inside], block[~inside], hits[~inside])


def _dispersion(device: Ints, block: Ints, hits: Floats) -> float:
    """Pearson's ratio of the variance of hits among each device's blocks to that of independent ones, from 1 up."""
    devices, blocks = grouped(device), grouped(device, block)
    owner = devices.of[blocks.row]
    share = np.bincount(blocks.of) / np.bincount(devices.of)[owner]
    due = devices.total(hits)[owner] * share
    squares = np.minimum(blocks.total(hits) - due, _MOST_COUNTED) ** 2
    return max(1, float((squares.sum() + 1) / (due @ (1 - share) + 1)))


def of_group(hits: int, devices: int, other_hits: int, others: int) -> float:
    """Tests that a group's devices are hit no more often than the others: Fisher's exact test."""
    drawn = np.arange(hits, min(devices, hits + other_hits) + 1)
    ways = _log_choose(devices, drawn) + _log_choose(others, hits + other_hits - drawn)
    return float(_log_choose(devices + others, hits + other_hits) - special.logsumexp(ways))


def gain(hits: Any, attempts: Any, all_hits: Any, all_attempts: Any) -> Floats:
    """How much better a higher rate for this part explains the hits than one rate for all: the log-likelihood ratio.

    It takes attempts to be independent, so it serves to search, and never to decide that something is no chance.
    """
    better = _fit(hits, attempts) + _fit(all_hits - hits, all_attempts - attempts) - _fit(all_hits, all_attempts)
    return np.where(hits * all_attempts > all_hits * attempts, better, 0)


def _fit(hits: Any, attempts: Any) -> NDArray[Any]:
    hits, attempts = np.maximum(hits, 0), np.maximum(attempts, 0)
    misses = np.maximum(attempts - hits, 0)
    return np.asarray(special.xlogy(hits, hits) + special.xlogy(misses, misses) - special.xlogy(attempts, attempts))


def _log_choose(n: int, k: Any) -> NDArray[Any]:
    return np.asarray(special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1))
