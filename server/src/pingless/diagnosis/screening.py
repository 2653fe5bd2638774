"""Looks cheaply through all subjects at once for those that deserve a trial. It decides nothing."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import special

from pingless.diagnosis import budget, extents, shares
from pingless.diagnosis.budget import OUTAGES, Family, Risk
from pingless.diagnosis.scopes import Scope
from pingless.diagnosis.yardsticks import LEAST_DEVICES, Yardsticks
from pingless.statistics import surprise
from pingless.statistics.attempts import Attempts
from pingless.statistics.estimates import Estimates
from pingless.statistics.groups import Floats, Groups, Ints, Mask

# Where subjects are many, hours are merged to keep their table to this size. A trial finds the hour again.
_MOST_BINS = 250_000
# An extent must gain this many nats beyond the logarithm of its table's size. No weaker one could pass its trial.
_LEAST_GAIN = 3


class Lead(NamedTuple):
    """A scope that may have a trouble. Leads are followed by rank, and then from the one that explains the most."""

    rank: int
    score: float
    scope: Scope
    risk: Risk
    rivals: shares.Rivals | None = None


def in_order(leads: Iterable[Lead]) -> list[Lead]:
    return sorted(leads, key=lambda lead: (lead.rank, -float(f"{lead.score:.6g}")))


def named(attempts: Attempts, family: Family, subjects: Groups) -> Mask:
    """Marks the groups of cells that are subjects of this family."""
    cells = attempts.cells
    wanted = [cells["hosting" if key == "site" else key][subjects.row] >= 0 for key in family.keys]
    return np.asarray(np.logical_and.reduce(wanted) & (cells["channel"][subjects.row] == (family.channel or 0)))


def _scope(attempts: Attempts, family: Family, cell: int) -> Scope:
    codes = {key: int(attempts.cells[key][cell]) for key in family.keys}
    return Scope(codes if family.channel is None else codes | {"channel": family.channel})


class Survey:
    """The estimates of one family's subjects over the whole period."""

    def __init__(self, yardsticks: Yardsticks, family: Family, estimates: Estimates) -> None:
        self.yardsticks, self.family, self.estimates = yardsticks, family, estimates
        self._symptom = symptom = yardsticks.symptom
        self.is_subject = named(symptom.attempts, family, estimates.subjects)
        devices = estimates.devices[self.is_subject]
        risk = budget.risk_of("period", symptom.name) * (family.of_delays if symptom.is_time else family.of_rates)
        count = max(1, int((devices >= LEAST_DEVICES).sum()))
        self.risk = budget.among_medians(devices, risk) if symptom.is_time else Risk(risk / count, count)

    @classmethod
    def of_all(cls, yardsticks: Yardsticks) -> Iterator["Survey"]:
        every = sorted(budget.families_of(yardsticks.symptom.name), key=lambda each: each.keys)
        for keys, families in groupby(every, lambda each: each.keys):
            estimates = Estimates(yardsticks.symptom.against(yardsticks.lasting(*keys).expected), *keys, "channel")
            yield from (cls(yardsticks, family, estimates) for family in families)

    def leads(self) -> Iterator[Lead]:
        symptom, estimates, family = self._symptom, self.estimates, self.family
        able, least = self.is_subject & (estimates.devices >= LEAST_DEVICES), symptom.threshold.amount
        if symptom.is_time:
            promising = (estimates.excess > least) & (estimates.bounds()[0] > least / 2)
        else:
            # A trouble that lasts only some days is diluted here, so half of the least excess will do.
            promising = estimates.excess > np.maximum(least / 2, 1.5 * estimates.standard_error)
            promising &= estimates.of_devices.total(estimates.device_excess > least / 2) >= LEAST_DEVICES - 1
            if (promising & able).any():
                promising &= _gain_over_yardstick(estimates) > -math.log(self.risk.chance) / 3
        in_share = dict(shares.suspects(symptom, estimates, able)) if family.keys == ("isp",) else {}
        if subjects := sorted({*np.flatnonzero(able & promising).tolist(), *in_share}):
            scores = estimates.subjects.total(symptom.counts) * estimates.excess**2
            for each in subjects:
                scope = _scope(symptom.attempts, family, estimates.subjects.row[each])
                yield Lead(family.rank, scores[each], scope, self.risk, in_share.get(each))


def _gain_over_yardstick(rates: Estimates) -> Floats:
    """Each subject's log-likelihood ratio if its attempts were independent, which overstates what a trial will give."""
    _, excess, expected, attempts = rates.contrast
    assert attempts is not None
    hits, due = (
        rates.subjects.total(np.where(np.isnan(excess), 0, each * attempts)) for each in (excess + expected, expected)
    )
    return np.asarray(special.kl_div(hits.clip(0), due + 0.5))


class _Bins:
    """Counts attempts by subject and by some bin of time."""

    def __init__(self, attempts: Attempts, subject: Ints, subjects: int, time_bin: Ints, bins: int) -> None:
        self._shape = subjects + 1, bins
        # The last row takes the cells that are no subject's.
        self._place = (np.where(subject < 0, subjects, subject) * bins).astype(np.int32).take(attempts.cell)
        self._place += time_bin
        self.all = self.count(None)

    def count(self, rows: Ints | None) -> Floats:
        return (
            np.bincount(self._place if rows is None else self._place.take(rows), minlength=math.prod(self._shape))
            .reshape(self._shape)[:-1]
            .astype(float)
        )


