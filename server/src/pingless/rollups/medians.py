"""Reduces some devices' attempts to their rollups.

An attempt belongs to several scopes and a dozen breakdowns, so PostgreSQL would sort it some hundred times. Here it is
read once, through the library's own definitions, and DuckDB does the grouping.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import duckdb
import psycopg
import pyarrow as pa

from pingless.query import selection
from pingless.query.counts import EXCLUDING
from pingless.query.engines import Engine
from pingless.query.filter import EVERYTHING
from pingless.record.columns import arrow_schema, type_of
from pingless.rollups import names
from pingless.rollups.breakdowns import BREAKDOWNS, RENAMED, Breakdown
from pingless.rollups.periods import ALL_TIME, ROLLING, bounds
from pingless.statistics.failures import TESTS
from pingless.storage.bulk import as_binary_copy

_SCOPES = Path(__file__).with_name("scopes.sql").read_text("utf-8")
_METRICS = sorted({breakdown.metric for breakdown in BREAKDOWNS.values()})
_KEYS = {RENAMED.get(key, key) for breakdown in BREAKDOWNS.values() for key in breakdown.keys}
_DIMENSIONS = ["device_id", *sorted(_KEYS - {"fate"})]
_EXCLUSIONS = {"ambiguous": "ambiguous", "network_changed": "network changed", "slept": "device slept"}

_COVERAGE = """
    SELECT device_id, (start AT TIME ZONE 'UTC')::date, country, network, radio, 'coverage', sum(duration_s)
    FROM coverage LEFT JOIN (SELECT * FROM sessions WHERE {whose}) AS sessions USING (device_id, session_id)
    WHERE {whose} GROUP BY 1, 2, 3, 4, 5
"""
_COVERAGE_COLUMNS = {name: type_of(name) for name in ("device_id", "day", "country", "network", "radio", "kind")}


def reduce(engine: Engine, scratch: duckdb.DuckDBPyConnection, devices: Sequence[int], today: date) -> None:
    """Computes the devices' rollups into tables of `scratch`, for `store` to copy."""
    whose = f"device_id IN ({', '.join(map(str, devices))})"
    with engine.instant():
        query, columns = _attempts(engine)
        scratch.register("measured", _read(engine, f"SELECT * FROM ({query}) AS attempts WHERE {whose}", columns))
        scratch.register("covered", _read(engine, _COVERAGE.format(whose=whose), _COVERAGE_COLUMNS | {"n": "int64"}))
        renamed = names.by_device(engine)
    rows = [dict(zip(names.COLUMNS, row, strict=True)) for device in devices for row in renamed.get(device, ())]
    scratch.register("names", pa.Table.from_pylist(rows, arrow_schema(names.COLUMNS)))
    scratch.execute("CREATE OR REPLACE VIEW attempts AS SELECT *, 1 AS n FROM measured UNION ALL BY NAME FROM covered")
    days = [day for (day,) in scratch.execute("SELECT DISTINCT day FROM attempts").fetchall()]
    periods = pa.array([_periods(day, today) for day in days], pa.list_(pa.string()))
    scratch.register("days", pa.table({"day": pa.array(days, pa.date32()), "periods": periods}))
    scratch.execute(_SCOPES)
    scratch.execute(f"CREATE OR REPLACE TABLE medians AS {_medians(*next(iter(BREAKDOWNS.items())))} LIMIT 0")
    for name, breakdown in BREAKDOWNS.items():
        scratch.execute(f"INSERT INTO medians {_medians(name, breakdown)}")


def store(
    connection: psycopg.Connection[Any], scratch: duckdb.DuckDBPyConnection, deliveries: Mapping[int, int], today: date
) -> None:
    """Replaces the devices' stored rollups, skipping devices that have been deleted meanwhile or are being deleted."""
    spans = scratch.execute("SELECT device_id, min(day), max(day) FROM placed GROUP BY ALL").fetchall()
    days = {device: span for device, *span in spans}
    with connection.transaction():
        held = connection.execute(
            "SELECT id FROM devices WHERE id = ANY(%s) FOR KEY SHARE SKIP LOCKED", [[*deliveries]]
        )
        devices = [device for (device,) in held]
        connection.execute("DELETE FROM rollup_devices WHERE device_id = ANY(%s)", [devices])
        connection.cursor().executemany(
            "INSERT INTO rollup_devices VALUES (%s, %s, %s, %s, %s)",
            [(device, deliveries[device], *days.get(device, (None, None)), today) for device in devices],
        )
        for table, columns in (("choices", "* EXCLUDE (cells)"), ("medians", "*"), ("names", "*")):
            rows = scratch.sql(f"SELECT {columns} FROM {table} WHERE device_id IN (SELECT unnest({devices}))")
            _copy(connection, f"rollup_{table}", rows.to_arrow_table())


def _attempts(engine: Engine) -> tuple[str, dict[str, str]]:
    rtt = selection.sample_columns(None, "rtt")
    causes = [
        f"WHEN ({rtt['excluded_by']}) & {EXCLUDING[flag]} <> 0 THEN '{cause}'" for flag, cause in _EXCLUSIONS.items()
    ]
    computed = {
        **{f"{metric}_ms": selection.sample_columns(None, metric)["sample_ms"] for metric in _METRICS},
        "failed": f"CASE WHEN {TESTS['judged']} THEN ({TESTS['failed']})::integer END",
        "fate": f"CASE WHEN ({rtt['sample_ms']}) IS NOT NULL THEN 'used' {' '.join(causes)} ELSE 'no time' END",
    }
    columns = {name: type_of(name) for name in _DIMENSIONS} | dict.fromkeys(computed, "double") | {"fate": "string"}
    # The views leave simulated devices out for as long as there are real ones.
    return selection.rows(engine, _DIMENSIONS, EVERYTHING, computed, every_source=True), columns


def _read(engine: Engine, query: str, columns: Mapping[str, str]) -> pa.Table:
    return pa.Table.from_batches(engine.stream(query, columns), arrow_schema(columns))


def _periods(day: date, today: date) -> list[str]:
    rolling = [name for name in ROLLING if (since := bounds(name, today)[0]) and since <= day <= today]
    return [ALL_TIME, day.isoformat()[:7], *rolling]


def _medians(name: str, breakdown: Breakdown) -> str:
    keys = [f'"{RENAMED.get(key, key)}"' for key in breakdown.keys]
    lists = [*(f"list({key}::varchar)" for key in keys), *["NULL::varchar[]"] * (3 - len(keys))]
    return f"""
        SELECT device_id, scope, '{name}' AS breakdown,
            {", ".join(f"{each} AS keys{place}" for place, each in enumerate(lists, 1))},
            list(n) AS attempts, list(median_ms) AS medians_ms, list(failure_rate) AS failure_rates
        FROM (
            SELECT {", ".join(["device_id", "scope", *keys])}, sum(n)::bigint AS n,
                quantile_cont({breakdown.metric}_ms, 0.5) AS median_ms, avg(failed) AS failure_rate
            FROM placed JOIN members USING (cell) WHERE kind IN {list(breakdown.kinds)} GROUP BY ALL
        ) GROUP BY ALL
    """


def _copy(connection: psycopg.Connection[Any], table: str, rows: pa.Table) -> None:
    with connection.cursor().copy(f"COPY {table} ({', '.join(rows.column_names)}) FROM STDIN (FORMAT binary)") as copy:
        for piece in as_binary_copy(rows.schema, rows.to_batches()):
            copy.write(piece)
