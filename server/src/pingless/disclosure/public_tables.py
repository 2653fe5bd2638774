"""The aggregates that may leave the research team: fixed tables over whole months whose late uploads are in.

Free filters and overlapping periods would let a reader subtract one table from another and be left with one device.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa

from pingless.disclosure.rules import LEAST_DEVICES, rounded_count, rounded_devices
from pingless.errors import PinglessError
from pingless.files.tables import write_table
from pingless.query import frames, provenance, selection
from pingless.query.filter import Filter, month_end
from pingless.query.study import Study
from pingless.statistics.latency import latency
from pingless.statistics.proxies import proxied_isps
from pingless.terms import LATE_UPLOAD_DAYS

TABLES = {
    "apps": ("app",),
    "hosting": ("hosting",),
    "isps": ("country", "isp", "network"),
    "radios": ("country", "network", "radio"),
    "apps_by_isp": ("app", "country", "isp"),
}

_DIMENSIONS = ("app", "hosting", "country", "isp", "network", "radio")
_TIMES = ("device_median_ms", "low_ms", "high_ms")
_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("table", "month", "source", "kind", *_DIMENSIONS)),
        *((name, pa.int64()) for name in ("devices", "samples")),
        *((name, pa.float64()) for name in _TIMES),
        ("credit", pa.string()),
    ]
)


def public_tables(study: Study, since: date | None = None, until: date | None = None) -> pa.Table:
    """All the tables as one, for the UTC months that lie whole between `since` and `until` and have settled."""
    settled = datetime.now(UTC).date() - timedelta(LATE_UPLOAD_DAYS)
    after = (until + timedelta(1) if until and until < settled else settled).replace(day=1)
    first = since if since is None or since.day == 1 else month_end(min(since, settled)) + timedelta(1)
    if (first or date.min) >= after:
        raise PinglessError(
            f"public figures cover whole months that have ended, {LATE_UPLOAD_DAYS} days ago or more so that late "
            f"uploads are in, and this period has none{_when_ready(since, until)}"
        )
    with study.counting():
        period = Filter(None, first, after - timedelta(1))
        # Proxies are detected for each month separately, so that a month's rows are the same in every file.
        months = [_fair(study, Filter(None, month, month_end(month))) for month in _months(study, period)]
        rows = [row for name in TABLES for parts in months for row in _rows(study, name, parts)]
    return pa.Table.from_pylist(rows, _SCHEMA)


def _when_ready(since: date | None, until: date | None) -> str:
    if not since or since.day != 1 or since.year == date.max.year or (until or date.max) < month_end(since):
        return ""
    return f": {since:%Y-%m} will be ready on {month_end(since) + timedelta(1 + LATE_UPLOAD_DAYS)}"


def _months(study: Study, period: Filter) -> list[date]:
    if period.since and period.until == month_end(period.since):
        return [period.since]
    rows = selection.rows(study.engine, ["month"], period)
    return sorted(month for (month,) in study.engine.fetch(f"SELECT DISTINCT month FROM ({rows}) AS attempts"))


def _fair(study: Study, month: Filter) -> list[Filter]:
    """Filters that together select the month, less proxied connects, and less simulated data if there is real data."""
    if provenance.hides_simulation(study.sources(), month):
        month = month.excluding(source="synthetic")
    if proxied := proxied_isps(study.engine, month):
        return [month.of_kind("tcp").excluding(isp=proxied), month.excluding(kind="tcp")]
    return [month]


def export_public(study: Study, path: Path | str, since: date | None = None, until: date | None = None) -> int:
    """Writes `public_tables` to a .csv or .parquet file. Returns how many rows it has."""
    return write_table(Path(path), _SCHEMA, public_tables(study, since, until).to_batches())


def _rows(study: Study, table: str, parts: Sequence[Filter]) -> Iterator[dict[str, Any]]:
    keys = ["month", "source", "kind", *TABLES[table]]
    groups = frames.stacked([latency(study, keys, where) for where in parts])
    # Sort by name, since an order by size would reveal what the rounding hides.
    groups = groups[groups["devices"] >= LEAST_DEVICES].sort_values(keys)
    credit = " ".join(study.credits()) or None
    for group in pa.Table.from_pandas(groups).to_pylist():
        yield {
            **{name: group[name] for name in keys},
            "table": table,
            "month": f"{group['month']:%Y-%m}",
            "devices": rounded_devices(group["devices"]),
            "samples": rounded_count(group["samples"]),
            **{name: None if group[name] is None else float(round(group[name])) for name in _TIMES},
            "credit": credit,
        }
