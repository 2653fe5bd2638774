"""Whole distributions, as exact quantiles."""

from collections.abc import Sequence

import pandas as pd

from pingless.errors import PinglessError
from pingless.query import frames, selection
from pingless.query.filter import TCP, Filter
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics import sampling
from pingless.statistics.marks import with_sources
from pingless.statistics.reduction import aggregated

_MOST_STEPS = 10_000


def distribution(
    study: Study,
    by: str | Sequence[str] = (),
    where: Filter = TCP,
    *,
    metric: str = "rtt",
    of: str = "samples",
    steps: int = 200,
) -> pd.DataFrame:
    """Each group's cumulative distribution: the time `ms` at each `fraction` from 0 to 1, in equal steps.

    It is `of` all `samples` pooled, or of the `devices`' own medians. Each row repeats its group's two counts.
    """
    engine, by = study.engine, checked(by)
    if of not in ("samples", "devices"):
        raise PinglessError(f"a distribution is of samples or devices, not {of!r}")
    if not 1 <= steps <= _MOST_STEPS:
        raise PinglessError(f"a distribution has from 1 to {_MOST_STEPS:,} steps")
    fractions = [step / steps for step in range(steps + 1)]
    timed = f"({sampling.timed(engine, by, where, metric)}) AS timed"
    cell = ", ".join(selection.quoted(["device_id", *by]))
    values = f"SELECT {cell}, 1 AS samples, sample_ms AS ms FROM {timed}"
    if of == "devices":
        median = f"({engine.percentiles('sample_ms', [0.5])})[1]"
        values = f"SELECT {cell}, count(*) AS samples, {median} AS ms FROM {timed} GROUP BY {cell}"
    groups = aggregated(study, by, values, ["sum(samples)::bigint", engine.percentiles("ms", fractions)])
    rows = [
        (*key, fraction, ms, samples, devices)
        for key, devices, _, (samples, times) in groups
        for fraction, ms in zip(fractions, times, strict=True)
    ]
    columns = frames.typed(by) | {"fraction": "double", "ms": "double", "samples": "int64", "devices": "int64"}
    return with_sources(frames.from_rows(rows, columns), study, [group.sources for group in groups for _ in fractions])
