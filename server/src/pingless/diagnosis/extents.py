"""Finds the run of hours, or the hours of each day, that best explain where the hits are."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pingless.diagnosis.scopes import Daily, Window
from pingless.statistics import surprise
from pingless.statistics.attempts import Attempts
from pingless.statistics.groups import Floats, Ints

# A run is sought for each of these rises above the mean rate: the higher, the shorter and purer the run.
_RISES = (0.005, 0.03, 0.12, 0.4)
LONGEST_DAILY = 16
# The data shows a start or an end only if the attempts beyond it are this much likelier to be healthy, in nats.
_SURE_EDGE = 5
_LEAST_DEVICES_BEYOND = 3
# An edge moves to midnight if the data allows that within this many nats, so that it names the likelier day.
_DOUBTFUL_EDGE = 2.5


class Runs(NamedTuple):
    """For each of several series, some run of its bins: the first, the one after the last, and what they hold."""

    start: Ints
    end: Ints
    hits: Floats
    attempts: Floats


def best_runs(hits: Floats, attempts: Floats, levels: Floats) -> Runs:
    """For each row, the run in which the hits most exceed that row's level of rate: the peak of a CUSUM."""
    each, zero = np.arange(len(hits)), np.zeros((len(hits), 1))
    hits, attempts = (np.hstack([zero, np.cumsum(table, axis=1)]) for table in (hits, attempts))
    sums = hits - levels[:, None] * attempts
    end = np.argmax(sums - np.minimum.accumulate(sums, axis=1), axis=1)
    # Of equal starts the last is taken, so that a run does not begin with bins that are empty.
    before = np.where(np.arange(sums.shape[1]) <= end[:, None], sums, np.inf)
    start = sums.shape[1] - 1 - np.argmin(before[:, ::-1], axis=1)
    return Runs(start, end, hits[each, end] - hits[each, start], attempts[each, end] - attempts[each, start])


def candidate_runs(hits: Floats, attempts: Floats) -> list[Runs]:
    mean = hits.sum(axis=1) / np.maximum(attempts.sum(axis=1), 1e-9)
    return [best_runs(hits, attempts, mean + rise * (1 - mean)) for rise in _RISES]


def best_arcs(hits: Floats, attempts: Floats) -> Runs:
    """For each row of 24 hours, the likeliest troubled hours. Their end may be past 24."""
    start, length = (each.ravel() for each in np.meshgrid(np.arange(24), np.arange(1, LONGEST_DAILY + 1)))
    holds = ((np.arange(24)[:, None] - start) % 24 < length).astype(float)
    inside = hits @ holds, attempts @ holds
    gains = surprise.gain(*inside, hits.sum(axis=1, keepdims=True), attempts.sum(axis=1, keepdims=True))
    each, best = np.arange(len(hits)), np.argmax(gains.round(6), axis=1)
    return Runs(start[best], start[best] + length[best], inside[0][each, best], inside[1][each, best])


class Timeline:
    """One subject's hits in time. A device weighs at most as much as two usual ones, so none sets the extent alone."""

    def __init__(self, attempts: Attempts, rows: Ints, hits: Floats) -> None:
        self._device, self._hour = attempts.column("device", rows), attempts.hour[rows]
        counts = np.bincount(self._device)
        weights = np.minimum(1, 2 * np.median(counts[counts > 0]) / np.maximum(counts, 1))
        # Sums of such fractions are exact, and so do not depend on the order of the attempts.
        self._weights = (np.ceil(weights * 1024) / 1024)[self._device]
        self._hits, self._local_hour = hits * self._weights, attempts.local_hour[rows]
        first = int(attempts.hours[0])
        table = [np.bincount(self._hour - first, each).astype(float) for each in (self._hits, self._weights)]
        used = np.flatnonzero(table[1])
        self._hours, self._table = used + first, (table[0][used][None], table[1][used][None])
        self._totals = self._hits.sum(), self._weights.sum()

    def gain(self, inside: Floats) -> float:
        return float(surprise.gain(self._hits @ inside, self._weights @ inside, *self._totals))

    def daily(self) -> Daily:
        table = (np.bincount(self._local_hour, each, 24)[None].astype(float) for each in (self._hits, self._weights))
        arc = best_arcs(*table)
        return Daily(int(arc.start[0]), int(arc.end[0] - arc.start[0]))

    def windows(self) -> list[Window]:
        """A few runs of hours that explain the hits well, the best first."""
        gains: dict[Window, float] = {}
        for run in candidate_runs(*self._table):
            for _ in range(2):
                run = best_runs(*self._table, np.array([self._odds(run)[1]])) if run.hits[0] else run
            if run.hits[0] and (window := self._window(run)) != (None, None):
                gains[window] = float(surprise.gain(run.hits, run.attempts, *self._totals)[0])
        return sorted(gains, key=lambda window: -gains[window])

    @cached_property
    def _spans(self) -> tuple[Ints, Ints]:
        """Each device's first and last hour."""
        earliest, latest = np.repeat([[self._hours[-1]], [self._hours[0] - 1]], self._device.max() + 1, 1).astype(
            np.int32
        )
        np.minimum.at(earliest, self._device, self._hour)
        np.maximum.at(latest, self._device, self._hour)
        return earliest, latest

    def _odds(self, run: Runs) -> tuple[float, float]:
        """Some attempts are `scale * (hits - level * attempts)` nats likelier to be inside the run than outside."""
        inside = (run.hits[0] + 0.5) / (run.attempts[0] + 1)
        outside = min((self._totals[0] - run.hits[0] + 0.5) / (self._totals[1] - run.attempts[0] + 1), 0.99 * inside)
        miss = np.log((1 - outside) / (1 - inside))
        scale = np.log(inside / outside) + miss
        return float(scale), float(miss / scale)

    def _window(self, run: Runs) -> Window:
        scale, level = self._odds(run)
        nats = np.concatenate([[0], np.cumsum(scale * (self._table[0][0] - level * self._table[1][0]))])

        def edge(place: int, hour: int, last_place: int) -> int | None:
            if abs(nats[place] - nats[last_place]) < _SURE_EDGE:
                return None
            earliest, latest = self._spans
            if np.count_nonzero(latest >= hour if last_place else earliest < hour) < _LEAST_DEVICES_BEYOND:
                return None
            midnight = (hour + 12) // 24 * 24
            moved = int(np.searchsorted(self._hours, midnight))
            is_near = abs(midnight - hour) <= (self._hours[end - 1] - self._hours[start]) / 8
            return midnight if is_near and abs(nats[moved] - nats[place]) < _DOUBTFUL_EDGE else hour

        start, end = int(run.start[0]), int(run.end[0])
        return Window(edge(start, int(self._hours[start]), 0), edge(end, int(self._hours[end - 1]) + 1, len(nats) - 1))
