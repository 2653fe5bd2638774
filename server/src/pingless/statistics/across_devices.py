"""Sums up devices' own figures, with each device counted once. The cells come from `reduction`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pingless.query import frames
from pingless.statistics.inference import rate_interval
from pingless.statistics.intervals import interval_rank


def medians(cells: pd.DataFrame, by: Sequence[str], column: str = "median_ms") -> pd.DataFrame:
    """Each group's `devices`, the median of their values of `column`, and its 95% interval, as `latency` has them."""
    keys, group = frames.keyed(cells, by)
    values, devices = cells[column].to_numpy(), np.bincount(group, minlength=len(keys))
    ordered, starts = values[np.lexsort((values, group))], np.cumsum(devices) - devices
    ranks = np.array([interval_rank(count) for count in devices.tolist()], int)
    return keys.assign(
        devices=devices,
        device_median_ms=(ordered[starts + (devices - 1) // 2] + ordered[starts + devices // 2]) / 2,
        low_ms=np.where(ranks, ordered[starts + ranks - 1], np.nan),
        high_ms=np.where(ranks, ordered[starts + devices - np.maximum(ranks, 1)], np.nan),
    )


def rates(cells: pd.DataFrame, by: Sequence[str], hits: str = "failed", of: str = "judged") -> pd.DataFrame:
    """Each group's mean of devices' own shares of `hits`, its 95% interval, and how many devices have a hit."""
    keys, group = frames.keyed(cells, by)
    used = np.flatnonzero(cells[of].to_numpy() > 0)
    used = used[np.argsort(group[used], kind="stable")]
    group, hit, tried = group[used], cells[hits].to_numpy()[used], cells[of].to_numpy()[used]
    devices = np.bincount(group, minlength=len(keys))
    ends = np.cumsum(devices).tolist()
    runs = (slice(end - count, end) for count, end in zip(devices.tolist(), ends, strict=True))
    bounds = np.array([rate_interval(hit[run], tried[run]) or (np.nan, np.nan) for run in runs]).reshape(-1, 2)
    return keys.assign(
        devices=devices,
        device_rate=np.bincount(group, hit / tried, len(keys)) / np.where(devices, devices, np.nan),
        low=bounds[:, 0],
        high=bounds[:, 1],
        devices_failing=np.bincount(group[hit > 0], minlength=len(keys)),
    )
