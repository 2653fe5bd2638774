"""Exact latency figures for each group of measurements."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from pingless.query import selection
from pingless.query.counts import CONDITIONS, COUNTS
from pingless.query.dimensions import PERIODS
from pingless.query.engines import Engine
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.query.values import checked, sort_key
from pingless.statistics import sampling
from pingless.statistics.intervals import median_interval


class Figures(NamedTuple):
    attempts: int
    # Attempts with a usable time, and the devices that have one.
    samples: int
    devices: int
    # Over all samples pooled.
    median_ms: float | None
    p95_ms: float | None
    # The median of each device's own median, and its 95% interval.
    device_median_ms: float | None
    low_ms: float | None
    high_ms: float | None


@dataclass(frozen=True)
class Group:
    # One value for each dimension; None where it is unknown.
    key: tuple[str | int | bool | date | None, ...]
    figures: Figures
    # One for each name in `COUNTS`.
    counts: dict[str, int]
    # Where its devices' data came from, such as `agent` or `synthetic`.
    sources: tuple[str, ...] = field(default=(), compare=False)


def groups_of(study: Study, by: Sequence[str], where: Filter, metric: str, include_all: bool) -> list[Group]:
    """Summarises each group. They come in the order of their period, if `by` has one, and then busiest first."""
    by = checked(by)
    with study.instant():
        rows = study.engine.fetch(_query(study.engine, by, where, metric, include_all))
    groups = [_group(row[: len(by)], *row[len(by) or 1 :]) for row in rows]
    periods = [by.index(name) for name in PERIODS if name in by]
    return sorted(
        groups, key=lambda group: ([group.key[i] for i in periods], -group.figures.attempts, sort_key(by, group.key))
    )


def _query(engine: Engine, by: Sequence[str], where: Filter, metric: str, include_all: bool) -> str:
    attempts = sampling.samples(engine, by, where, metric, include_all)
    keys = selection.quoted(by)
    if not by:
        attempts, keys = f"SELECT *, true AS everything FROM ({attempts}) AS ungrouped", ["everything"]
    template = Path(__file__).with_name("summary.sql").read_text("utf-8")
    return template.format(
        attempts=attempts,
        keys=", ".join(keys),
        total_keys=", ".join(f"totals.{key}" for key in keys),
        same_keys=" AND ".join(f"totals.{key} IS NOT DISTINCT FROM pooled.{key}" for key in keys),
        percentiles=engine.percentiles("sample_ms", [0.5, 0.95]),
        counts=", ".join(f"count(*) FILTER (WHERE {test}) AS {name}" for name, test in CONDITIONS.items()),
        summed_counts=", ".join(f"sum({name})::bigint AS {name}" for name in COUNTS),
        count_names=", ".join(COUNTS),
    )


def _group(
    key: tuple[Any, ...],
    attempts: int,
    samples: int,
    pooled: list[float] | None,
    device_medians: list[float] | None,
    sources: list[str | None],
    *counts: int,
) -> Group:
    medians = sorted(device_medians or [])
    median_ms, p95_ms = pooled or (None, None)
    low_ms, high_ms = median_interval(medians) or (None, None)
    device_median_ms = statistics.median(medians) if medians else None
    figures = Figures(attempts, samples, len(medians), median_ms, p95_ms, device_median_ms, low_ms, high_ms)
    return Group(key, figures, dict(zip(COUNTS, counts, strict=True)), tuple(sorted(filter(None, sources))))
