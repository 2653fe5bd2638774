"""Reduces attempts to a few numbers for each device, in the engine. Every interval starts from these."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from pingless.errors import PinglessError
from pingless.query import frames, selection
from pingless.query.filter import TCP, Filter
from pingless.query.study import Study
from pingless.query.values import checked, sort_key
from pingless.statistics import sampling
from pingless.statistics.marks import sources_of, with_device_sources


def per_device(
    study: Study,
    by: str | Sequence[str] = (),
    where: Filter = TCP,
    *,
    metric: str = "rtt",
    quantiles: Sequence[float] = (),
    include_all: bool = False,
) -> pd.DataFrame:
    """One row, in no order, for each device that has a sample in a group.

    The columns are the dimensions, `device_id`, `samples`, `median_ms`, and one such as `p10_ms` for each quantile.
    """
    engine, by = study.engine, checked(by)
    if not all(0 <= fraction <= 1 for fraction in quantiles):
        raise PinglessError("a quantile is a number from 0 to 1")
    fractions = {"median_ms": 0.5} | {f"p{100 * fraction:g}_ms": float(fraction) for fraction in quantiles}
    keys = ", ".join(selection.quoted([*by, "device_id"]))
    # With the device first, a sort seldom has to compare names.
    grouping = ", ".join(selection.quoted(["device_id", *by]))
    query = f"""
        SELECT {keys}, samples, {", ".join(f"times[{place + 1}]" for place in range(len(fractions)))}
        FROM (
            SELECT {keys}, count(*) AS samples, {engine.percentiles("sample_ms", list(fractions.values()))} AS times
            FROM ({sampling.timed(engine, by, where, metric, include_all)}) AS samples
            GROUP BY {grouping}
        ) AS reduced
    """
    columns = frames.typed([*by, "device_id"]) | {"samples": "int64"} | dict.fromkeys(fractions, "double")
    with study.instant():
        return with_device_sources(frames.queried(engine, query, columns), study)


def device_totals(
    study: Study, by: Sequence[str], where: Filter, inputs: Sequence[str], counts: Mapping[str, str]
) -> pd.DataFrame:
    """Computes `counts`, which are SQL aggregates over the columns `inputs`, for each device in each group."""
    engine, keys = study.engine, selection.quoted([*by, "device_id"])
    attempts = selection.rows(engine, [*by, "device_id", *inputs], where)
    query = f"SELECT {', '.join([*keys, *counts.values()])} FROM ({attempts}) AS attempts GROUP BY {', '.join(keys)}"
    return frames.queried(engine, query, frames.typed([*by, "device_id"]) | dict.fromkeys(counts, "int64"))


class Aggregated(NamedTuple):
    key: tuple[Any, ...]
    devices: int
    sources: set[str]
    figures: tuple[Any, ...]


def aggregated(study: Study, by: Sequence[str], rows: str, figures: Sequence[str]) -> list[Aggregated]:
    """Aggregates over the query `rows`, which has the dimensions and `device_id`, in the groups' natural order."""
    keys, at = selection.quoted(by), len(by)
    selected = ", ".join([*keys, "array_agg(DISTINCT device_id)", *figures])
    grouping = f"GROUP BY {', '.join(keys)}" if by else ""
    with study.instant():
        groups = study.engine.fetch(f"SELECT {selected} FROM ({rows}) AS selected {grouping}")
        source_of = study.device_sources()
    found = [
        Aggregated(row[:at], len(row[at]), sources_of(row[at], source_of), row[at + 1 :]) for row in groups if row[at]
    ]
    return sorted(found, key=lambda group: sort_key(by, group.key))
