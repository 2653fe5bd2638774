"""The tests behind findings keep their risk, also where a device's attempts come in bursts."""

import numpy as np
import pytest
from scipy.stats import binom, fisher_exact

from pingless.diagnosis import budget
from pingless.statistics import surprise
from pingless.statistics.intervals import interval_rank
from pingless.statistics.surprise import Basis

DEVICES, BLOCKS, IN_BLOCK = 30, 12, 6
DEVICE = np.repeat(np.arange(DEVICES), BLOCKS * IN_BLOCK)
BLOCK = np.tile(np.repeat(np.arange(BLOCKS), IN_BLOCK), DEVICES)
INSIDE = BLOCK == 0


def by_bets(hits):
    outside = np.bincount(DEVICE, hits * ~INSIDE), np.bincount(DEVICE, ~INSIDE)
    chance = np.full(INSIDE.sum(), hits[~INSIDE].mean())
    return surprise.of_devices(DEVICE[INSIDE], hits[INSIDE], chance, Basis.of(*outside))


def exactly(hits):
    return surprise.of_sides(DEVICE, BLOCK, hits, INSIDE, 1)


@pytest.mark.parametrize("test", [by_bets, exactly])
@pytest.mark.parametrize("burst", [1, IN_BLOCK])
def test_chance_is_no_more_surprising_than_it_should_be(test, burst):
    random = np.random.default_rng(burst)
    rates = (random.exponential(0.03, (400, DEVICES))).repeat(BLOCKS * IN_BLOCK // burst, axis=1)
    studies = (random.random(rates.shape) < rates).repeat(burst, axis=1).astype(float)
    assert sum(test(hits) > -np.log(0.05) for hits in studies) <= binom.ppf(0.99, len(studies), 0.05)


@pytest.mark.parametrize("test", [by_bets, exactly])
def test_a_rise_on_many_devices_is_surprising_and_one_on_a_single_device_is_not(test):
    luck = np.random.default_rng(0).random(len(DEVICE))
    assert test((luck < np.where(INSIDE, 0.25, 0.01)).astype(float)) > 20
    assert test(((luck < 0.01) | INSIDE & (DEVICE == 0)).astype(float)) < 5


def test_a_group_is_compared_by_fishers_test():
    expected = fisher_exact([[10, 20], [3, 87]], "greater").pvalue
    assert np.exp(-surprise.of_group(10, 30, 3, 90)) == pytest.approx(expected)


@pytest.mark.parametrize("devices", [[40, 41], [*range(60)] * 3, [14] * 20 + [3] * 900 + [5000]])
def test_tests_of_medians_use_as_much_of_their_risk_as_they_can_and_no_more(devices):
    def true_risk(level):
        return sum(binom.cdf(interval_rank(each, level) - 1, each, 0.5) for each in devices if each)

    level = budget.among_medians(np.array(devices), 0.005).level
    assert true_risk(level) <= 0.005 < true_risk(1.001 * level)
