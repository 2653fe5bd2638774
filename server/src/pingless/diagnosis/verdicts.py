"""Decides whether a trial shows a trouble: one that is no chance, that is large, and that is the scope's own."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from pingless.diagnosis import baselines, budget, controls
from pingless.diagnosis.peers import LEAST_PEERS
from pingless.diagnosis.yardsticks import LEAST_DEVICES, Trial, Yardsticks
from pingless.statistics import surprise
from pingless.statistics.estimates import Estimates
from pingless.statistics.groups import Floats, Ints, grouped
from pingless.statistics.surprise import Basis

# A trouble must top what its neighbours share by this factor, since the same cause hits some harder than others.
_ALLOWANCE = 1.5
# A time is tested as a hit at these multiples of the least excess.
_CUTS = (0.6, 1, 2, 4)
_LEAST_DEVICES_HIT = 5
LEAST_DAYS = 3


class Risk(NamedTuple):
    """The chance of a false finding that a subject may have, and among how many subjects that was shared out."""

    chance: float
    comparisons: int
    # Whether a test of a wider scope has already shown that the trouble is no chance.
    is_settled: bool = False


@dataclass
class Verdict:
    trial: Trial
    # One subject's. If only a share of the devices has the trouble, these and the trial are of those devices.
    estimates: Estimates
    comparisons: int
    is_significant: bool = False
    holds: bool = False
    share: float | None = None
    peers: int | None = None
    # The lower bound of a lasting delay, corrected for the comparisons.
    bound: float | None = None


def judge(yardsticks: Yardsticks, trial: Trial, risk: Risk) -> Verdict:
    scope, is_time = trial.scope, trial.symptom.is_time
    verdict = measured(yardsticks, trial, risk.comparisons)
    if verdict.peers is not None and verdict.peers < LEAST_PEERS:
        return verdict
    verdict.is_significant = _is_significant(yardsticks, verdict, risk, 0)
    if not verdict.is_significant:
        return verdict

    shared = controls.shared(yardsticks, trial, float(verdict.estimates.expected[0]))
    if shared and scope.has_extent:
        verdict.is_significant = _is_significant(yardsticks, verdict, risk, _ALLOWANCE * shared)
        trial = trial._replace(expected=trial.expected + shared * trial.inside)
    if shared is None or not verdict.is_significant:
        return verdict

    share, bound = None, verdict.bound
    if "isp" in scope.codes and (affected := _affected(trial)):
        share, devices = affected
        trial, bound = trial.where(np.isin(trial.column("device"), devices)), None
    if share or (shared and scope.has_extent):
        verdict = measured(yardsticks, trial, verdict.comparisons)
    verdict.is_significant, verdict.share, verdict.bound = True, share, bound

    estimates = verdict.estimates
    excess, low, least = estimates.excess[0], estimates.bounds()[0][0], trial.least_excess(estimates.expected)[0]
    if scope.has_extent:
        is_large = excess > least + (_ALLOWANCE - 1) * shared and low > least / 2 * is_time
    else:
        is_large = excess > max(least, 2 * shared) and low > least * is_time and _stands_outright(yardsticks, trial)
    verdict.holds = bool(is_large) and _is_widely_seen(verdict)
    return verdict


def measured(yardsticks: Yardsticks, trial: Trial, comparisons: int = 1) -> Verdict:
    """The figures alone. Against peers, the bounds widen as if the peers scatter as the subject's devices do."""
    verdict = Verdict(trial, trial.estimates(), comparisons)
    if "isp" in trial.scope.codes and not trial.scope.has_extent:
        cells = np.unique(yardsticks.attempts.cell[trial.rows])
        (peers,), concentration = yardsticks.peers.support(cells, grouped(np.zeros(len(cells), int)))
        verdict.peers, verdict.estimates.widening = int(peers), np.sqrt(1 + verdict.estimates.devices * concentration)
    return verdict


def _is_significant(yardsticks: Yardsticks, verdict: Verdict, risk: Risk, allowance: float) -> bool:
    trial, estimates = verdict.trial, verdict.estimates
    window, extents = budget.on_grid(trial.scope, yardsticks.attempts)
    verdict.comparisons = round(risk.comparisons * extents)
    chance = 0.025 if risk.is_settled else risk.chance / extents
    if trial.scope.has_extent:
        tested = trial.inside
        if window and not risk.is_settled:
            tested = window.holds(yardsticks.attempts.hour[trial.rows])
            if trial.scope.daily:
                tested &= trial.scope.daily.holds(yardsticks.attempts.local_hour[trial.rows])
        return _surprise_against_baseline(trial, np.flatnonzero(tested), allowance) > -math.log(chance)

    if trial.symptom.is_time:
        bound = float(estimates.bounds(risk.chance)[0][0])
        is_above = bound > trial.least_excess(estimates.expected)[0]
        verdict.bound = bound if is_above else None
        return bool(is_above) or risk.is_settled
    if risk.is_settled:
        return True
    if "isp" in trial.scope.codes:
        basis = yardsticks.peers.basis(np.unique(yardsticks.attempts.cell[trial.rows]))
    else:
        # The devices' other destinations are taken to have no more attempts than this one.
        basis = Basis.of(estimates.device_expected * estimates.device_attempts, estimates.device_attempts)
    nats = surprise.of_devices(trial.column("device"), trial.values, _healthy(trial.expected), basis)
    return nats > -math.log(chance)


