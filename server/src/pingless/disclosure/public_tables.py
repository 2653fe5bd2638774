"""The aggregates that may leave the research team: fixed tables over whole months whose late uploads are in.

Free filters and overlapping periods would let a reader subtract one table from another and be left with one device.
"""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from pingless.disclosure.dictionary import COLUMNS, DIMENSIONS, FURTHER, KEYS, MEDIANS, TABLES
from pingless.disclosure.publications import Row
from pingless.errors import PinglessError
from pingless.files.tables import write_table
from pingless.query import provenance, selection
from pingless.query.filter import EVERYTHING, Filter, fair_to_isps, month_end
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
        # Each month is worked out alone, so that its rows are the same in every file.
        months = [_tables(study, month) for month in _months(study, period)]
    return pa.Table.from_pylist([row for name in TABLES for tables in months for row in tables[name]], _SCHEMA)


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
    """Filters that together select what may be held against an ISP, without simulated data if there is real data.

    The tables that name no ISP follow them too. Otherwise, less the others, they would leave the few who roamed.
    """
    month = fair_to_isps(month)
    if provenance.hides_simulation(study.sources(), month):
        month = month.excluding(source="synthetic")
    if proxied := proxied_isps(study.engine, month):
        return [month.of_kind("tcp").excluding(isp=proxied), month.excluding(kind="tcp")]
    return [month]


def export_public(study: Study, path: Path | str, since: date | None = None, until: date | None = None) -> int:
    """Writes `public_tables` to a .csv or .parquet file. Returns how many rows it has."""
    return write_table(Path(path), _SCHEMA, public_tables(study, since, until).to_batches())


def _tables(study: Study, month: date) -> dict[str, list[Row]]:
    # These bring SciPy, which `import` and a plain `export` would wait for too.
    from pingless.disclosure.public_figures import public_figures
    from pingless.disclosure.remainders import without_remainders

    shared = {"month": month.isoformat()[:7], "credit": " ".join(study.credits()) or None}
    tables = {}
    with without_remainders(study, _fair(study, Filter(None, month, month_end(month)))) as attempts:
        for name, table in TABLES.items():
            where = EVERYTHING.excluding(resolver=table.without_resolvers)
            rows = public_figures(attempts, ["source", "kind", *table.dimensions], where)
            tables[name] = [row | shared | {"table": name} for row in rows]
    return tables
