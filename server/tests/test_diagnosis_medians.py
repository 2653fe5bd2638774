"""The medians and bounds of many groups at once, against those of one group at a time."""

import numpy as np
import pytest
from scipy.stats import binom

from pingless.statistics.cells import Cells
from pingless.statistics.estimates import Contrast, Estimates
from pingless.statistics.groups import grouped, others_medians
from pingless.statistics.intervals import median_interval


@pytest.mark.parametrize("seed", range(20))
def test_medians_with_and_without_a_member(seed):
    random = np.random.default_rng(seed)
    size = random.integers(1, 200)
    group, member = random.integers(-1, 8, size), random.integers(-1, 4, size)
    values = np.where(random.random(size) < 0.2, np.nan, random.integers(-20, 20, size) / 8)
    groups, members = grouped(group), grouped(group, member)
    whole, (without, counts) = groups.medians(values), others_medians(groups, members, values)
    for row in range(size):
        fellows = (group == group[row]) & ~np.isnan(values)
        others = fellows & (member != member[row])
        expected = [np.median(values[rows]) if rows.any() else np.nan for rows in (fellows, others)]
        assert [whole[groups.of[row]], without[members.of[row]]] == pytest.approx(expected, nan_ok=True)
        assert counts[members.of[row]] == others.sum()


def test_keys_too_wide_for_one_number_stay_apart():
    wide = np.array([0, 2**31 - 2, 0, 0], np.int32)
    assert list(grouped(np.array([0, 0, 4, 0]), wide, wide, wide).of) == [0, 1, 2, 0]


def test_bounds_are_the_summarys_interval_and_keep_a_corrected_risk():
    sizes = np.arange(1, 120)
    subject = np.repeat(sizes, sizes)
    values = np.concatenate([np.arange(1.0, n + 1) for n in sizes])
    cells = Cells({"isp": subject, "device": np.arange(len(subject))}, {}, values)
    estimates = Estimates(Contrast(cells, values, values), "isp")
    for n, low, high, rank in zip(sizes, *estimates.bounds(), np.nan_to_num(estimates.bounds(1e-4)[0]), strict=True):
        assert (low, high) == pytest.approx(median_interval(range(1, n + 1)) or (np.nan, np.nan), nan_ok=True)
        assert binom.cdf(rank - 1, n, 0.5) <= 1e-4 < binom.cdf(rank, n, 0.5)
