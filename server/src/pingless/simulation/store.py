"""Puts a synthetic study into a database that holds nothing real."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import psycopg
import pyarrow as pa
from pyarrow import csv

from pingless.columnar.weeks import DROP_ORPHANS
from pingless.errors import PinglessError
from pingless.simulation.attempts import blocks
from pingless.simulation.catalogue import Catalogue
from pingless.simulation.population import Population
from pingless.simulation.scenario import Scenario
from pingless.simulation.sessions import coverage, sessions
from pingless.storage.bulk import write_measurements
from pingless.storage.database import Database

_HAS_REAL_DATA = """
SELECT EXISTS (SELECT FROM devices WHERE source <> 'synthetic')
    OR EXISTS (SELECT FROM measurements AS m WHERE NOT EXISTS (SELECT FROM devices WHERE id = m.device_id))
    OR EXISTS (SELECT FROM study_settings) AND NOT EXISTS (SELECT FROM devices)
"""

_ADD_DEVICES = """
INSERT INTO devices (source, name)
SELECT 'synthetic', 'synthetic-' || lpad(n::text, 6, '0') FROM generate_series(1, %s) AS n ORDER BY n
RETURNING id
"""


def simulate(
    database: Database, scenario: Scenario | None = None, progress: Callable[[int], None] | None = None
) -> None:
    """Generates and stores a study atomically, replacing any earlier simulation. `progress` gets the rows so far."""
    scenario = scenario or Scenario()
    # Fix the first day now, so that it does not change at midnight while the study is being written.
    scenario = replace(scenario, start=scenario.first_day)
    catalogue = Catalogue(scenario.devices)
    people = Population(scenario, catalogue)
    with database.connect() as connection:
        # Check before taking the lock too, so that a mistaken command never holds up a real study's uploads.
        _refuse_real_data(connection)
        with connection.transaction():
            connection.execute("LOCK devices, measurements")
            _refuse_real_data(connection)
            connection.execute(f"TRUNCATE measurements, sessions, coverage; {DROP_ORPHANS}")
            connection.execute("DELETE FROM devices")
            ids = pa.array([None, *sorted(row[0] for row in connection.execute(_ADD_DEVICES, [scenario.devices]))])

            _copy(connection, "sessions", _renumbered(sessions(people), ids))
            for table in coverage(scenario, people):
                _copy(connection, "coverage", _renumbered(table, ids))
            written = 0
            for table in blocks(scenario, catalogue, people):
                written += write_measurements(connection, _renumbered(table, ids))
                if progress:
                    progress(written)
        connection.execute("ANALYZE devices, sessions, coverage, measurements")


def remove(database: Database) -> int:
    """Deletes the simulated devices with their rows, and no others. Returns how many devices there were."""
    with database.connect() as connection, connection.transaction():
        connection.execute("LOCK devices IN SHARE ROW EXCLUSIVE MODE")
        simulated = "SELECT id FROM devices WHERE source = 'synthetic'"
        if connection.execute(_HAS_REAL_DATA).fetchone() == (False,):
            connection.execute(f"TRUNCATE measurements; {DROP_ORPHANS}")
        else:
            connection.execute(f"DELETE FROM measurements WHERE device_id IN ({simulated})")
        return connection.execute(f"DELETE FROM devices WHERE id IN ({simulated})").rowcount


def _refuse_real_data(connection: psycopg.Connection[Any]) -> None:
    if connection.execute(_HAS_REAL_DATA).fetchone() != (False,):
        raise PinglessError("this database holds a real study, so simulate needs another: give --data a new folder")


def _renumbered(table: pa.Table, ids: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index("device_id"), "device_id", ids.take(table["device_id"]))


def _copy(connection: psycopg.Connection[Any], name: str, table: pa.Table) -> None:
    text = pa.BufferOutputStream()
    csv.write_csv(table, text, csv.WriteOptions(include_header=False))
    with connection.cursor().copy(f"COPY {name} ({', '.join(table.column_names)}) FROM STDIN (FORMAT csv)") as copy:
        copy.write(memoryview(text.getvalue()))
