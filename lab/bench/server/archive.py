"""What a row takes in the database and in the archive, and how fast each engine reads the same study."""

import json
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from pingless.errors import PinglessError
from pingless.simulation import simulate

from bench.server.default_study import MOPEYE, QUICK
from bench.server.frame import PINGLESS, PINGLESS_COMMAND, Figure, Run
from bench.server.meter import Cost, cost_of

COPY = "COPY to a file"
_JAVA = Path(__file__).parents[3] / "build/tools/jdk/lib/jvm"
_SPARK = {"JAVA_HOME": str(_JAVA), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_DRIVER_MEMORY": "4g"}
_READINGS = {"summary --by app": ("summary", "--by", "app"), "diagnose": ("diagnose",)}
# Loading many weeks at once leaves empty pages in each, which uploads do not.
_STORED_BYTES = """
    SELECT count(DISTINCT (tableoid, (ctid::text::point)[0])) * current_setting('block_size')::integer
        + (SELECT index_bytes + toast_bytes FROM hypertable_detailed_size('measurements'))
    FROM measurements
"""


def archive(run: Run) -> Iterator[Figure]:
    scenario = QUICK if run.quick else MOPEYE
    with run.database() as database, database.connect() as connection, patch.dict(os.environ, _SPARK):

        def command(*arguments: str) -> Cost:
            return cost_of(PINGLESS_COMMAND, *arguments, "--database-url", database.shared_conninfo)

        def read(*flags: str) -> dict[str, Cost]:
            return {name: command(*words, "--format", "json", *flags) for name, words in _READINGS.items()}

        simulate(database, scenario)
        connection.execute("VACUUM measurements")
        connection.execute("CHECKPOINT")
        ((stored,),) = connection.execute(_STORED_BYTES)
        engines = {"PostgreSQL": read()}
        start = time.perf_counter()
        connection.execute(f"COPY (SELECT * FROM measurements) TO '{run.folder}/copy' (FORMAT binary)")
        copy_s = time.perf_counter() - start
        moving = command("archive", "--to", str(run.folder / "archive"), "--older-than", "0")
        ((rows, size, listed),) = connection.execute(
            "SELECT sum(rows)::float, sum(bytes)::float, pg_total_relation_size('archive_holdings') FROM archive_files"
        )
        engines |= {"DuckDB": read(), "Spark": read("--spark", "local[*]")}
        ((typical,),) = connection.execute("""
            SELECT name FROM archive_holdings JOIN devices ON id = device_id GROUP BY name ORDER BY count(*)
            OFFSET (SELECT count(*) / 2 FROM devices) LIMIT 1
        """)
        deleting = command("delete", "--yes", typical)

    note = (
        f"{scenario.rows:,} rows from {scenario.devices:,} devices, of which {rows:,.0f} moved to the archive."
        " Times are whole commands, run once.\nThe engines' figures were checked against each other's."
        " Spark ran on this machine alone. COPY neither sorts, compresses nor checks."
    )
    yield Figure("Bytes a row in the database", {PINGLESS: stored / scenario.rows}, 1, note=note)
    yield Figure("Bytes a row in the archive", {PINGLESS: size / rows}, 1)
    yield Figure("Bytes a row in its catalogue", {PINGLESS: listed / rows}, 1)
    yield Figure("Rows moved a second", {PINGLESS: rows / moving.seconds, COPY: scenario.rows / copy_s}, 0)
    yield Figure("archive, peak MB", {PINGLESS: moving.megabytes}, 0)
    yield Figure("Deleting a typical device, s", {PINGLESS: deleting.seconds}, 1)
    for name in _READINGS:
        for engine, costs in engines.items():
            if not _agree(json.loads(costs[name].output), json.loads(engines["PostgreSQL"][name].output)):
                raise PinglessError(f"{name} gives other figures on {engine} than on PostgreSQL")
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
