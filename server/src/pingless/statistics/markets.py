"""Puts the ISPs of one country on one scale, although their users go to different destinations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from pingless.query import frames
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.statistics.comparison import strata_of, to_known_destinations
from pingless.statistics.groups import Floats, Groups, Ints, Mask, grouped, only, others_centres
from pingless.statistics.side_by_side import Samples, cells_with_times

# Only ISPs on the same sort of link are compared. A seat is one ISP on one link.
LINK = ("network", "radio")
SEAT = (*LINK, "isp")

# With three devices, no single one is the median.
_LEAST_IN_STRATUM = 3
_ROUNDS = 30
# With fewer attempts the slowest twentieth is seldom seen, which would flatter an ISP whose users are less active.
_TAIL, _LEAST_FOR_TAIL = 0.95, 20


def levelled_times(study: Study, where: Filter, metric: str) -> pd.DataFrame:
    """Each device's `median_ms` and `p95_ms` in each seat, had all its attempts gone to the link's typical destination.

    Only destinations that two ISPs share are used, so a device that has none has no row.
    """
    strata = strata_of(where)
    cells, lists = cells_with_times(study, where, ["isp", *strata], metric, ())
    samples = Samples(pa.chunked_array(lists, pa.list_(pa.float64())))
    cells = to_known_destinations(cells[samples.sizes > 0], strata)
    sizes, times = samples.sizes[cells.index], samples.of(cells.index.to_numpy())
    attempts = Groups(np.repeat(np.arange(len(cells)), sizes), np.cumsum(sizes) - sizes)
    link, seat, stratum = (grouped(frames.numbered(cells, keys)) for keys in (LINK, SEAT, strata))

    usual = _usual_times(link, seat, stratum, attempts.medians(times))
    distance = usual - link.medians(usual)[link.of]
    devices = grouped(seat.of, cells["device_id"].to_numpy())
    ordered = Groups(devices.of[attempts.of], devices.row).ordered((times - distance[attempts.of]).clip(0))
    part, below = np.modf(_TAIL * (ordered.counts - 1))
    low, high = ordered.at(below.astype(int)), ordered.at(np.ceil(below + part).astype(int))
    levelled = cells[[*SEAT, "device_id"]].iloc[devices.row]
    tails = only(low + part * (high - low), ordered.counts >= _LEAST_FOR_TAIL)
    return levelled.assign(median_ms=ordered.medians(), p95_ms=tails)[ordered.counts > 0]


def _usual_times(link: Groups, seat: Groups, stratum: Groups, medians: Floats) -> Floats:
    """For each cell, the part of its time that is due to its destination, or NaN.

    A median polish takes each ISP's own part out first. Otherwise a destination would seem slow because the slowest
    ISP's users favour it, and would then excuse that ISP.
    """
    pairs = grouped(seat.of, stratum.of)
    ordered = pairs.ordered(medians)
    seats, strata = pairs.within(seat), pairs.within(stratum)
    is_known = ordered.counts >= _LEAST_IN_STRATUM
    is_shared = is_known & (strata.total(is_known)[strata.of] > 1)
    is_linked = _in_largest_part(seat.within(link), seats, strata, is_shared)
    times = only(ordered.medians(), is_shared & is_linked[seats.of])
    usual: Floats = np.zeros(strata.size)
    ones = np.ones(pairs.size)
    for _ in range(_ROUNDS):
        usual = strata.means(times - seats.medians(times - usual[strata.of])[seats.of], ones)
    return np.asarray(usual[stratum.of])


def _in_largest_part(links: Groups, seats: Groups, strata: Groups, is_shared: Mask) -> Mask:
    """Marks the most seats of each link that shared destinations join. Any others have no common scale with them."""
    # This takes a tenth of a second to import, which other reports need not pay.
    from scipy.sparse import csgraph

    presence = sparse.csr_array((is_shared * 1.0, (seats.of, strata.of)), (seats.size, strata.size))
    part: Ints = csgraph.connected_components(presence @ presence.T > 0, directed=False)[1]
    order = np.lexsort((part, np.bincount(part)[part]))
    largest = np.empty(links.size, part.dtype)
    largest[links.of[order]] = part[order]
    return np.asarray(part == largest[links.of])


def with_others_rates(cells: pd.DataFrame, strata: Sequence[str]) -> pd.DataFrame:
    """Each device's `failed` and `judged` attempts in each seat, at the destinations that other ISPs share.

    `expected` is how many would have failed at those others' rates, and `others_failing` is how many of their devices
    had a failure there. `cells` is from `device_faults`, by ISP and these strata.
    """
    cells = to_known_destinations(cells[cells["judged"] > 0], strata)
    failed, judged, device = (cells[name].to_numpy() for name in ("failed", "judged", "device_id"))
    seat, stratum = (grouped(frames.numbered(cells, keys)) for keys in (SEAT, strata))
    pairs = grouped(seat.of, stratum.of)
    rates, others = (each[pairs.of] for each in others_centres(stratum, pairs, failed / judged, np.ones(len(cells))))
    is_shared = others >= _LEAST_IN_STRATUM

    def others_failing(own: int) -> int:
        is_used = stratum.total(is_shared & (seat.of == own)) > 0
        return len(np.unique(device[(failed > 0) & (seat.of != own) & is_used[stratum.of]]))

    failing = np.array([others_failing(each) for each in range(seat.size)], int)[seat.of]
    shared = cells.assign(expected=rates * judged, others_failing=failing)[is_shared]
    totals = dict.fromkeys(("failed", "judged", "expected"), "sum") | {"others_failing": "first"}
    return shared.groupby([*SEAT, "device_id"], observed=True, dropna=False).agg(totals).reset_index()
