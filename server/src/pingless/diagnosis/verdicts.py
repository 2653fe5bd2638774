"""Decides whether a trial shows a trouble: one that is no chance, that is large, and that is the scope's own."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pingless.diagnosis import baselines, budget, controls, shares
from pingless.diagnosis.budget import Risk
from pingless.diagnosis.peers import LEAST_PEERS
from pingless.diagnosis.scopes import thinned
from pingless.diagnosis.yardsticks import LEAST_DEVICES, WITHIN_DEVICE, Trial, Yardsticks
from pingless.statistics import surprise
from pingless.statistics.estimates import Estimates
from pingless.statistics.groups import Floats, Mask, grouped
from pingless.statistics.intervals import TAIL_OF_95
from pingless.statistics.surprise import Basis

# A trouble must top what its neighbours share by this factor, since the same cause hits some harder than others.
_ALLOWANCE = 1.5
# A time is tested as a hit at these multiples of the least excess.
_CUTS = (0.6, 1, 2, 3, 5)
# A rate has two tests, and this share of its risk goes to the exact one.
_EXACT_SHARE = 0.8
# The exact test seldom gives this many nats more than the bets, so it is not run where it would have to.
_EXACT_GAIN = 13
_LEAST_DEVICES_HIT = 5
_ENOUGH_DEVICES = 15
LEAST_DAYS = 3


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
    # Whether the figures of a scope with an extent are against the devices' own baseline.
    is_paired: bool = True

    @property
    def has_peers(self) -> bool:
        """Whether it has enough peers, if it needs any."""
        return self.peers is None or self.peers >= LEAST_PEERS

    @property
    def is_negligible(self) -> bool:
        """Whether the excess is too small even to be that of a part, diluted."""
        return bool(self.estimates.excess[0] < self.trial.symptom.threshold.amount / 4)


def judge(yardsticks: Yardsticks, trial: Trial, risk: Risk, rivals: shares.Rivals | None = None) -> Verdict:
    """`rivals` lets a share of the devices make the trouble significant, though the median device does not have it."""
    scope, is_time = trial.scope, trial.symptom.is_time
    verdict = measured(yardsticks, trial, risk.comparisons)
    if not verdict.has_peers:
        return verdict
    if rivals:
        (hits,), (devices,) = shares.devices_above(trial.symptom, verdict.estimates), verdict.estimates.devices
        risk = risk._replace(is_settled=rivals.are_outnumbered(hits, int(devices)))
    verdict.is_significant = _is_significant(yardsticks, verdict, risk, 0)
    if not verdict.is_significant:
        return verdict

    shared = controls.shared(yardsticks, trial, float(verdict.estimates.expected[0]))
    is_relative = controls.is_relative(scope)
    if shared and is_relative:
        verdict.is_significant = _is_significant(yardsticks, verdict, risk, _ALLOWANCE * shared)
        trial = trial._replace(expected=trial.expected + shared * trial.inside)
    if shared is None or not verdict.is_significant:
        return verdict

    share, bound = None, verdict.bound
    if "isp" in scope.codes and (affected := shares.affected(trial)):
        share, devices = affected
        trial, bound = trial.where(np.isin(trial.column("device"), devices)), None
    if share or (shared and is_relative):
        verdict = measured(yardsticks, trial, verdict.comparisons)
    verdict.is_significant, verdict.share, verdict.bound = True, share, bound

    estimates = verdict.estimates
    excess, low, least = estimates.excess[0], estimates.bounds()[0][0], trial.least_excess(estimates.expected)[0]
    least += controls.of_its_days(yardsticks, trial, float(estimates.expected[0]))
    if is_relative:
        is_large = excess > least + (_ALLOWANCE - 1) * shared and low > least / 2 * is_time
    else:
        is_large = excess > max(least, 2 * shared) and low > least * is_time and _stands_outright(yardsticks, trial)
    # Where most attempts are very slow, the median is, and the search for delays has had its say.
    is_tail = trial.symptom.name != "tail" or excess + estimates.expected[0] < 0.5
    verdict.holds = bool(is_large and is_tail) and _is_widely_seen(verdict)
    return verdict


def on_most_devices(yardsticks: Yardsticks, verdict: Verdict) -> Verdict:
    """Sizes an incident against the lasting yardstick, if few devices have a baseline and many more agree with them."""
    scope, own = verdict.trial.scope, verdict.estimates
    if not scope.window or scope.daily or verdict.share or own.devices[0] >= _ENOUGH_DEVICES:
        return verdict
    rows = yardsticks.open_rows(scope)
    if not (trial := yardsticks.trial(replace(scope, window=None), rows[scope.inside(yardsticks.attempts, rows)])):
        return verdict
    wider = measured(yardsticks, trial, verdict.comparisons)
    agrees = abs(wider.estimates.excess[0] - own.excess[0]) < own.excess[0] / 3
    if agrees and wider.estimates.devices[0] >= 2 * own.devices[0] and wider.has_peers:
        return replace(wider, trial=trial._replace(scope=scope), is_paired=False)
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
    """Whether the excess, less the allowance, is beyond chance."""
    trial, estimates, attempts = verdict.trial, verdict.estimates, yardsticks.attempts
    window, extents = budget.on_grid(trial.scope, attempts)
    verdict.comparisons = round(risk.comparisons * extents)
    if trial.symptom.is_time and not trial.scope.has_extent:
        bound = float(estimates.bounds(risk.level)[0][0])
        is_above = bound - allowance > trial.least_excess(estimates.expected)[0]
        verdict.bound = bound if is_above and not allowance else None
        return bool(is_above) or risk.is_settled
    # The paired interval that a delay's size must pass is test enough of when a settled trouble was.
    if risk.is_settled and not allowance and (trial.symptom.is_time or not trial.scope.has_extent):
        return True

    tested = (
        trial.inside
        if risk.is_settled or not window
        else replace(trial.scope, window=window).inside(attempts, trial.rows)
    )
    needed = -math.log(TAIL_OF_95 if risk.is_settled else risk.chance / extents)
    if trial.symptom.is_time:
        return _surprise_of_times(trial, tested, allowance) > needed
    basis = trial.basis or _basis(yardsticks, verdict)
    chance = _healthy(trial.expected) + allowance
    by_bets = surprise.of_devices(trial.column("device")[tested], trial.values[tested], chance[tested], basis)
    if by_bets > needed - math.log(1 - _EXACT_SHARE):
        return True
    return by_bets > max(0, needed - _EXACT_GAIN) and _surprise_of_few(
        yardsticks, trial, tested, allowance, basis
    ) > needed - math.log(_EXACT_SHARE)


def _healthy(rates: Floats) -> Floats:
    """Healthy rates differ a little from what is expected of them."""
    return 1.1 * rates + 0.002


def _basis(yardsticks: Yardsticks, verdict: Verdict) -> Basis:
    if "isp" in verdict.trial.scope.codes:
        return yardsticks.peers.basis(np.unique(yardsticks.attempts.cell[verdict.trial.rows]))
    # The devices' other destinations are taken to have no more attempts than this one.
    attempts = verdict.estimates.device_attempts
    return Basis.of(verdict.estimates.device_expected * attempts, attempts)


def _surprise_of_times(trial: Trial, tested: Mask, allowance: float) -> float:
    """Takes a time that is well above its baseline as a hit, and tests the rate of those."""
    device, attempts = trial.column("device")[tested], trial.symptom.attempts
    excess = trial.values - trial.expected - allowance * trial.inside
    multiples = excess / np.maximum(trial.least_excess(trial.expected), 1)
    surprises = []
    for cut in _CUTS:
        hits = (multiples > cut).astype(float)
        rates, basis = baselines.usual_rates(
            attempts, trial.rows, hits, ~trial.inside, None if trial.scope.daily else np.zeros(24)
        )
        # A baseline fits the attempts that it was made from better than any others.
        chance = _healthy(np.nan_to_num(rates, nan=1)) + 0.02
        surprises.append(surprise.of_devices(device, hits[tested], chance[tested], basis))
    return float(special.logsumexp(surprises) - math.log(len(_CUTS)))


def _surprise_of_few(yardsticks: Yardsticks, trial: Trial, tested: Mask, allowance: float, basis: Basis) -> float:
    """The exact test of rare hits, against the same devices' other attempts. Those come in blocks like the scope."""
    scope, attempts, expected = trial.scope, yardsticks.attempts, float(trial.expected[trial.inside].mean())
    if scope.has_extent:
        rows, inside = trial.rows, tested
        start, end = scope.window.bounds(attempts) if scope.window else (0, 24)
        block, usual = attempts.hour[rows] // (end - start), trial.values[~trial.inside].mean()
    elif within := WITHIN_DEVICE & scope.codes.keys():
        others = yardsticks.open_rows(scope.without(*within))
        others = others[np.isin(attempts.column("device", others), trial.column("device"), kind="table")]
        others = others[~yardsticks.proxied[attempts.cell[others]]]
        others = thinned(attempts, others[~np.isin(others, scope.rows(attempts))])
        rows, inside = np.append(trial.rows, others), np.repeat([True, False], [len(trial.rows), len(others)])
        block, usual = attempts.column("domain", rows), expected
        if "isp" in scope.codes:
            # What other ISPs surely have more of in this part is allowed for.
            of_others = yardsticks.peers.expected[attempts.cell[others]]
            usual = np.nansum(of_others) / max(1, int((~np.isnan(of_others)).sum()))
            expected *= 1 - 1 / math.sqrt(basis.hits + 1)
        elif scope.codes.keys() & {"kind", "ip_version"}:
            return 0
    else:
        return 0
    odds = max(1, (expected + allowance + 0.001) / (usual + 0.001))
    return surprise.of_sides(attempts.column("device", rows), block, trial.symptom.values[rows], inside, odds)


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
