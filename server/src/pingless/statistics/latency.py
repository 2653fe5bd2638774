"""Summaries and trends as data frames."""

from collections.abc import Sequence

import pandas as pd

from pingless.errors import PinglessError
from pingless.query import frames
from pingless.query.counts import COUNTS
from pingless.query.dimensions import PERIODS
from pingless.query.filter import TCP, Filter
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics.marks import with_sources
from pingless.statistics.summary import FIGURES, summarise


def latency(
    study: Study,
    by: str | Sequence[str] = (),
    where: Filter = TCP,
    *,
    metric: str = "rtt",
    include_all: bool = False,
    counts: bool = False,
) -> pd.DataFrame:
    """The figures of `pingless summary`: one row for each group, busiest first.

    `median_ms` and `p95_ms` pool all samples. `device_median_ms` is the median of each device's own median, and
    `low_ms` to `high_ms` is its 95% interval, which needs six devices. `metric` is `rtt`, `handshake`, `first-byte`,
    `setup`, `wait` or `after-connect`. `counts` adds the outcomes, and what each flag excluded or marked.
    """
    by = checked(by)
    groups = list(summarise(study, by, where, metric, include_all).groups)
    counted = COUNTS if counts else []
    columns = {name: "double" if name.endswith("_ms") else "int64" for name in [*FIGURES, *counted]}
    rows = [(*group.key, *group.figures, *group.counts[: len(counted)]) for group in groups]
    return with_sources(frames.from_rows(rows, frames.typed(by) | columns), study, [group.sources for group in groups])


def trend(
    study: Study, by: str | Sequence[str] = (), where: Filter = TCP, *, every: str = "day", metric: str = "rtt"
) -> pd.DataFrame:
    """`latency` for each UTC `day`, `week` (from Monday) or `month` that has attempts, in order of time."""
    if every not in PERIODS:
        raise PinglessError(f"a trend is by day, week or month, not {every!r}")
    return latency(study, [every, *checked(by)], where, metric=metric)
