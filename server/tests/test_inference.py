"""The intervals of rates and differences, on seeded draws whose truth is known."""

import numpy as np
import pytest

from pingless.statistics.inference import between_devices, rate_interval, within_devices

ROUNDS = 200


def two_isps(random, devices, strata, excess_ms):
    """Devices have levels of their own, the second ISP's favour distant strata, and cells are skewed."""
    is_b = np.arange(2 * devices) >= devices
    liking = np.linspace(0.2, 0.8, strata + 2)[1:-1]
    device, stratum = np.nonzero(random.random((2 * devices, strata)) < np.where(is_b[:, None], liking, 1 - liking))
    level = random.lognormal(3, 0.5, 2 * devices)
    times = level[device] + 40 * stratum + random.lognormal(1.5, 1, len(device)) + excess_ms * is_b[device]
    shared = np.isin(stratum, stratum[is_b[device]]) & np.isin(stratum, stratum[~is_b[device]])
    return device[shared], stratum[shared], is_b[device][shared], times[shared]


@pytest.mark.parametrize(("devices", "strata"), [(16, 1), (7, 5), (25, 8)])
def test_a_difference_between_devices_covers_the_truth_and_is_not_vacuous(devices, strata):
    random = np.random.default_rng(1)
    contrasts = [between_devices(*two_isps(random, devices, strata, 40)) for _ in range(ROUNDS)]
    bounded = [contrast for contrast in contrasts if contrast.low_ms is not None]
    assert len(bounded) > ROUNDS / 2
    assert np.mean([contrast.low_ms <= 40 <= contrast.high_ms for contrast in bounded]) >= 0.93
    assert np.mean([contrast.low_ms > 0 for contrast in bounded]) >= 0.8


def test_strata_are_weighed_by_their_devices():
    # The differences are 10 (three devices a side), 100 and 200 (one a side).
    stratum, is_b = np.array([0] * 6 + [1, 1, 2, 2]), np.array([0, 0, 0, 1, 1, 1, 0, 1, 0, 1], bool)
    times = np.array([1.0, 2, 30, 11, 12, 13, 50, 150, 60, 260])
    assert between_devices(np.arange(10), stratum, is_b, times) == (2, 12, 10, None, None)
    assert between_devices(np.arange(4), stratum[6:], is_b[6:], times[6:])[:3] == (55, 205, 150)


def test_a_device_with_many_strata_counts_once():
    device = np.array([0] * 50 + [1, 1, 2, 3, 4, 5])
    gaps = np.array([900.0] * 50 + [0, 2, 2, 3, 4, 5])
    assert within_devices(device, np.full(56, 10.0), 10 + gaps) == (10, 13.5, 3.5, 1, 900)


@pytest.mark.parametrize("devices", [6, 30, 300])
@pytest.mark.parametrize("broken_share", [0, 0.03, 0.3])
def test_a_rate_covers_the_truth_when_failures_cluster_in_devices(devices, broken_share):
    random = np.random.default_rng(2)
    truth = broken_share * 0.9 + (1 - broken_share) * 0.01
    intervals = []
    for _ in range(3 * ROUNDS):
        judged = 1 + random.lognormal(3, 1.5, devices).astype(int)
        failed = random.binomial(judged, np.where(random.random(devices) < broken_share, 0.9, 0.01))
        intervals.append(rate_interval(failed, judged))
    low, high = np.transpose(intervals)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93
    assert np.median(high - low) < 2.5 / np.sqrt(devices)


def test_a_rate_has_no_interval_below_six_devices():
    assert rate_interval(np.ones(5), np.full(5, 100)) is None
    assert rate_interval(np.zeros(6), np.full(6, 100))[0] == 0
    assert rate_interval(np.full(6, 100), np.full(6, 100))[1] == 1
