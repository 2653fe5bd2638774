"""Compares one ISP's devices with other ISPs' on the same destinations, for many groups at once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from pingless.query import frames
from pingless.statistics import across_devices
from pingless.statistics.groups import Floats, Groups, Ints, grouped

# With three devices, no single one is the median.
_LEAST_IN_STRATUM = 3


def against_peers(own: pd.DataFrame, peers: pd.DataFrame, strata: Sequence[str], by: Sequence[str]) -> pd.DataFrame:
    """Each group's `difference_ms`: the median device's time above the peers' median in the same strata.

    Both frames are from `per_device`: `peers` by the strata, and `own` by those and `by`. The 95% interval is that of
    a median, widened for the doubt in the peers' own figure. Each side's devices are those that were compared.
    """
    both = frames.stacked([own[list(strata)], peers[list(strata)]])
    stratum, theirs = np.split(frames.numbered(both, strata), [len(own)])
    every_stratum = Groups(theirs, np.arange(max(stratum.max(initial=0), theirs.max(initial=0)) + 1))
    usual = every_stratum.ordered(peers["median_ms"].to_numpy())
    matched = usual.counts[stratum] >= _LEAST_IN_STRATUM
    own, stratum = own[matched], stratum[matched]

    group = frames.numbered(own, by)
    devices = grouped(group, own["device_id"].to_numpy())
    excess = devices.medians(own["median_ms"].to_numpy() - usual.medians()[stratum])
    figures = across_devices.medians(own[list(by)].iloc[devices.row].assign(median_ms=excess), by)

    shares = sparse.csr_array((1 / usual.counts[stratum], (group, stratum)), (len(figures), every_stratum.size))
    peer_devices, concentration = _weights(shares, theirs, peers["device_id"].to_numpy())
    difference, widening = figures.pop("device_median_ms"), np.sqrt(1 + figures["devices"] * concentration)
    bounds = {name: difference + (figures[name] - difference) * widening for name in ("low_ms", "high_ms")}
    return figures.assign(peer_devices=peer_devices, difference_ms=difference, **bounds)


def _weights(shares: sparse.csr_array, stratum: Ints, device: Ints) -> tuple[Ints, Floats]:
    """How many peer devices each group was compared with, and the sum of the squares of their weights."""
    peer, distinct = pd.factorize(device)
    presence = sparse.csr_array((np.ones(len(peer)), (stratum, peer)), (shares.shape[1], len(distinct)))
    weights = shares @ presence
    return np.diff(weights.indptr), weights.power(2).sum(axis=1) / weights.sum(axis=1) ** 2
