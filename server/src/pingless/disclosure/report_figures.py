"""Makes a frame of figures fit for a report, which outsiders read."""

import numpy as np
import pandas as pd

from pingless.disclosure.rules import LEAST_DEVICES, rounded_devices
from pingless.query.dimensions import DIMENSIONS

# The columns that name a row, beside the dimensions.
LABELS = ("stage", "comparison", "basis")
# Each figure that may be shown, with its interval's bounds if it has any.
FIGURES = {
    "devices": (),
    "device_median_ms": ("low_ms", "high_ms"),
    "difference_ms": ("difference_low_ms", "difference_high_ms"),
    "failure_rate": ("failure_low", "failure_high"),
    "share": (),
}
# Among fewer devices, the bounds of an interval are the fastest and the slowest one's own figures.
_FEWEST_WITH_BOUNDS = 10
# Rates are rounded to one part in this many.
_STEPS = {"failure_rate": 100, "share": 20}
_RENAMED = {"device_rate": "failure_rate", "low": "failure_low", "high": "failure_high"}


def releasable(frame: pd.DataFrame) -> pd.DataFrame:
    """Makes a frame safe to publish: drops groups of under five devices, and rounds or blanks the rest.

    Exact counts, times and rates could be subtracted from another report's to leave one device.
    """
    frame = frame.rename(columns=_RENAMED)
    frame = frame.assign(devices=frame.filter(regex="devices$").min(axis="columns"))
    if "difference_ms" in frame:
        frame = frame.rename(columns={"low_ms": "difference_low_ms", "high_ms": "difference_high_ms"})
    kept = frame[frame["devices"] >= LEAST_DEVICES].reset_index(drop=True)
    shown = kept[keys_of(kept)].assign(devices=kept["devices"].map(rounded_devices).astype("int64"))
    for name, bounds in FIGURES.items():
        if name == "devices" or name not in kept:
            continue
        steps = _STEPS.get(name, 1)
        shown[name] = (steps * kept[name]).round() / steps + 0.0
        for bound, sign in zip(bounds, (1, -1), strict=False):
            outwards = sign * _rounded_down(sign * steps * kept[bound]) / steps + 0.0
            shown[bound] = outwards.where(kept["devices"] >= _FEWEST_WITH_BOUNDS)
    if "failure_rate" in shown:
        shown.loc[kept["devices_failing"] < LEAST_DEVICES, ["failure_rate", *FIGURES["failure_rate"]]] = np.nan
    return shown


def with_figures_of(main: pd.DataFrame, further: pd.DataFrame) -> pd.DataFrame:
    """Adds the figures of `further` to the matching rows of `main`. Both come from `releasable`."""
    keys = keys_of(further)
    plain = dict.fromkeys(keys, "object")
    return main.astype(plain).merge(further.drop(columns="devices").astype(plain), "left", keys)


def largest_first(frame: pd.DataFrame) -> pd.DataFrame:
    """Sorts by rounded device count, then by name: an order by the exact counts would reveal them."""
    keys = keys_of(frame)
    return frame.sort_values(["devices", *keys], ascending=[False, *[True] * len(keys)], ignore_index=True)


def keys_of(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if name in DIMENSIONS or name in LABELS]


def _rounded_down(values: "pd.Series[float]") -> "pd.Series[float]":
    """Rounds down to a whole number with at most two significant digits."""
    step = np.maximum(10 ** (np.floor(np.log10(values.abs().clip(lower=1))) - 1), 1)
    return pd.Series(values // step * step)
