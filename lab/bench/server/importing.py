"""`pingless import` beside `psql` copying the same CSV file."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import pyarrow as pa
from pingless.errors import PinglessError
from pingless.files.tables import write_table
from pingless.installer.postgres import install
from pingless.simulation import Scenario, generate

from bench.server.default_study import MOPEYE
from bench.server.fleet import stored_rows
from bench.server.frame import PINGLESS, PINGLESS_COMMAND, Figure, Ratio, Run, Target
from bench.server.meter import Cost, cost_of

_PSQL = "psql COPY"
_FLAT = "time,device,kind,app,domain,ip,port,hosting,network,radio,isp,country,outcome,rtt_ms"
_QUICK = Scenario(rows=400_000, devices=600)


def importing(run: Run) -> Iterator[Figure]:
    return compare(run, copies=1, rounds=1 if run.quick else 3)


def compare(run: Run, copies: int, rounds: int) -> Iterator[Figure]:
    scenario = _QUICK if run.quick else MOPEYE
    rows = scenario.rows * copies
    path = _write_csv(run.folder, scenario, copies)
    # The devices' names are numbers, so that psql can put the very same file into the very same table.
    copy = f"\\copy measurements ({_FLAT.replace('device', 'device_id')}) FROM '{path}' (FORMAT csv, HEADER)"
    commands = {
        PINGLESS: (PINGLESS_COMMAND, ["import", str(path), "--database-url"]),
        _PSQL: (install() / "bin/psql", ["-Xq", "-v", "ON_ERROR_STOP=1", "-c", copy]),
    }
    results: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, (program, arguments) in commands.items():
            with run.database() as database:
                results[name].append(cost_of(program, *arguments, database.shared_conninfo))
                if (stored := stored_rows(database)) != rows:
                    raise PinglessError(f"{name} stored {stored} rows instead of {rows}")
    path.unlink()
    yield Figure(
        f"import, rows a second of {rows:,}",
        {name: rows / median(cost.seconds for cost in each) for name, each in results.items()},
        decimals=0,
        target=Ratio(0.5, at_least=True, peer=_PSQL),
        note=f"A simulated study's 14 flat columns, into an empty database; the whole command, median of {rounds}.",
    )
    yield Figure(
        "import, peak MB",
        {name: max(cost.megabytes for cost in each) for name, each in results.items()},
        decimals=0,
        target=Target(2000),
    )


def _write_csv(folder: Path, scenario: Scenario, copies: int) -> Path:
    names = _FLAT.replace("device", "device_id").split(",")
    tables = (table.select(names).rename_columns(_FLAT.split(",")) for table in generate(scenario))
    once, path = folder / "once.csv", folder / "study.csv"
    schema = pa.schema([(name, pa.string()) for name in _FLAT.split(",")])
    write_table(once, schema, (batch for table in tables for batch in table.to_batches()))
    with once.open("rb") as source, path.open("wb") as target:
        target.write(header := source.readline())
        for _ in range(copies):
            source.seek(len(header))
            shutil.copyfileobj(source, target)
    once.unlink()
    return path