def _healthy(rates: Floats) -> Floats:
    """Healthy rates differ a little from what is expected of them."""
    return 1.1 * rates + 0.002


def _surprise_against_baseline(trial: Trial, tested: Ints, allowance: float) -> float:
    device, attempts = trial.column("device")[tested], trial.symptom.attempts
    if trial.basis:
        chance = _healthy(trial.expected) + allowance
        return surprise.of_devices(device, trial.values[tested], chance[tested], trial.basis)

    excess = trial.values - trial.expected - allowance * trial.inside
    multiples = excess / np.maximum(trial.least_excess(trial.expected), 1)
    surprises = []
    for cut in _CUTS:
        hits = (multiples > cut).astype(float)
        rates, basis = baselines.usual_rates(attempts, trial.rows, hits, ~trial.inside, cyclic=not trial.scope.daily)
        # A baseline fits the attempts that it was made from better than any others.
        chance = _healthy(np.nan_to_num(rates, nan=1)) + 0.02
        surprises.append(surprise.of_devices(device, hits[tested], chance[tested], basis))
    return float(special.logsumexp(surprises) - math.log(len(_CUTS)))


def _affected(trial: Trial) -> tuple[float, Ints] | None:
    """If the devices fall into a troubled and a healthy group, the first one's share and its devices."""
    hits, chance = (each[trial.inside] for each in trial.hits())
    device = trial.column("device")[trial.inside]
    devices = grouped(device, in_order=True)
    tried = np.bincount(devices.of)
    rates, chances = devices.total(hits) / tried, devices.total(chance) / tried
    # A device's attempts are not independent, so many of them count for no more than some.
    tried = np.minimum(tried, 12 if trial.symptom.is_time else 100)

    def fit(weights: Floats) -> tuple[float, Floats]:
        rate = float(np.clip((rates * tried) @ weights / (tried @ weights + 1e-9), 1e-3, 1 - 1e-3))
        return rate, tried * (rates * math.log(rate) + (1 - rates) * math.log(1 - rate))

    # A mixture of two binomial distributions, fitted by expectation and maximisation.
    troubled = (rates > rates.mean()).astype(float)
    for _ in range(20):
        share = float(np.clip(troubled.mean(), 0.01, 0.99))
        (high, as_troubled), (low, as_healthy) = fit(troubled), fit(1 - troubled)
        either = np.logaddexp(as_troubled + math.log(share), as_healthy + math.log(1 - share))
        troubled = np.exp(as_troubled + math.log(share) - either)

    usual = min(float(chances.mean()), low)
    is_split = either.sum() - fit(np.ones(len(rates)))[1].sum() > 8 and low - usual < 0.2 * (high - usual)
    is_plain = high > 0.6 or not trial.symptom.is_time
    if is_split and is_plain and 0.15 <= share <= 0.75 and np.count_nonzero(troubled > 0.5) >= LEAST_DEVICES:
        return share, device[devices.row][troubled > 0.5]
    return None


def _stands_outright(yardsticks: Yardsticks, trial: Trial) -> bool:
    outright = yardsticks.lasting(*trial.scope.codes).outright[yardsticks.attempts.cell[trial.rows]]
    return bool(trial._replace(expected=outright).estimates().looks_bad(trial.symptom.threshold)[0])


def _is_widely_seen(verdict: Verdict) -> bool:
    """Whether enough devices have the trouble, seen for long enough, and from enough ISPs to blame a destination."""
    estimates, scope, attempts = verdict.estimates, verdict.trial.scope, verdict.trial.symptom.attempts
    troubled = estimates.cells["device"][estimates.members.row][estimates.device_excess > estimates.excess[0] / 3]
    if len(troubled) < _LEAST_DEVICES_HIT:
        return False
    if scope.window:
        return True
    if np.count_nonzero(attempts.days_seen[troubled] >= LEAST_DAYS) < min(LEAST_DEVICES, len(troubled) / 2):
        return False
    # Seen from one ISP among many, a bad destination cannot be told from a bad route to it.
    isps = np.unique(estimates.cells["isp"])
    is_from_one = len(isps) == 1 and isps[0] >= 0 and attempts.cells.by("isp").size > 1
    return scope.has_extent or bool({"isp", "country"} & scope.codes.keys()) or not is_from_one
