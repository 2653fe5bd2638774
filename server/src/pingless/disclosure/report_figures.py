"""Makes a frame of figures fit for a report, which outsiders read."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pingless.disclosure.rules import FEWEST_WITH_BOUNDS, LEAST_DEVICES, rounded_devices
from pingless.query.dimensions import DIMENSIONS

# The columns that name a row, beside the dimensions.
LABELS = ("stage", "comparison", "basis", "measure", "percentile", "band")
# Each figure that may be shown, with its interval's bounds if it has any.
FIGURES = {
    "devices": (),
    "device_median_ms": ("low_ms", "high_ms"),
    "peer_devices": (),
    "peer_ms": (),
    "compared_devices": (),
    "difference_ms": ("difference_low_ms", "difference_high_ms"),
    "failure_rate": ("failure_low", "failure_high"),
    "peer_rate": (),
    "share": (),
    "idle_ms": (),
    "loaded_ms": ("loaded_low_ms", "loaded_high_ms"),
    "added_ms": ("added_low_ms", "added_high_ms"),
    "device_median_kbps": ("low_kbps", "high_kbps"),
}
# Rates are rounded to one part in this many.
_STEPS = {"failure_rate": 100, "share": 20}
_RENAMED = {"device_rate": "failure_rate", "low": "failure_low", "high": "failure_high"}
_OF_DIFFERENCES = {"low_ms": "difference_low_ms", "high_ms": "difference_high_ms"}


def releasable(frame: pd.DataFrame) -> pd.DataFrame:
    """Makes a frame safe to publish: drops groups of under five devices, and rounds or blanks the rest.

    Exact counts, times and rates could be subtracted from another report's to leave one device.
    """
    devices = np.minimum.reduce([frame[name].to_numpy() for name in frame.columns if name.endswith("devices")])
    kept, devices = frame[devices >= LEAST_DEVICES].reset_index(drop=True), devices[devices >= LEAST_DEVICES]
    kept = kept.rename(columns=_RENAMED | (_OF_DIFFERENCES if "difference_ms" in kept else {}))
    shown: dict[str, Any] = {name: kept[name] for name in keys_of(kept)}
    shown["devices"] = np.array([rounded_devices(count) for count in devices.tolist()], np.int64)
    for name, bounds in FIGURES.items():
        if name.endswith("devices") or name not in kept:
            continue
        has_enough = kept["devices_failing"].to_numpy() >= LEAST_DEVICES if name == "failure_rate" else True
        steps = _STEPS.get(name, 1)
        shown[name] = np.where(has_enough, np.round(steps * kept[name].to_numpy(float)) / steps + 0.0, np.nan)
        for bound, sign in zip(bounds, (-1, 1), strict=False):
            rounded = outwards(kept[bound].to_numpy(float), sign, steps)
            shown[bound] = np.where(has_enough & (devices >= FEWEST_WITH_BOUNDS), rounded, np.nan)
    return pd.DataFrame(shown)


def outwards(bounds: ArrayLike, sign: int, steps: int = 1) -> NDArray[np.float64]:
    """Rounds down (`sign` -1) or up (1) to whole parts in `steps`, with at most two significant digits."""
    values = -sign * steps * np.asarray(bounds, float)
    step = np.maximum(10 ** (np.floor(np.log10(np.maximum(np.abs(values), 1))) - 1), 1)
    return np.asarray(-sign * np.floor(values / step) * step / steps + 0.0)


def with_figures_of(main: pd.DataFrame, further: pd.DataFrame) -> pd.DataFrame:
    """Adds the figures of `further` to the matching rows of `main`. Both come from `releasable`.

    A difference keeps its own count of devices, since those that could be compared are often fewer.
    """
    keys = keys_of(further)
    plain = dict.fromkeys(keys, "object")
    further = further.rename(columns={"devices": "compared_devices"} if "difference_ms" in further else {})
    return main.astype(plain).merge(further.drop(columns="devices", errors="ignore").astype(plain), "left", keys)


def with_peers(own: pd.DataFrame, peers: pd.DataFrame) -> pd.DataFrame:
    """Adds the peers' figure to each row that they have too. Both come from `releasable`."""
    figure, name = ("failure_rate", "peer_rate") if "failure_rate" in own else ("device_median_ms", "peer_ms")
    theirs = {"devices": "peer_devices", figure: name}
    return with_figures_of(own, peers[[*keys_of(peers), *theirs]].rename(columns=theirs))


def largest_first(frame: pd.DataFrame) -> pd.DataFrame:
    """Sorts by rounded device count, then by name: an order by the exact counts would reveal them."""
    keys = keys_of(frame)
    return frame.sort_values(["devices", *keys], ascending=[False, *[True] * len(keys)], ignore_index=True)


def keys_of(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if name in DIMENSIONS or name in LABELS]
