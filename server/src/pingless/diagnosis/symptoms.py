"""Says what each attempt shows of each symptom: a time, or whether it is a hit."""

from functools import cached_property

import numpy as np

from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import STRATUM, UNIT
from pingless.statistics.estimates import Contrast, Threshold
from pingless.statistics.groups import Floats, Groups, Ints, Mask, grouped, only, ratio

# A rate must rise by this much, and by this fraction of what was expected.
_LEAST_RISE = Threshold(0.04, 0.25)
# An attempt is in the tail if it takes this much longer than usual, and twice as long.
TAIL_MS = 200
# With fewer samples, a group's median is too uncertain to be a baseline.
ENOUGH_SAMPLES = 8
_LEAST_DAYS_FOR_CYCLE = 4
_LEAST_SAMPLES_AN_HOUR = 20
_CYCLE_SAMPLES = 500_000


class Symptom:
    """One symptom's value for each attempt: a time, or 1 for a hit and 0 for a miss. NaN where it says nothing."""

    def __init__(self, name: str, attempts: Attempts, values: Floats, threshold: Threshold, *, is_time: bool) -> None:
        self.name, self.attempts, self.values, self.threshold, self.is_time = name, attempts, values, threshold, is_time
        self.known = ~np.isnan(values)
        # The attempts that no finding has explained yet.
        self.open = self.known.copy()
        # Those, and the ones whose finding cancels out when a device's destinations are compared with each other.
        self.open_to_destinations = self.known.copy() if is_time else self.open

    def close(self, rows: Ints, *, is_even: bool) -> None:
        """Marks attempts as explained. An even trouble is the same at every hour and destination of a device."""
        self.open[rows] = False
        if not is_even:
            self.open_to_destinations[rows] = False

    @cached_property
    def counts(self) -> Floats:
        return (self.attempts.sizes - self.attempts.count(~self.known)).astype(float)

    @property
    def weights(self) -> Floats | None:
        return None if self.is_time else self.counts

    @cached_property
    def of_cells(self) -> Floats:
        return (
            self.attempts.cells.ms if self.is_time else ratio(self.attempts.count(self.values == 1) * 1.0, self.counts)
        )

    @cached_property
    def is_recorded(self) -> bool:
        """A study without a single failure or loss has most likely not recorded them."""
        return self.is_time or self.name == "tail" or bool((self.of_cells > 0).any())

    @cached_property
    def rises(self) -> Floats:
        """How far a rate is above its mean at each local hour, on the median ISP."""
        attempts = self.attempts
        rows = np.flatnonzero(attempts.some(_CYCLE_SAMPLES) & self.known)
        slots, isps = (
            grouped(attempts.column("isp", rows), attempts.local_hour[rows]),
            grouped(attempts.column("isp", rows)),
        )
        values, ones = self.values[rows], np.ones(len(rows))
        rises = slots.means(values, ones) - isps.means(values, ones)[isps.of[slots.row]]
        by_hour = Groups(attempts.local_hour[rows][slots.row], np.arange(24))
        return np.nan_to_num(by_hour.medians(only(rises, slots.total(ones) >= _LEAST_SAMPLES_AN_HOUR)))

    def against(self, expected: Floats) -> Contrast:
        """The whole study's cells against what was expected of each."""
        return Contrast(self.attempts.cells, self.of_cells - expected, expected, self.weights)

    def contrast(self, rows: Ints, expected: Floats) -> Contrast:
        """Some attempts, as cells, against what was expected of each attempt."""
        cell = self.attempts.cell[rows]
        groups, weights = grouped(cell), None if self.is_time else np.ones(len(rows))
        excess, counts = groups.centres(self.values[rows] - expected, weights), np.bincount(groups.of).astype(float)
        cells = self.attempts.cells.take(cell[groups.row])
        return Contrast(cells, excess, groups.total(expected) / counts, None if self.is_time else counts)

    def least_excess(self, expected: Floats, *, sudden: bool = False) -> Floats:
        """What an excess must top. A fast link that suddenly doubles is an incident, though it adds few ms."""
        amount, fraction = self.threshold
        if not (sudden and self.is_time):
            return self.threshold.above(expected)
        return np.asarray(np.maximum(np.clip(0.6 * expected, 0.4 * amount, amount), fraction * expected))


class Usual:
    """The time that each attempt usually takes on its device, which tells a slow attempt from a slow link."""

    def __init__(self, delay: Symptom, cut_short: Mask) -> None:
        """`cut_short` marks the cells that a proxy answers. Their times are like no other ISP's."""
        self._attempts = attempts = delay.attempts
        cells = attempts.cells
        strata, self.first_hops = cells.by(*STRATUM), cells.by(*UNIT, "channel", "foreign")
        if cut_short.any():
            strata = grouped(strata.of, np.where(cut_short, cells["isp"], -1))
        ordered = strata.ordered(cells.ms)
        # What every device takes to the cell's destination on such a link.
        self.typical = only(ordered.medians(), ordered.counts >= 3)[strata.of]
        self.offsets = self.first_hops.medians(cells.ms - self.typical)[self.first_hops.of]
        self.of_cells = np.where(delay.counts >= ENOUGH_SAMPLES, cells.ms, np.maximum(self.typical + self.offsets, 1))
        self.ms = self.of_cells.astype(np.float32).take(attempts.cell)

    @cached_property
    def cycle(self) -> Floats:
        """For each attempt, by what factor its ISP's times on such a network usually differ at its local hour."""
        attempts = self._attempts
        if len(np.unique(attempts.hours // 24)) < _LEAST_DAYS_FOR_CYCLE:
            return np.ones(len(attempts), np.float32)
        some = np.flatnonzero(attempts.some(_CYCLE_SAMPLES))
        ratios = ratio(attempts.ms[some], self.ms[some])
        networks = attempts.cells.by("isp", "network", "channel")
        factors = np.ones((networks.size, 24), np.float32)
        # Where an ISP has too few samples of an hour, all ISPs' stand in.
        for groups in (attempts.cells.by("network", "channel"), networks):
            slots = Groups(groups.of[attempts.cell[some]] * 24 + attempts.local_hour[some], np.arange(groups.size * 24))
            ordered = slots.ordered(ratios)
            medians = only(ordered.medians(), ordered.counts >= _LEAST_SAMPLES_AN_HOUR).reshape(-1, 24)[
                groups.of[networks.row]
            ]
            factors = np.where(medians > 0, medians, factors).astype(np.float32)
        return np.asarray(factors.take((networks.of * 24).take(attempts.cell) + attempts.local_hour))


def of_rates(attempts: Attempts, usual: Usual) -> dict[str, Symptom]:
    """The symptoms that are shares of attempts. A long wait for a lost packet or a waking radio is not a tail."""
    timed = ~np.isnan(attempts.ms + usual.ms) & ~attempts.resent & ~attempts.woke
    hits_among: dict[str, tuple[Mask, Mask]] = {
        "failures": (attempts.failed, attempts.shows_mishaps),
        "loss": (attempts.resent, attempts.shows_mishaps & attempts.answered),
        "tail": (attempts.ms > usual.ms + np.maximum(usual.ms, TAIL_MS), attempts.shows_mishaps & timed),
    }
    symptoms = {}
    for name, (hits, among) in hits_among.items():
        values = hits.astype(np.float32)
        values[~among] = np.nan
        symptoms[name] = Symptom(name, attempts, values, _LEAST_RISE, is_time=False)
    return symptoms
