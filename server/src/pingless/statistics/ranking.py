"""Ranks groups by latency, leaving out those with no name and times that end at a SYN proxy."""

from collections.abc import Sequence

import pandas as pd

from pingless.query.filter import TCP, Filter
from pingless.query.study import Study
from pingless.query.values import checked
from pingless.statistics.latency import latency
from pingless.statistics.proxies import proxied_isps


def ranking(
    study: Study, by: str | Sequence[str], where: Filter = TCP, *, metric: str = "rtt", top: int | None = 15
) -> pd.DataFrame:
    """The rows of `latency` for the `top` groups by devices, fastest first.

    Groups with no name or no sample are left out, and so are the connect times of ISPs where a proxy answers the SYN.
    """
    by = checked(by)
    with study.instant():
        proxied = proxied_isps(study.engine, where, metric)
        frame = latency(study, by, where.excluding(isp=proxied), metric=metric)
    known = frame[frame[list(by[:1])].notna().all(axis="columns") & (frame["devices"] > 0)]
    largest = known.sort_values("devices", ascending=False, kind="stable").iloc[:top]
    return with_proxy_note(largest.sort_values("device_median_ms", kind="stable", ignore_index=True), proxied)


def with_proxy_note(frame: pd.DataFrame, proxied: Sequence[str]) -> pd.DataFrame:
    if proxied:
        frame.attrs["notes"] = [f"Left out, since a proxy answers the SYN there: {', '.join(proxied)}."]
    return frame
