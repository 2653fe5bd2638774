"""Finds the day on which each fault began or ended, from the devices that were measuring on both sides of it."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from pingless.diagnosis.findings import Finding
from pingless.query import frames
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.statistics.cells import attempts
from pingless.statistics.groups import Floats, Groups, Ints, grouped, only

_LINK = ("network", "radio", "isp", "country")
_DESTINATION = ("hosting", "domain")
_LEAST_DEVICES = 6
# A subject with many times this number of devices is dated from a sample of about this many.
_ENOUGH_DEVICES = 300


def dated(study: Study, where: Filter, findings: list[Finding]) -> list[Finding]:
    if not findings:
        return []
    days = _daily_medians(study, where, findings)
    return [_dated(finding, days) for finding in findings]


def _stride(finding: Finding) -> int:
    return max(1, finding.devices // _ENOUGH_DEVICES)


def _daily_medians(study: Study, where: Filter, findings: list[Finding]) -> pd.DataFrame:
    """Reads each device's daily medians for all findings in one scan. Destinations of no finding are merged."""
    engine = study.engine

    def is_about(finding: Finding) -> str:
        tests = [f"{name} = {engine.literal(value)}" for name, value in finding.names.items()]
        tests += [f"kind {'=' if finding.evidence.measure == 'dns' else '<>'} 'dns'"]
        return f"({' AND '.join(tests)} AND device_id % {_stride(finding)} = 0)"

    def kept(name: str) -> str:
        values = ", ".join(sorted({engine.literal(getattr(each, name)) for each in findings if getattr(each, name)}))
        return f"CASE WHEN kind <> 'dns' AND {name} IN ({values}) THEN {name} END" if values else "NULL::text"

    keys = ", ".join(["device_id", "day", "is_dns", *_LINK, "named_hosting", "named_domain"])
    query = f"""
        SELECT {keys}, ({engine.percentiles("sample_ms", [0.5])})[1]
        FROM (
            SELECT *, kind = 'dns' AS is_dns, {kept("hosting")} AS named_hosting, {kept("domain")} AS named_domain
            FROM ({attempts(study, ["day", *_LINK, *_DESTINATION], where)}) AS attempts
            WHERE {" OR ".join(dict.fromkeys(map(is_about, findings)))}
        ) AS named
        GROUP BY {keys}
    """
    names = dict.fromkeys([*_LINK, *_DESTINATION], "string")
    return frames.queried(
        engine, query, {"device_id": "int32", "day": "date32", "is_dns": "bool", **names, "ms": "double"}
    )


def _dated(finding: Finding, days: pd.DataFrame) -> Finding:
    device = days["device_id"].to_numpy()
    own = (days["is_dns"].to_numpy() == (finding.evidence.measure == "dns")) & (device % _stride(finding) == 0)
    for name, value in finding.names.items():
        own &= (days[name] == value).to_numpy()
    calendar, day = np.unique(days["day"].to_numpy()[own].astype("datetime64[D]"), return_inverse=True)
    if len(calendar) < 2:
        return finding
    series = grouped(device[own], *(days[name].cat.codes.to_numpy()[own] for name in (*_LINK, *_DESTINATION)))
    ms = days["ms"].to_numpy()[own]

    place = _likeliest_step(series, day, ms, finding.excess_ms or 0)
    steps = series.medians(only(ms, day >= place)) - series.medians(only(ms, day < place))
    steps = grouped(device[own][series.row]).medians(steps)
    enough = max(_LEAST_DEVICES, np.count_nonzero(~np.isnan(steps)) * 2 / 3)
    if np.count_nonzero(steps > (finding.excess_ms or 0) / 2) >= enough:
        return replace(finding, began=_midnight(calendar[place]))
    if np.count_nonzero(steps < -(finding.excess_ms or 0) / 2) >= enough:
        return replace(finding, ended=_midnight(calendar[place - 1] + 1))
    return finding


def _likeliest_step(series: Groups, day: Ints, ms: Floats, excess_ms: float) -> int:
    """Finds the change point by least squares, with a separate mean for each series. Returns the first day after it."""
    # Clipping keeps an outlier from counting for more than a day of the fault.
    clipped = np.clip(ms - series.medians(ms)[series.of], -excess_ms, excess_ms)
    sizes = np.bincount(series.of)
    centred = clipped - (series.total(clipped) / sizes)[series.of]

    # A series with b of its n days before the step adds b (n - b) / n to the step's variance. Each day changes that
    # by a known amount, so two running sums try every day at once.
    earlier = np.empty(len(day), int)
    earlier[np.lexsort([day, series.of])] = np.arange(len(day)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    variance = np.cumsum(np.bincount(day, 1 - (2 * earlier + 1) / sizes[series.of]))[:-1]
    difference = np.cumsum(np.bincount(day, centred))[:-1]
    return int(np.argmax(difference**2 / np.maximum(variance, 1))) + 1


def _midnight(day: np.datetime64) -> datetime:
    return datetime.fromisoformat(str(day)).replace(tzinfo=UTC)
