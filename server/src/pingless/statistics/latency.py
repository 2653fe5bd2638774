"""Summaries, trends, delay under load and goodput as data frames."""

from collections.abc import Sequence

import pandas as pd

from pingless.errors import PinglessError
from pingless.query import frames
from pingless.query.counts import COUNTS
from pingless.query.dimensions import PERIODS
from pingless.query.filter import EVERYTHING, TCP, Filter
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics import load
from pingless.statistics.directions import Directed, keys_of
from pingless.statistics.goodput import FIGURES as GOODPUT_FIGURES
from pingless.statistics.goodput import goodput_steps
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
    `setup`, `wait` or `after-connect`. `counts` adds the outcomes, and what each flag excluded or marked. Times under
    heavy load are left out, unless you group or filter by `load`.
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


def loaded_delay(study: Study, by: str | Sequence[str] = (), where: Filter = EVERYTHING) -> pd.DataFrame:
    """The figures of `pingless summary --under-load`: one row for each group and `load_direction`.

    Each device's TCP and QUIC handshakes under heavy load are set against its idle ones, on the same link and to the
    same destination. `idle_ms`, `loaded_ms` and `added_ms` are the median device's, and the last two have a 95%
    interval. `rpm` and `responsiveness` grade `loaded_ms` on the IETF's steps. Only `added_ms` shows a queue.
    """
    types = dict.fromkeys(("devices", "samples", "rpm"), "int64") | {"responsiveness": "string"}
    columns = {name: types.get(name, "double") for name in load.FIGURES}
    return _by_direction(study, by, columns, load.under_load(study, checked(by), where))


def goodput(study: Study, by: str | Sequence[str] = (), where: Filter = EVERYTHING) -> pd.DataFrame:
    """The figures of `pingless summary --kind transfer`: one row for each group and `load_direction`.

    `device_median_kbps` is the lower end of the median device's median step, and `low_kbps` to `high_kbps` is its 95%
    interval. `transfer_rtt_ms` is the kernel's round trip during the transfers, where it could be trusted.
    """
    types = dict.fromkeys(("devices", "transfers", "device_median_kbps"), "int64")
    columns = {name: types.get(name, "double") for name in GOODPUT_FIGURES}
    return _by_direction(study, by, columns, goodput_steps(study, checked(by), where))


def _by_direction(
    study: Study, by: str | Sequence[str], columns: dict[str, str], groups: Sequence[Directed]
) -> pd.DataFrame:
    frame = frames.from_rows([(*each.key, *each.figures) for each in groups], frames.typed(keys_of(by)) | columns)
    return with_sources(frame, study, [each.sources for each in groups])
