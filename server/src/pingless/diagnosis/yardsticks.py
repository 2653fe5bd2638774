"""Sets a scope's attempts beside the yardstick that suits it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pingless.diagnosis import baselines
from pingless.diagnosis.destinations import Destinations, Elsewhere
from pingless.diagnosis.peers import Peers
from pingless.diagnosis.scopes import Scope, thinned
from pingless.diagnosis.symptoms import Symptom, Usual, of_rates
from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import DNS, UNIT
from pingless.statistics.estimates import Estimates, Threshold
from pingless.statistics.groups import Floats, Ints, Mask, only
from pingless.statistics.surprise import Basis

# The keys by which one device's attempts differ.
WITHIN_DEVICE = frozenset({"site", "domain", "kind", "ip_version"})
LEAST_DEVICES = 6
_LEAST_FAILURES_OF_A_NAME = 3
_SAMPLE = 300_000
_ENOUGH_OF_SAMPLE = 3000


class Trial(NamedTuple):
    """A subject's attempts, with what was expected of each. Without an extent, all are inside."""

    symptom: Symptom
    scope: Scope
    rows: Ints
    inside: Mask
    expected: Floats
    # For a rate against the devices' own baseline, what that rests on.
    basis: Basis | None = None

    @property
    def values(self) -> Floats:
        return self.symptom.values[self.rows].astype(float)

    def column(self, key: str) -> Ints:
        return self.symptom.attempts.column(key, self.rows)

    def where(self, wanted: Mask | Ints) -> "Trial":
        return self._replace(rows=self.rows[wanted], inside=self.inside[wanted], expected=self.expected[wanted])

    def least_excess(self, expected: Floats) -> Floats:
        return self.symptom.least_excess(expected, sudden=bool(self.scope.window))

    def estimates(self, *keys: str) -> Estimates:
        return Estimates(self.symptom.contrast(self.rows[self.inside], self.expected[self.inside]), *keys)

    def hits(self) -> tuple[Floats, Floats]:
        """Whether each attempt has the trouble, and the chance of that without one.

        A time is a hit if it has half of the trouble's delay. Noise makes a time as often too short as too long.
        """
        values, expected = self.values, self.expected
        if not self.symptom.is_time:
            return values, expected
        least = np.maximum(self.least_excess(expected), 1)
        multiples = (values - expected) / least
        slow = multiples[self.inside & (multiples > 1)]
        cut = expected + least * (max(1, float(np.median(slow)) / 2) if len(slow) else 1)
        return (values > cut).astype(float), (values * cut < expected**2).astype(float)


