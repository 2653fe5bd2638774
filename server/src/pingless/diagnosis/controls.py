"""Checks that each name in a scope is needed: that the trouble is not also there under other names."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pingless.diagnosis.scopes import Scope, Window
from pingless.diagnosis.yardsticks import Trial, Yardsticks
from pingless.statistics.cells import DNS
from pingless.statistics.estimates import Estimates
from pingless.statistics.groups import Ints

_LEAST_DEVICES = 3


def shared(yardsticks: Yardsticks, trial: Trial, expected: float) -> float | None:
    """The largest excess that the scope's neighbours have too, or None if it has no neighbour to be told from.

    For an ISP's evening those are other ISPs' evenings, and for a route the ISP's other routes. `expected` is the
    scope's own usual value.
    """
    most = 0.0
    for choices, is_needed in _neighbours(yardsticks, trial):
        excesses = (_excess(yardsticks, trial.scope, each, expected) for each in choices)
        excess = next((each for each in excesses if each is not None), None)
        if excess is None and is_needed:
            return None
        most = max(most, excess or 0)
    return most


def commonest(codes: Ints) -> tuple[int, float]:
    """The commonest of these codes, and its share of them."""
    counts = np.bincount(codes.astype(int) + 1)
    return int(counts.argmax()) - 1, float(counts.max() / len(codes))


def _neighbours(yardsticks: Yardsticks, trial: Trial) -> Iterator[tuple[list[Scope], bool]]:
    """Each kind of neighbour, as choices from the most alike to the least, and whether there must be one."""
    scope = trial.scope

    def alike(base: Scope, *keys: str) -> list[Scope]:
        usual = {key: commonest(trial.column(key)[trial.inside]) for key in keys}
        codes = [(key, code) for key, (code, share) in usual.items() if share > 0.6 and key not in scope.codes]
        return [base.narrowed(**dict(codes[:some])) for some in range(len(codes), -1, -1)]

    if scope.release:
        # Other apps, from the time when devices took the release.
        hours = yardsticks.attempts.hour[trial.rows]
        taken = (np.median(hours[trial.inside]) + np.median(hours[~trial.inside])) / 2
        others = replace(scope, release=None, window=Window(int(taken), None), unlike=("app", scope.release.app))
        yield alike(others, "site"), False
        return

    subject = next(key for key in ("isp", "site", "domain") if key in scope.codes)
    for key in scope.codes.keys() - {"channel"}:
        # Without an extent, the yardstick itself is the subject's neighbours. But peers' DNS is not kept by domain.
        by_domain = scope.codes.get("channel", DNS) == DNS and "domain" in scope.codes
        if key == subject and not (scope.has_extent or by_domain):
            continue
        yield alike(scope.rest(key), *{"isp": ("country", "network"), "domain": ("site",)}.get(key, ())), key != subject


def _excess(yardsticks: Yardsticks, scope: Scope, neighbour: Scope, expected: float) -> float | None:
    symptom, usual = yardsticks.symptom, yardsticks.usual
    inside, outside = yardsticks.sample(neighbour)
    sides = []
    for rows in (inside, outside) if neighbour.has_extent else (inside,):
        if not neighbour.has_extent:
            base = yardsticks.lasting(*scope.codes).outright[symptom.attempts.cell[rows]]
        elif symptom.is_time:
            base = usual.ms[rows] * (1 if neighbour.daily else usual.cycle[rows])
        else:
            base = np.zeros(len(rows))
        known = ~np.isnan(base)
        side = Estimates(symptom.contrast(rows[known], base[known].astype(float)))
        if side.devices.sum() < _LEAST_DEVICES:
            return None
        sides.append(side)

    excess = float(sides[0].excess[0] - sum(side.excess[0] for side in sides[1:]))
    if not symptom.is_time:
        # A rate is noisy, and only what is surely shared should count against the scope.
        return excess - float(np.sqrt(sum(side.standard_error[0] ** 2 for side in sides)))
    if not neighbour.has_extent:
        return excess
    # What slows everybody may add milliseconds, or multiply them.
    before = sides[1].expected[0] + sides[1].excess[0]
    return max(excess, excess * expected / max(float(before), 1))
