"""Opens rows as a study without a database, on the engine that reads snapshots."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pingless.analysis import Study
from pingless.query import counting
from pingless.query.engines.duckdb import DuckDB
from pingless.query.engines.parquet import Part
from pingless.record.columns import TABLES, arrow_schema, type_of
from pingless.simulation import Scenario, generate
from pingless.simulation.catalogue import Catalogue
from pingless.simulation.population import Population
from pingless.simulation.sessions import sessions
from pyarrow import parquet


@contextmanager
def simulated(scenario: Scenario) -> Iterator[Study]:
    people = Population(scenario, Catalogue(scenario.devices))
    devices = pa.table({"id": range(1, scenario.devices + 1), "source": ["synthetic"] * scenario.devices})
    with _opened(generate(scenario), sessions(people), devices) as study:
        yield study


@contextmanager
def imported(rows: pd.DataFrame) -> Iterator[Study]:
    """`device` is a number. A column `source` gives each device's, and `session_id` brings in sessions' columns."""
    rows = rows.assign(device_id=rows["device"], flags=rows.get("flags", 0), source=rows.get("source", "import"))
    devices = pa.Table.from_pandas(rows.drop_duplicates("device").assign(id=lambda each: each["device"]))
    stays = rows.drop_duplicates(["device", "session_id"]) if "session_id" in rows else pd.DataFrame()
    with _opened([pa.Table.from_pandas(rows)], pa.Table.from_pandas(stays), devices) as study:
        yield study


@contextmanager
def _opened(measurements: Iterable[pa.Table], sessions: pa.Table, devices: pa.Table) -> Iterator[Study]:
    with closing(DuckDB()) as engine:
        for name, tables in {"measurements": measurements, "sessions": [sessions], "devices": [devices]}.items():
            _write(Path(engine.scratch.path(name)), tables, TABLES[name])
            engine.define(name, TABLES[name], [Part(engine.scratch, [name])])
        counting.freeze_all_as_counted(engine)
        yield Study(engine)


def _write(path: Path, tables: Iterable[pa.Table], names: Iterable[str]) -> None:
    """A column that a table lacks is unknown."""
    schema = arrow_schema({name: type_of(name) for name in names})
    with parquet.ParquetWriter(path, schema, compression="none") as writer:
        for table in tables:
            columns = [table[name] if name in table.column_names else pa.nulls(len(table)) for name in schema.names]
            writer.write_table(pa.table(columns, names=schema.names).cast(schema))