class Yardsticks:
    """All that one symptom can be compared with. Cells that are `proxied` are compared only with their baseline."""

    def __init__(self, symptom: Symptom, usual: Usual, proxied: Mask) -> None:
        self.symptom, self.usual, self.attempts, self.proxied = symptom, usual, symptom.attempts, proxied

    @cached_property
    def peers(self) -> Peers:
        cells, symptom = self.attempts.cells, self.symptom
        # Destinations differ so much in time that unknown ones cannot be compared. In rates they differ little.
        usable = cells.comparable if symptom.is_time else (cells["isp"] >= 0) & (cells["foreign"] == 0)
        return Peers(symptom, cells, only(symptom.of_cells, usable & ~self.proxied), symptom.weights)

    @cached_property
    def destinations(self) -> Destinations:
        usable = (self.attempts.cells["site"] >= 0) & ~self.proxied
        return Destinations(self.symptom, usable, self.peers.suspect_route)

    @cached_property
    def tls(self) -> "Yardsticks":
        symptom = Symptom("delay", self.attempts, self.attempts.tls_ms, self.symptom.threshold, is_time=True)
        return Yardsticks(symptom, self.usual, self.proxied)

    def lasting(self, *keys: str) -> Peers | Elsewhere:
        """The yardstick of a subject with these keys, for a trouble that has no extent."""
        if "isp" in keys:
            return self.peers
        return self.destinations.of_domains if "domain" in keys else self.destinations.of_hostings

    def open_rows(self, scope: Scope) -> Ints:
        """The subject's attempts that no finding has explained in a way that would mislead its yardstick."""
        rows, symptom = scope.rows(self.attempts), self.symptom
        if scope.release:
            return rows[symptom.known[rows]]
        return rows[(symptom.open if scope.has_extent or "isp" in scope.codes else symptom.open_to_destinations)[rows]]

    def trial(self, scope: Scope, rows: Ints | None = None, *, is_settled: bool = False) -> Trial | None:
        """None if too few devices can be compared. `rows` are the subject's open attempts, if they are at hand.

        To date a trouble that `is_settled` as real, one time outside is baseline enough for a device.
        """
        rows = self.open_rows(scope) if rows is None else rows
        if len(rows) < LEAST_DEVICES:
            return None
        trial = (
            self.against_baseline(scope, rows, is_settled) if scope.has_extent else self._against_others(scope, rows)
        )
        trial = trial.where(~np.isnan(trial.expected))
        return trial if len(np.unique(trial.column("device")[trial.inside])) >= LEAST_DEVICES else None

    def sample(self, scope: Scope) -> tuple[Ints, Ints]:
        """Enough open attempts inside a scope and outside it, for a subject that may be most of the study."""
        attempts, sides = self.attempts, []
        for among in (self._sample, None):
            rows = scope.rows(attempts, among)
            rows = rows[self.symptom.open[rows]]
            sides = [rows[scope.inside(attempts, rows)], rows[scope.outside(attempts, rows)]]
            if len(self._sample) == len(attempts) or len(sides[0]) >= _ENOUGH_OF_SAMPLE:
                break
        return thinned(attempts, sides[0]), thinned(attempts, sides[1])

    @cached_property
    def _sample(self) -> Ints:
        return np.flatnonzero(self.attempts.some(_SAMPLE))

    def against_baseline(self, scope: Scope, rows: Ints, is_settled: bool = False) -> Trial:
        attempts, symptom = self.attempts, self.symptom
        sides = [thinned(attempts, rows[side(attempts, rows)]) for side in (scope.inside, scope.outside)]
        rows, inside = np.concatenate(sides), np.repeat([True, False], list(map(len, sides)))
        if symptom.is_time:
            expected = baselines.usual_times(
                symptom, self.usual, scope, rows, ~inside, 1 if is_settled else baselines.LEAST_SAMPLES
            )
            return Trial(symptom, scope, rows, inside, expected)
        rates = baselines.usual_rates(
            attempts, rows, symptom.values[rows], ~inside, None if scope.daily else symptom.rises
        )
        return Trial(symptom, scope, rows, inside, *rates)

    def _against_others(self, scope: Scope, rows: Ints) -> Trial:
        rows = thinned(self.attempts, rows)
        cell = self.attempts.cell[rows]
        expected = self.lasting(*scope.codes).expected[cell]
        if self.symptom.is_time and "isp" in scope.codes and WITHIN_DEVICE & scope.codes.keys():
            expected = np.maximum(expected + self._own_offsets(scope)[cell], 0.1)
        if self.symptom.name == "failures" and scope.codes.get("channel") == DNS:
            expected = np.maximum(expected, self._failures_of_names(scope, rows))
        return Trial(self.symptom, scope, rows, np.ones(len(rows), bool), expected)

    def _failures_of_names(self, scope: Scope, rows: Ints) -> Floats:
        """How often each query's name fails at other ISPs' resolvers. Some names do not exist, or are badly served."""
        attempts = self.attempts
        others = Scope({"channel": DNS}, unlike=("isp", scope.codes["isp"])).rows(attempts)
        others = others[self.symptom.known[others]]
        # The first entry is for the unknown name.
        name, names = attempts.domain[others].astype(int) + 1, len(attempts.names["domain"]) + 1
        asked, failed = np.bincount(name, minlength=names), np.bincount(name[attempts.failed[others]], minlength=names)
        rates = np.where(failed >= _LEAST_FAILURES_OF_A_NAME, failed / np.maximum(asked, 1), 0)
        return np.asarray(np.append(0, rates[1:])[attempts.domain[rows].astype(int) + 1])

    def _own_offsets(self, scope: Scope) -> Floats:
        """How much slower than its peers each cell's device is outside the scope, which is no fault of the scope."""
        cells, units = self.attempts.cells, self.attempts.cells.by(*UNIT)
        whole = scope.without(*WITHIN_DEVICE)
        rest = whole.cells(self.attempts) & ~scope.cells(self.attempts) & ~self.peers.suspect_route
        return np.nan_to_num(units.medians(only(cells.ms - self.peers.expected, rest)))[units.of]


def of_symptoms(attempts: Attempts, proxied: Mask, threshold: Threshold) -> dict[str, Yardsticks]:
    """Those of every symptom but `load`, in the order in which they are searched."""
    delay = Symptom("delay", attempts, attempts.ms, threshold, is_time=True)
    cut_short = proxied & attempts.cells.named("kind", "tcp")
    usual = Usual(delay, cut_short)
    symptoms = {"delay": delay, **of_rates(attempts, usual)}
    # A connect that ends at a proxy cannot stall beyond it, so it has fewer tails than any other.
    none = np.zeros_like(proxied)
    hidden = {"failures": none, "delay": proxied, "loss": none, "tail": cut_short}
    return {name: Yardsticks(symptoms[name], usual, cells) for name, cells in hidden.items()}
