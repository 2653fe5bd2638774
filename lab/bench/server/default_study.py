"""A simulated study in a `--data` folder, as the commands leave it, and D, the yardstick for questions about it."""

import atexit
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
from pingless.simulation import Scenario
from pingless.storage.database import Database, open_database

from bench.server.frame import PINGLESS, PINGLESS_COMMAND, Figure, Ratio, Run
from bench.server.meter import Cost, cost_of

D = "D"
MOPEYE = Scenario(rows=5_250_000, devices=2351, days=224)
QUICK = Scenario(rows=100_000, devices=600, days=28)
PLAIN_QUERY = Path(__file__).with_name("plain_summary.sql").read_text()
ABOUT_D = "D is DuckDB's time for the plain query on one Parquet file of the same rows, without start-up."
_ROUNDS = 3


@dataclass(frozen=True)
class DefaultStudy:
    scenario: Scenario
    folder: Path
    # What `simulate` printed.
    planted: list[dict[str, Any]]

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def snapshot(self) -> Path:
        """The study as it was simulated."""
        return self.folder / "snapshot"

    def command(self, *arguments: str | Path) -> Cost:
        """Runs a whole `pingless` command on the study."""
        return cost_of(PINGLESS_COMMAND, *arguments, "--data", self.data)

    def duckdb_s(self, query: str = PLAIN_QUERY) -> float:
        """DuckDB's median time for a query over `measurements`. By default that is D."""
        times = []
        for _ in range(_ROUNDS):
            with duckdb.connect(config={"temp_directory": str(self.folder / "spilled")}) as engine:
                engine.execute("SET enable_progress_bar = false; SET TimeZone = UTC")
                engine.read_parquet(str(self.snapshot / "measurements.parquet")).create_view("measurements")
                start = time.perf_counter()
                engine.execute(query).fetchall()
                times.append(time.perf_counter() - start)
        return statistics.median(times)

    def in_d(self, name: str, seconds: float, most: float, note: str = "") -> Figure:
        """A time beside D, which is measured now, with a target of `most` times that."""
        return Figure(f"{name}, s", {PINGLESS: seconds, D: self.duckdb_s()}, 2, Ratio(most, peer=D), note or ABOUT_D)


@contextmanager
def default_study(run: Run) -> Iterator[tuple[DefaultStudy, Database]]:
    """The study that the parts share, with its database running. A part may add to it, but takes nothing away."""
    study = _shared(QUICK if run.quick else MOPEYE)
    with open_database(study.data) as database:
        yield study, database


@cache
def _shared(scenario: Scenario) -> DefaultStudy:
    folder = tempfile.TemporaryDirectory(prefix="pingless-bench-")
    atexit.register(folder.cleanup)
    return simulated(scenario, Path(folder.name))


def simulated(scenario: Scenario, folder: Path) -> DefaultStudy:
    size = [f"--{name}={getattr(scenario, name)}" for name in ("rows", "devices", "days")]
    with open_database(folder / "data") as database, database.connect() as connection:
        printed = cost_of(PINGLESS_COMMAND, "simulate", *size, "--format", "json", "--data", folder / "data").output
        study = DefaultStudy(scenario, folder, json.loads(printed))
        # A server takes no uploads into a simulation.
        connection.execute("UPDATE devices SET source = 'import'")
        # Nobody should pay for the first reading of fresh rows, or share the machine with the clean-up.
        connection.execute("VACUUM")
        connection.execute("CHECKPOINT")
        study.command("snapshot", study.snapshot)
    return study
