"""What a row takes in the database, its copy and the archive, and what withdrawals and Spark cost there."""

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from pingless.errors import PinglessError
from pingless.storage.database import open_database

from bench.server.default_study import MOPEYE, QUICK, simulated
from bench.server.frame import PINGLESS, Figure, Run
from bench.server.meter import Cost

_JAVA = Path(__file__).parents[3] / "build/tools/jdk/lib/jvm"
_SPARK = {"JAVA_HOME": str(_JAVA), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_DRIVER_MEMORY": "4g"}
_READINGS = {"summary --by app": ("summary", "--by", "app"), "diagnose": ("diagnose",)}
_COPIES = "DuckDB on the copies"
_MANY = 20
# Loading many weeks at once leaves empty pages in each, which uploads do not.
_STORED_BYTES = """
    SELECT count(DISTINCT (tableoid, (ctid::text::point)[0])) * current_setting('block_size')::integer
        + (SELECT index_bytes + toast_bytes FROM hypertable_detailed_size('measurements')),
        pg_total_relation_size('column_copies')
    FROM measurements
"""
_TYPICAL_DEVICES = """
    SELECT name FROM archive_holdings JOIN devices ON id = device_id GROUP BY name ORDER BY count(*)
    OFFSET (SELECT count(*) / 2 FROM devices) LIMIT %s
"""


def archive(run: Run) -> Iterator[Figure]:
    scenario = QUICK if run.quick else MOPEYE
    study = simulated(scenario, run.folder / "archived")
    with open_database(study.data) as database, database.connect() as connection, patch.dict(os.environ, _SPARK):

        def read(*flags: str) -> dict[str, Cost]:
            return {name: study.command(*words, "--format", "json", *flags) for name, words in _READINGS.items()}

        ((stored, copied),) = connection.execute(_STORED_BYTES)
        engines = {_COPIES: read()}
        moving = study.command("archive", "--older-than", "0")
        ((rows, size, listed),) = connection.execute(
            "SELECT sum(rows)::float, sum(bytes)::float, pg_total_relation_size('archive_holdings') FROM archive_files"
        )
        engines |= {"DuckDB on the archive": read(), "Spark": read("--spark", "local[*]")}
        one, *many = (name for (name,) in connection.execute(_TYPICAL_DEVICES, [1 + _MANY]))
        deleting = {"one": study.command("delete", "--yes", one), f"{_MANY}": study.command("delete", "--yes", *many)}

    note = (
        f"{scenario.rows:,} rows from {scenario.devices:,} devices, of which {rows:,.0f} moved to the archive."
        " Times are whole commands, run once.\nThe engines' figures were checked against each other's."
        " Spark ran on this machine alone."
    )
    yield Figure("Bytes a row in the database", {PINGLESS: stored / scenario.rows}, 1, note=note)
    yield Figure("Bytes a row in its copy by column", {PINGLESS: copied / scenario.rows}, 1)
    yield Figure("Bytes a row in the archive", {PINGLESS: size / rows}, 1)
    yield Figure("Bytes a row in its catalogue", {PINGLESS: listed / rows}, 1)
    yield Figure("Rows moved a second", {PINGLESS: rows / moving.seconds}, 0)
    yield Figure("archive, peak MB", {PINGLESS: moving.megabytes}, 0)
    for count, cost in deleting.items():
        yield Figure(f"Deleting {count} of the typical devices, s", {PINGLESS: cost.seconds}, 1)
    for name in _READINGS:
        for engine, costs in engines.items():
            if not _agree(json.loads(costs[name].output), json.loads(engines[_COPIES][name].output)):
                raise PinglessError(f"{name} gives other figures with {engine} than with {_COPIES}")
        yield Figure(f"{name}, s", {engine: costs[name].seconds for engine, costs in engines.items()}, 1)


def _agree(ours: object, theirs: object) -> bool:
    match ours, theirs:
        case float() as one, float() as other:
            return math.isclose(one, other)
        case list() as some, list() as others:
            return len(some) == len(others) and all(map(_agree, some, others))
        case dict() as row, dict() as other_row:
            return _agree([*row, *row.values()], [*other_row, *other_row.values()])
    return ours == theirs
