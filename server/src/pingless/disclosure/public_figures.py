"""The figures of a public table's rows. Each is rounded, and is left out where an unusual device would show in it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pingless.disclosure.dictionary import DIRECTIONS, SPREAD, TAILS
from pingless.disclosure.publications import Row
from pingless.disclosure.rules import FEWEST_WITH_BOUNDS, LEAST_DEVICES, rounded_count, rounded_devices
from pingless.query import frames
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.statistics import load
from pingless.statistics.failures import device_faults
from pingless.statistics.inference import rate_interval
from pingless.statistics.intervals import median_interval
from pingless.statistics.reduction import per_device

_Key = tuple[Any, ...]
_Devices = dict[str, NDArray[Any]]

# Two means that differ by one device give that device's rate away. Rounding to a tenth of its weight or more blurs it.
# These are the parts in which a rate is given, from so many devices on.
_RATE_STEPS = {100: 1000, 10: 100, LEAST_DEVICES: 50}


def public_figures(study: Study, by: Sequence[str], where: Filter) -> list[Row]:
    """A row for each group in which five devices have a time.

    The rows are in order of name, since an order by size would reveal what the rounding hides.
    """
    quantiles = [percent / 100 for percent in TAILS]
    times = per_device(study, by, where, quantiles=quantiles)
    # That a name does not exist is mostly a right answer.
    faults = device_faults(study, by, where.excluding(outcome="nxdomain"))
    failures = {key: _failures(devices) for key, devices in _groups(faults, by)}
    delays = {group.key: group.figures for group in load.under_load(study, by, where)}
    rows = []
    for key, devices in _groups(times, by):
        row = dict(zip(by, key, strict=True)) | _times(devices) | failures.get(key, {})
        for direction in DIRECTIONS:
            if figures := delays.get((*key, direction)):
                row |= _under_load(direction, dict(zip(load.FIGURES, figures, strict=True)))
        rows.append(row)
    return rows


def _groups(cells: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[_Key, _Devices]]:
    """Each group of five devices or more, with its devices' own figures."""
    keys, members = frames.split(cells, by)
    figures = {str(name): cells[name].to_numpy() for name in cells.select_dtypes("number")}
    large = [number for number, places in enumerate(members) if len(places) >= LEAST_DEVICES]
    for number, key in zip(
        large, pa.Table.from_pandas(keys.iloc[large], preserve_index=False).to_pylist(), strict=True
    ):
        yield tuple(key.values()), {name: values[members[number]] for name, values in figures.items()}


def _times(devices: _Devices) -> Row:
    medians, samples = np.sort(devices["median_ms"]), devices["samples"]
    figures: Row = {
        "devices": rounded_devices(len(medians)),
        "samples": rounded_count(int(samples.sum())),
        "device_median_ms": _whole(np.median(medians)),
    }
    if len(medians) >= FEWEST_WITH_BOUNDS and (bounds := median_interval(medians.tolist())):
        figures["low_ms"], figures["high_ms"] = map(_whole, bounds)
    for percent, fewest in SPREAD.items():
        if len(medians) >= fewest:
            figures[f"device_median_p{percent}_ms"] = _whole(np.percentile(medians, percent))
    for percent, fewest in TAILS.items():
        if len(own := devices[f"p{percent}_ms"][samples >= fewest]) >= FEWEST_WITH_BOUNDS:
            figures[f"device_p{percent}_ms"] = _whole(np.median(own))
    return figures


def _failures(devices: _Devices) -> Row:
    failed, judged = (devices[name][devices["judged"] > 0] for name in ("failed", "judged"))
    if np.count_nonzero(failed) < LEAST_DEVICES:
        return {}
    steps = next(steps for fewest, steps in _RATE_STEPS.items() if len(judged) >= fewest)
    figures = {"failure_rate": np.round(steps * np.mean(failed / judged))}
    if len(judged) >= FEWEST_WITH_BOUNDS and (bounds := rate_interval(failed, judged)):
        figures |= {"failure_low": np.floor(steps * bounds[0]), "failure_high": np.ceil(steps * bounds[1])}
    return {name: float(parts) / steps for name, parts in figures.items()}


def _under_load(direction: str, exact: Row) -> Row:
    if exact["devices"] < LEAST_DEVICES:
        return {}
    bounds = ("added_low_ms", "added_high_ms") if exact["devices"] >= FEWEST_WITH_BOUNDS else ()
    figures: Row = {name: _whole(exact[name]) for name in ("idle_ms", "loaded_ms", "added_ms", *bounds)}
    figures |= {
        "devices": rounded_devices(exact["devices"]),
        "responsiveness": load.responsiveness(figures["loaded_ms"]),
    }
    return {f"{direction}_{name}": value for name, value in figures.items()}


def _whole(ms: float | np.floating[Any]) -> float:
    return float(round(ms))
