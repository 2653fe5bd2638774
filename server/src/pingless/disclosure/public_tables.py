"""The aggregates that may leave the research team: fixed tables over whole months whose late uploads are in.

Free filters and overlapping periods would let a reader subtract one table from another and be left with one device.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from pingless.disclosure.dictionary import COLUMNS, DIMENSIONS, FURTHER, KEYS, MEDIANS, TABLES
from pingless.disclosure.publications import Row
from pingless.errors import PinglessError
from pingless.files.tables import write_table
from pingless.query import provenance, selection
from pingless.query.filter import Filter, month_end
from pingless.query.study import Study
from pingless.statistics.proxies import proxied_isps
from pingless.terms import LATE_UPLOAD_DAYS

_TYPES = {"string": pa.string(), "integer": pa.int64(), "number": pa.float64()}


def arrow_schema(columns: Iterable[str]) -> pa.Schema:
    return pa.schema([(name, _TYPES[COLUMNS[name].type] if name in COLUMNS else pa.string()) for name in columns])


_SCHEMA = arrow_schema(["table", *KEYS, *DIMENSIONS, *MEDIANS, "credit", *FURTHER])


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


def _rows(study: Study, table: str, parts: Sequence[Filter]) -> list[Row]:
    # It brings SciPy, which `import` and a plain `export` would wait for too.
    from pingless.disclosure.public_figures import public_figures

    shared = {"table": table, "month": str(parts[0].since)[:7], "credit": " ".join(study.credits()) or None}
    return [row | shared for row in public_figures(study, ["source", "kind", *TABLES[table].dimensions], parts)]