class Calendar:
    """Every subject's hits by hour and by local hour."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._bins: dict[tuple[tuple[str, ...], bool], _Bins] = {}
        self._subjects: dict[tuple[str, ...], tuple[Groups, Ints]] = {}

    @cached_property
    def _hour_number(self) -> Ints:
        hours = self._attempts.hours
        numbers = np.zeros(hours[-1] - hours[0] + 1, np.int32)
        numbers[hours - hours[0]] = np.arange(len(hours))
        return np.asarray(numbers.take(self._attempts.hour - int(hours[0])))

    def leads(self, yardsticks: Yardsticks, hits: Mask, *, daily: bool) -> Iterator[Lead]:
        symptom, attempts = yardsticks.symptom, self._attempts
        hit_rows, closed = np.flatnonzero(hits & symptom.open), np.flatnonzero(~symptom.open)
        tables: dict[tuple[str, ...], tuple[Floats, Floats]] = {}
        families = budget.families_of(symptom.name)
        for family in families if symptom.is_time else (OUTAGES, *families):
            if not family.in_time:
                continue
            groups, able = self._able(family.keys)
            if family.keys not in tables:
                bins = self._binned(family.keys, daily)
                tables[family.keys] = bins.count(hit_rows), bins.all - bins.count(closed)
            wanted = named(attempts, family, groups)[able]
            cells, table = groups.row[able][wanted], [each[wanted] for each in tables[family.keys]]
            if family.channel is None:
                isp = attempts.cells["isp"][groups.row[able]]
                table = [(isp[wanted][:, None] == isp) @ each for each in tables[family.keys]]
            if not len(cells):
                continue
            scores = _scores(table[0], table[1], daily, 0.05 if symptom.is_time else 0.025)
            chance = budget.risk_of("local_hours" if daily else "incident", symptom.name) * family.in_time
            for each in np.flatnonzero(scores).tolist():
                scope = _scope(attempts, family, cells[each])
                yield Lead(family.rank, scores[each], scope, Risk(chance / len(cells), len(cells)))

    def _able(self, keys: tuple[str, ...]) -> tuple[Groups, Ints]:
        """The groups of cells by these keys and the channel, and which of them are named and have enough devices."""
        if keys not in self._subjects:
            cells = self._attempts.cells
            groups, members = cells.by(*keys, "channel"), cells.by(*keys, "channel", "device")
            devices = members.within(groups).total(members.total(cells["foreign"] == 0) > 0)
            is_named = np.logical_and.reduce([cells[key][groups.row] >= 0 for key in keys])
            self._subjects[keys] = groups, np.flatnonzero(is_named & (devices >= LEAST_DEVICES))
        return self._subjects[keys]

    def _binned(self, keys: tuple[str, ...], daily: bool) -> _Bins:
        if (keys, daily) not in self._bins:
            attempts, (groups, able) = self._attempts, self._able(keys)
            number = np.full(groups.size, -1)
            number[able] = np.arange(len(able))
            subject = np.where(attempts.cells["foreign"] == 0, number[groups.of], -1)
            width = len(able) * len(attempts.hours) // _MOST_BINS + 1
            time_bin = (
                (attempts.local_hour, 24) if daily else (self._hour_number // width, len(attempts.hours) // width + 1)
            )
            self._bins[keys, daily] = _Bins(attempts, subject, len(able), *time_bin)
        return self._bins[keys, daily]


def _scores(hits: Floats, attempts: Floats, daily: bool, least_rise: float) -> Floats:
    """For each subject, the gain of its best extent in which it rises more than all others do, or 0."""
    totals = hits.sum(axis=1), attempts.sum(axis=1)
    # Doubled, since local hours may pass midnight.
    running = [np.append(0, np.cumsum(np.tile(table.sum(axis=0), 2))) for table in (hits, attempts)]

    def rise(inside: tuple[Floats, ...], whole: tuple[Floats, ...]) -> Floats:
        return inside[0] / np.maximum(inside[1], 1) - (whole[0] - inside[0]) / np.maximum(whole[1] - inside[1], 1)

    best, least_gain = np.zeros(len(hits)), _LEAST_GAIN + math.log(hits.size)
    some = totals[0] >= LEAST_DEVICES
    all_totals, hits, attempts = [each.sum() for each in totals], hits[some], attempts[some]
    totals = totals[0][some], totals[1][some]
    for run in [extents.best_arcs(hits, attempts)] if daily else extents.candidate_runs(hits, attempts):
        own = run.hits, run.attempts
        others = tuple(sums[run.end] - sums[run.start] - each for sums, each in zip(running, own, strict=True))
        shared = rise(others, (all_totals[0] - totals[0], all_totals[1] - totals[1]))
        gain = surprise.gain(*own, *totals)
        is_lead = (gain > least_gain) & (run.hits >= LEAST_DEVICES) & (rise(own, totals) > least_rise + shared.clip(0))
        best[some] = np.maximum(best[some], gain * is_lead)
    return best
