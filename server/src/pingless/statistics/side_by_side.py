"""The figures of `pingless compare`: the median, tail and failure rate of two matched sides, from one reading."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from pingless.query import frames, selection
from pingless.query.filter import Filter, listed
from pingless.query.networks import renaming
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics import sampling, weighted
from pingless.statistics.comparison import Design, contrast_of_medians, in_strata, matched
from pingless.statistics.failures import TESTS
from pingless.statistics.groups import Groups
from pingless.statistics.inference import Array
from pingless.statistics.proxies import proxied_isps
from pingless.statistics.weighted import Difference

FIGURES = ("median_ms", "p95_ms", "failure_rate")

_QUERY = Path(__file__).with_name("side_by_side.sql").read_text("utf-8")
_TAIL = 0.95


class Figure(NamedTuple):
    # The value of each dimension that the comparison is grouped by.
    key: tuple[Any, ...]
    # One of `FIGURES`.
    name: str
    contrast: Difference
    a_devices: int
    b_devices: int
    strata: int


class SideBySide(NamedTuple):
    figures: list[Figure]
    # For each side: its attempts, and how many of them had a match on the other.
    attempts: tuple[int, int]
    matched: tuple[int, int]
    # The ISPs among those compared on which a proxy answers the SYN.
    proxied: list[str]


def side_by_side(study: Study, design: Design, by: Sequence[str] = (), metric: str = "rtt") -> SideBySide:
    """The median is that of `compare`. A figure for which nothing matches is left out."""
    by = checked(by)
    match = checked([*design.match, *by])
    with study.instant():
        proxied = sorted({isp for where in design[:2] for isp in _proxied(study, where)})
        # A proxy accepts every connection, which would flatter its ISP beside another.
        unjudged = [] if design.paired else proxied
        sides, lists = zip(
            *(cells_with_times(study, where, match, metric, unjudged) for where in design[:2]), strict=True
        )
    samples = Samples(pa.chunked_array([chunk for side in lists for chunk in side], pa.list_(pa.float64())))
    cells = in_strata(sides, match)
    timed = matched(cells[samples.sizes[cells.index] > 0], design.paired)
    judged = matched(cells[cells["judged"] > 0], design.paired)
    figures = [
        *(each for key, group in _groups(timed, by) for each in _times(key, group, samples, design.paired)),
        *(_failures(key, group, design.paired) for key, group in _groups(judged, by)),
    ]
    used = np.zeros(len(samples.sizes), bool)
    used[timed.index] = used[judged.index] = True
    (a, b), (a_used, b_used) = (side["attempts"].to_numpy() for side in sides), np.split(used, [len(sides[0])])
    return SideBySide(figures, (int(a.sum()), int(b.sum())), (int(a @ a_used), int(b @ b_used)), proxied)


def _proxied(study: Study, where: Filter) -> list[str]:
    """The ISPs with a SYN proxy, less those that the filter has no use for."""
    proxied, named = proxied_isps(study.engine, where), listed(where.only).get("isp")
    if named is None:
        return proxied
    meant = renaming.meant_by(study.engine, "isp", [name for name in named if name is not None])
    return [isp for isp in proxied if isp in meant]


def cells_with_times(
    study: Study, where: Filter, match: Sequence[str], metric: str, unjudged: Sequence[str]
) -> tuple[pd.DataFrame, list[pa.Array]]:
    """One side's cells, and each one's list of times, which would be slow to hold in a frame."""
    engine = study.engine
    is_judged = TESTS["judged"]
    dimensions = list(match)
    if unjudged:
        dimensions = list(checked([*match, "isp"]))
        is_judged += f" AND isp NOT IN ({', '.join(map(engine.literal, unjudged))})"
    query = _QUERY.format(
        keys=", ".join(selection.quoted(["device_id", *match])),
        judged=is_judged,
        failed=f"{is_judged} AND {TESTS['failed']}",
        attempts=sampling.samples(engine, dimensions, sampling.unloaded(dimensions, where), metric),
    )
    columns = frames.typed(["device_id", *match]) | dict.fromkeys(("attempts", "judged", "failed"), "int64")
    lists = []

    def without_lists() -> Iterator[pa.RecordBatch]:
        for batch in engine.stream(query, columns | {"times": "doubles"}):
            lists.append(batch["times"])
            yield batch.drop_columns("times")

    return frames.from_batches(without_lists(), columns), lists


class Samples:
    """Every cell's times, by the cell's place."""

    def __init__(self, lists: pa.ChunkedArray) -> None:
        self.sizes: Array = compute.list_value_length(lists).fill_null(0).to_numpy()
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._times: Array = compute.list_flatten(lists).to_numpy()

    def of(self, cells: Array) -> Array:
        sizes = self.sizes[cells]
        return np.asarray(
            self._times[np.repeat(self._starts[cells] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())]
        )


def _groups(cells: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
    keys, members = frames.split(cells, by)
    for place, group in enumerate(members):
        yield tuple(_plain(keys[name].iloc[place]) for name in by), cells.take(group)


def _plain(value: Any) -> Any:
    if pd.isna(value):
        return None
    return value.date() if isinstance(value, pd.Timestamp) else value.item() if isinstance(value, np.generic) else value


class _Matched:
    """One group's cells, with its devices and strata counted from 0."""

    def __init__(self, cells: pd.DataFrame, attempts: Array, paired: bool) -> None:
        self.device, devices = pd.factorize(cells["device_id"].to_numpy(), sort=True)
        self.stratum, strata = pd.factorize(cells["stratum"].to_numpy())
        self.is_b = cells["is_b"].to_numpy()
        self.sides, self.devices = (~self.is_b, self.is_b), len(devices)
        self.weights = weighted.cell_weights(self.device, self.stratum, self.is_b, attempts, paired)
        a, b = (int(np.count_nonzero(np.bincount(self.device[side]))) for side in self.sides)
        self.counts = a, b, len(strata)


def _times(key: tuple[Any, ...], group: pd.DataFrame, samples: Samples, paired: bool) -> list[Figure]:
    places = group.index.to_numpy()
    sizes, times = samples.sizes[places], samples.of(places)
    cells = _Matched(group, sizes, paired)
    cell_of = np.repeat(np.arange(len(places)), sizes)
    medians = Groups(cell_of, np.cumsum(sizes) - sizes).medians(times)
    median = Difference(*contrast_of_medians(cells.device, cells.stratum, cells.is_b, medians, paired))
    tails = (
        weighted.quantile(cells.device[on], cells.weights[on], times[on[cell_of]], sizes[on], _TAIL, cells.devices)
        for on in cells.sides
    )
    return [
        Figure(key, "median_ms", median, *cells.counts),
        Figure(key, "p95_ms", weighted.difference(*tails), *cells.counts),
    ]


def _failures(key: tuple[Any, ...], group: pd.DataFrame, paired: bool) -> Figure:
    failed, judged = group["failed"].to_numpy(), group["judged"].to_numpy()
    cells = _Matched(group, judged, paired)
    rates = (
        weighted.rate(cells.device[on], cells.weights[on], failed[on], judged[on], cells.devices) for on in cells.sides
    )
    return Figure(key, "failure_rate", weighted.difference(*rates), *cells.counts)
