"""Checks that each name in a scope is needed: that the trouble is not also there under other names."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pingless.diagnosis.scopes import Scope, Window
from pingless.diagnosis.yardsticks import Trial, Yardsticks
from pingless.statistics.cells import DNS
from pingless.statistics.groups import Ints

_LEAST_DEVICES = 3
# With three ISPs, no single one is the median.
_LEAST_ISPS = 3
_HOURS_SAMPLED = 50_000


def shared(yardsticks: Yardsticks, trial: Trial, expected: float) -> float | None:
    """The largest excess that the scope's neighbours have too, or None if it has no neighbour to be told from.

    For an ISP's evening those are other ISPs' evenings, and for a route the ISP's other routes. `expected` is the
    scope's own usual value.
    """
    most = _shared_cycle(trial)
    for choices, is_needed in _neighbours(yardsticks, trial):
        excesses = (_excess(yardsticks, trial.scope, each, expected) for each in choices)
        excess = next((each for each in excesses if each is not None), None)
        if excess is None and is_needed:
            return None
        most = max(most, excess or 0)
    return most


def _shared_cycle(trial: Trial) -> float:
    """How far the median ISP's rate rises at the scope's local hours. It rests on more data than any neighbour does."""
    symptom, attempts = trial.symptom, trial.symptom.attempts
    if symptom.is_time or not trial.scope.has_extent or len(attempts.names["isp"]) < _LEAST_ISPS:
        return 0
    rises = symptom.rises[attempts.local_hour[trial.rows]]
    rise = float(rises[trial.inside].mean() - rises[~trial.inside].mean())
    return rise if rise > symptom.threshold.amount / 3 else 0


def of_its_days(yardsticks: Yardsticks, trial: Trial, expected: float) -> float:
    """How much worse other ISPs were than at other times, if an ISP's devices were seen in only a part of the study."""
    scope, attempts = trial.scope, yardsticks.attempts
    if scope.has_extent or "isp" not in scope.codes:
        return 0
    first, last = np.quantile(attempts.hour[trial.rows], [0.05, 0.95]).astype(int).tolist()
    window = Window(first, last + 1)
    if window.holds(attempts.hour[attempts.some(_HOURS_SAMPLED)]).mean() > 0.75:
        return 0
    return max(0, _excess(yardsticks, scope, replace(scope.rest("isp"), window=window), expected) or 0)


def is_relative(scope: Scope) -> bool:
    """Whether its yardstick knows nothing of other subjects, so that their excess must be taken off its own.

    That is so of a baseline. And peers' DNS is not kept by domain, so it does not know of a name that fails for all.
    """
    return scope.has_extent or (scope.codes.get("channel", DNS) == DNS and "domain" in scope.codes)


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
        if key == subject and not is_relative(scope):
            continue
        yield alike(scope.rest(key), *{"isp": ("country", "network"), "domain": ("site",)}.get(key, ())), key != subject


def _excess(yardsticks: Yardsticks, scope: Scope, neighbour: Scope, expected: float) -> float | None:
    inside, outside = yardsticks.sample(neighbour)
    if not neighbour.has_extent:
        base = yardsticks.lasting(*scope.codes).outright[yardsticks.attempts.cell[inside]]
        return _sure_excess(Trial(yardsticks.symptom, neighbour, inside, np.ones(len(inside), bool), base), None)

    baselines = [outside]
    if neighbour.window and None not in neighbour.window:
        # Where volunteers come and go, a lasting step for everybody may show against only one of the two sides.
        is_before = yardsticks.attempts.hour[outside] < neighbour.window.bounds(yardsticks.attempts)[0]
        baselines = [outside[is_before], outside[~is_before]] if yardsticks.symptom.is_time else baselines
    trials = (yardsticks.against_baseline(neighbour, np.append(inside, each)) for each in baselines if len(each))
    return max((each for trial in trials if (each := _sure_excess(trial, expected)) is not None), default=None)


def _sure_excess(trial: Trial, scaled_to: float | None) -> float | None:
    """A neighbour's excess. Only what is clearly more than noise counts against the scope."""
    estimates = trial.where(~np.isnan(trial.expected)).estimates()
    if estimates.devices.sum() < _LEAST_DEVICES:
        return None
    excess = float(estimates.excess[0])
    if not trial.symptom.is_time:
        return excess - 1.5 * float(estimates.standard_error[0])
    if excess < trial.least_excess(estimates.expected)[0] / 4:
        return 0
    # What slows everybody may add milliseconds, or multiply them.
    return excess * max(1, (scaled_to or 0) / max(float(estimates.expected[0]), 1))
