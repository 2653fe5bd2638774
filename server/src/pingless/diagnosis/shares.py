"""Finds a trouble that only a share of an ISP's devices has, which the median device does not show."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pingless.diagnosis import budget
from pingless.diagnosis.baselines import LEAST_SAMPLES
from pingless.diagnosis.symptoms import Symptom
from pingless.diagnosis.yardsticks import LEAST_DEVICES, Trial
from pingless.statistics import surprise
from pingless.statistics.estimates import Estimates
from pingless.statistics.groups import Floats, Ints, Mask, grouped

# A device has a trouble of its own if it is this many times the least excess above its peers.
_CUTS = (1.5, 2.5, 5)


class Rivals(NamedTuple):
    """How many devices other ISPs have, how many of them are above each cut, and the surprise that is needed."""

    devices: int
    hits: list[int]
    needed: float

    def are_outnumbered(self, hits: Ints, devices: int) -> bool:
        """Whether an ISP with these counts has over three times their share of such devices, beyond chance."""
        return any(
            own >= LEAST_DEVICES
            and own * self.devices > 3 * devices * theirs
            and surprise.of_group(own, devices, theirs, self.devices) > self.needed
            for own, theirs in zip(hits.tolist(), self.hits, strict=True)
        )


def devices_above(symptom: Symptom, isps: Estimates) -> Ints:
    """For each ISP, how many of its devices are above each cut."""
    multiples = isps.device_excess / np.maximum(symptom.least_excess(isps.device_expected), 1e-9)
    if not symptom.is_time:
        # One or two hits among few attempts say nothing of a device.
        multiples[isps.device_excess * isps.device_attempts < 3] = 0
    return np.array([isps.of_devices.total(multiples > cut) for cut in _CUTS]).astype(int).T


def suspects(symptom: Symptom, isps: Estimates, able: Mask) -> Iterator[tuple[int, Rivals]]:
    """The ISPs that outnumber the others in troubled devices, each with those others' counts."""
    hits, devices = devices_above(symptom, isps), isps.devices
    # The risk is halved, since connections and DNS are both tested.
    needed = -math.log(budget.risk_of("share", symptom.name) / 2 / max(1, int(able.sum())) / len(_CUTS))
    # Leaving out ISPs that are troubled as a whole keeps them from hiding another.
    is_rival = able & (2 * hits[:, 0] < devices)
    for each in np.flatnonzero(able & (hits[:, 0] >= LEAST_DEVICES)).tolist():
        others = is_rival & (np.arange(len(able)) != each)
        rivals = Rivals(int(devices[others].sum()), hits[others].sum(axis=0).tolist(), needed)
        if rivals.are_outnumbered(hits[each], int(devices[each])):
            yield each, rivals


def affected(trial: Trial) -> tuple[float, Ints] | None:
    """If the devices fall into a troubled and a healthy group, the first one's share and its devices."""
    if trial.scope.has_extent:
        # A baseline of one or two slow times would make a troubled device look healthy.
        members = grouped(trial.column("device"))
        trial = trial.where((members.total(~trial.inside) >= LEAST_SAMPLES)[members.of])
        if not trial.inside.any():
            return None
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
