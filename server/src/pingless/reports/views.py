"""A view is some attempts and one thing to measure of them. It gives the same figures for a subject and its peers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pingless.disclosure.report_figures import releasable
from pingless.query import frames
from pingless.query.filter import Filter, Values
from pingless.query.study import Study
from pingless.statistics import across_devices
from pingless.statistics.directions import keys_of
from pingless.statistics.failures import device_faults
from pingless.statistics.goodput import device_goodputs
from pingless.statistics.load import device_delays
from pingless.statistics.reduction import per_device

_PERCENTILES = (25, 50, 70, 80, 90, 95)
_BANDS = ("Best quarter", "Second", "Third", "Worst quarter")
# Rows can also be split by these two, which are not dimensions: by each device's percentiles, or by its rank.
_SPLITS = ("percentile", "band")
# The query for each device's figures of a busy link, and its columns after the count of samples.
_DIRECTED = {
    "load": (device_delays, dict.fromkeys(("idle_ms", "loaded_ms", "added_ms"), "double")),
    "goodput": (device_goodputs, {"median_kbps": "int64", "rtt_ms": "double"}),
}


class Measure(NamedTuple):
    name: str
    symptom: str
    axis: str
    # Each device's own figure: a time, or a count and the count that it is a share of.
    column: str
    out_of: str | None = None
    # That a name does not exist is mostly a right answer, but it is also how a resolver blocks one.
    counts_nxdomain: bool = False


MEDIAN = Measure("median", "delay", "Median time (ms)", "median_ms")
TAIL = Measure("95th percentile", "tail", "95th percentile (ms)", "p95_ms")
FAILED = Measure("failed", "failures", "Attempts that failed", "failed", "judged")
FAILED_OR_DENIED = FAILED._replace(counts_nxdomain=True)
RESENT = Measure("sent again", "loss", "First packets sent again", "resent", "answered")
ADDED = Measure("delay added", "load", "Delay added (ms)", "added_ms")
IDLE_AND_LOADED = ADDED._replace(name="idle and loaded")
GOODPUT = Measure("goodput", "goodput", "Speed", "median_kbps")
# Each symptom as the diagnosis measures it.
MEASURES = {each.symptom: each for each in (MEDIAN, TAIL, FAILED_OR_DENIED, RESENT, ADDED)}


@dataclass(frozen=True)
class View:
    where: Filter
    metric: str = "rtt"
    measure: Measure = MEDIAN

    @property
    def kind(self) -> str | None:
        return self.where.kind

    def narrow(self, **only: Values) -> Self:
        return replace(self, where=self.where.narrow(**only))

    def known(self, *dimensions: str) -> Self:
        return replace(self, where=self.where.excluding(**dict.fromkeys(dimensions)))

    def measuring(self, measure: Measure) -> Self:
        return replace(self, measure=measure)

    def within(self, where: Filter) -> Self:
        own = self.where
        return replace(self, where=where.of_kind(own.kind).narrow(**own.only).excluding(**own.without))


def cells_of(study: Study, view: View, by: Sequence[str]) -> pd.DataFrame:
    """Each device's own figures in each group. They are computed once, and views that can share them do."""
    dimensions, where = [name for name in by if name not in _SPLITS], view.where
    if view.measure.symptom in _DIRECTED:
        return _directed_cells(study, view, [name for name in dimensions if name != "load_direction"])
    if view.measure.out_of:
        where = where if view.measure.counts_nxdomain else where.excluding(outcome="nxdomain")
        return study.engine.remembered(
            repr(("faults", dimensions, where)), lambda: device_faults(study, dimensions, where)
        )
    has_tail = view.measure is TAIL or {"kind", "isp"}.issuperset(dimensions)
    quantiles = [each / 100 for each in _PERCENTILES] if has_tail else []
    return study.engine.remembered(
        repr(("times", dimensions, where, view.metric, quantiles)),
        lambda: per_device(study, dimensions, where, metric=view.metric, quantiles=quantiles),
    )


def _directed_cells(study: Study, view: View, by: Sequence[str]) -> pd.DataFrame:
    """These always keep downloads and uploads apart."""
    engine, (query, figures) = study.engine, _DIRECTED[view.measure.symptom]
    columns = frames.typed([*keys_of(by), "device_id"]) | {"samples": "int64"} | figures
    key = repr((view.measure.symptom, by, view.where))
    return engine.remembered(key, lambda: frames.queried(engine, query(engine, by, view.where), columns))


def summed(cells: pd.DataFrame, measure: Measure, by: Sequence[str]) -> pd.DataFrame:
    """The releasable figure of each group."""
    if "percentile" in by:
        parts = [cells.assign(percentile=each, time_ms=cells[f"p{each}_ms"]) for each in _PERCENTILES]
        return releasable(across_devices.medians(pd.concat(parts, ignore_index=True), by, "time_ms"))
    if "band" in by:
        own = (cells[measure.column] / (cells[measure.out_of] if measure.out_of else 1)).dropna()
        places = np.argsort(np.argsort(own.to_numpy(), kind="stable")) * len(_BANDS) // max(len(own), 1)
        cells = cells.loc[own.index].assign(band=pd.Categorical.from_codes(places.tolist(), pd.Index(_BANDS), True))
    if measure is IDLE_AND_LOADED:
        return releasable(_idle_and_loaded(cells, by))
    if measure is GOODPUT:
        return releasable(_median_steps(cells, by))
    if measure.out_of:
        return releasable(across_devices.rates(cells, by, measure.column, measure.out_of))
    return releasable(across_devices.medians(cells, by, measure.column))


def _idle_and_loaded(cells: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    figures = across_devices.medians(cells, by, "idle_ms").rename(columns={"device_median_ms": "idle_ms"})
    for name in ("loaded", "added"):
        each = across_devices.medians(cells, by, f"{name}_ms")
        figures[[f"{name}_ms", f"{name}_low_ms", f"{name}_high_ms"]] = each[["device_median_ms", "low_ms", "high_ms"]]
    return figures


def _median_steps(cells: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Of two middle steps the lower is the median, as in `summary`, since none lies between."""
    figures = across_devices.medians(cells, by, "median_kbps").drop(columns="device_median_ms")
    middles = cells["median_kbps"].groupby(frames.numbered(cells, by)).quantile(0.5, interpolation="lower")
    figures = figures.rename(columns={"low_ms": "low_kbps", "high_ms": "high_kbps"})
    return figures.assign(device_median_kbps=middles.to_numpy())
