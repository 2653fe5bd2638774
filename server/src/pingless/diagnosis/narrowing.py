"""Asks whether a trouble is confined to a part of its scope, with the rest of the scope healthy."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pingless.diagnosis.extents import Timeline
from pingless.diagnosis.scopes import Scope, Window
from pingless.diagnosis.verdicts import LEAST_DAYS
from pingless.diagnosis.yardsticks import LEAST_DEVICES, Trial
from pingless.statistics import surprise
from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import CONNECTIONS
from pingless.statistics.groups import Floats, Ints, Mask, grouped

# Of keys that explain a trouble equally well, the first is the simplest.
_KEYS = ("channel", "kind", "ip_version", "country", "network", "isp", "site", "domain")
# The rest is healthy if it has less than this fraction of the part's excess.
_HEALTHY = 0.3
_LEAST_DEVICES_IN_REST = 3
_MOST_PARTS = 4
# In deciding whether parts are a minority, each weighs as many as its devices, up to this.
_MOST_WEIGHT = 5
# What a narrower scope must gain in nats, beyond the logarithm of the number of choices.
_PRICE = 5


class Narrowing(NamedTuple):
    scopes: list[Scope]
    # How many parts there were to choose from.
    choices: int
    # Its gain less its price, in nats.
    profit: float


def by_name(trial: Trial) -> Narrowing | None:
    """The one key whose values best confine the trouble, if any does."""
    hits, chance = (each[trial.inside] for each in trial.hits())
    trial = trial.where(trial.inside)
    # DNS cells have no domain, so the domain is a key of its own.
    cells = grouped(trial.symptom.attempts.cell[trial.rows], trial.column("domain"))
    excess = cells.total(hits - chance + chance.mean())
    tried, some = np.bincount(cells.of).astype(float), trial.where(cells.row)
    found = [_by_key(some, key, excess, tried, float(chance.mean())) for key in _open_keys(trial.scope)]
    return max(filter(None, found), key=lambda each: round(each.profit, 3), default=None)


def in_time(trial: Trial) -> Narrowing | None:
    """The run of hours or the local hours that best confine the trouble, if the scope does not have them yet."""
    scope, attempts = trial.scope, trial.symptom.attempts
    if scope.release or (scope.window and scope.daily):
        return None
    hits, chance = (each[trial.inside] for each in trial.hits())
    trial = trial.where(trial.inside)
    timeline, hours = Timeline(attempts, trial.rows, hits), attempts.hour[trial.rows]

    choices = []
    if not scope.window and (windows := timeline.windows()):
        daily = scope.daily if _can_recur(windows[0], attempts) else None
        choices.append((replace(scope, window=windows[0], daily=daily), windows[0].holds(hours), len(attempts.hours)))
    if not scope.daily and len(np.unique(hours // 24)) > LEAST_DAYS:
        daily = timeline.daily()
        choices.append((replace(scope, daily=daily), daily.holds(attempts.local_hour[trial.rows]), 24 * 8))

    found = []
    for narrower, inside, count in choices:
        profit = timeline.gain(inside.astype(float)) - math.log(count) - _PRICE
        has_baseline = len(np.unique(trial.column("device")[~inside])) >= LEAST_DEVICES
        if profit > 0 and has_baseline and _is_confined(hits - chance, inside):
            found.append(Narrowing([narrower], 1, profit))
    return max(found, key=lambda each: each.profit, default=None)


def refitted(trial: Trial) -> Scope:
    """The scope with its extent's edges where this trial's own hits put them."""
    scope, attempts, (hits, chance) = trial.scope, trial.symptom.attempts, trial.hits()

    if scope.window:
        start, end = scope.window.bounds(attempts)
        wanted = replace(scope, window=None).inside(attempts, trial.rows)
        spans = {each: each.bounds(attempts) for each in Timeline(attempts, trial.rows[wanted], hits[wanted]).windows()}
        window = next((each for each, span in spans.items() if span[0] < end and start < span[1]), None)
        if window and scope.daily:
            # Local hours have dates too only if the same hours of other days are healthy.
            inside = window.holds(attempts.hour[trial.rows[wanted]])
            window = window if _is_confined((hits - chance)[wanted], inside) else None
        scope = replace(scope, window=window if scope.daily else window or scope.window)
        if scope.window and not _can_recur(scope.window, attempts):
            scope = replace(scope, daily=None)
    if scope.daily:
        wanted = replace(scope, daily=None).inside(attempts, trial.rows)
        scope = replace(scope, daily=Timeline(attempts, trial.rows[wanted], hits[wanted]).daily())
    return scope


def _can_recur(window: Window, attempts: Attempts) -> bool:
    """Whether it is long enough to have local hours. In a shorter one, a lull or two would pass for a daily rhythm."""
    start, end = window.bounds(attempts)
    return end - start >= 24 * LEAST_DAYS


def _is_confined(excess: Floats, inside: Mask) -> bool:
    return not inside.all() and bool(excess[~inside].mean() < _HEALTHY * excess[inside].mean())


def _open_keys(scope: Scope) -> Iterator[str]:
    for key in _KEYS:
        is_implied = key == "site" and "domain" in scope.codes
        # DNS queries have neither of these.
        is_premature = key in ("kind", "site") and scope.codes.get("channel") != CONNECTIONS
        if key not in scope.codes and not is_implied and not is_premature:
            yield key


def _by_key(trial: Trial, key: str, hits: Floats, tried: Floats, chance: float) -> Narrowing | None:
    """`trial` has one attempt of each cell, and the arrays have the cells' totals."""
    code, device = trial.column(key), trial.column("device")
    if (known := code >= 0).sum() < 2 or code[known].min() == code[known].max():
        return None
    code, device, hits, tried = code[known], device[known], hits[known], tried[known]
    parts, members = grouped(code, in_order=True), grouped(code, device)
    of_members, tried = members.within(parts), members.total(tried)
    rates = np.clip(members.total(hits) / tried, 0, 1)
    # A device counts for about one hit in each part, since its attempts are not independent.
    weights = np.minimum(tried, 1.5 * (rates @ tried) / (rates**2 @ tried + 1e-9) + 1e-9)
    hits, tried = of_members.total(rates * weights), of_members.total(weights)
    votes = np.minimum(np.bincount(of_members.of), _MOST_WEIGHT)

    worst = np.argsort(-surprise.gain(hits, tried, hits.sum(), tried.sum()).round(6), kind="stable")
    best = None
    for count in range(1, min(_MOST_PARTS, parts.size - 1) + 1):
        chosen = np.isin(np.arange(parts.size), worst[:count])
        if count > 1 and 2 * votes[chosen].sum() > votes.sum():
            break
        inside = hits[chosen].sum(), tried[chosen].sum()
        profit = float(surprise.gain(*inside, hits.sum(), tried.sum())) - count * math.log(parts.size) - _PRICE
        rest = hits[~chosen].sum() / tried[~chosen].sum()
        is_healthy = rest - chance < _HEALTHY * (inside[0] / inside[1] - chance)
        if profit > (best.profit if best else 0) and is_healthy and _has_devices(device, ~chosen[parts.of]):
            scopes = [_part(trial.scope, key, each) for each in code[parts.row[worst[:count]]].tolist()]
            best = Narrowing(scopes, parts.size, profit)
    return best


def _has_devices(device: Ints, wanted: Mask) -> bool:
    return len(np.unique(device[wanted])) >= _LEAST_DEVICES_IN_REST


def _part(scope: Scope, key: str, code: int) -> Scope:
    """A domain stands in for its hosting network, and an ISP for its country."""
    return scope.without({"domain": "site", "isp": "country"}.get(key, key)).narrowed(**{key: code})
