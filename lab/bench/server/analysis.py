"""`summary`, `diagnose` and `snapshot` on a simulated study of MopEye's size, beside the plain query."""

import json
import math
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from pingless.errors import PinglessError
from pingless.simulation import Scenario, simulate

from bench.server.frame import PINGLESS, PINGLESS_COMMAND, Figure, Ratio, Run, Target
from bench.server.meter import Cost, cost_of

PLAIN = "plain query"
DUCKDB = "DuckDB"
MOPEYE = Scenario(rows=5_250_000, devices=2351, days=224)
QUICK = Scenario(rows=100_000, devices=600, days=28)
_ROUNDS = 3
_MEMORY = Target(2000)
PLAIN_QUERY = Path(__file__).with_name("plain_summary.sql").read_text()
_FIGURES = ("attempts", "samples", "devices", "median_ms", "p95_ms", "device_median_ms")


@dataclass(frozen=True)
class Timings:
    scenario: Scenario
    rounds: int
    plain_s: float
    duckdb_s: float
    commands: dict[str, Cost]
    faults_found: int


_measured: dict[Scenario, Timings] = {}


def analysis(run: Run) -> Iterator[Figure]:
    yield from figures(usual(run))


def usual(run: Run) -> Timings:
    """The study is loaded once, however many parts ask."""
    scenario = QUICK if run.quick else MOPEYE
    if scenario not in _measured:
        _measured[scenario] = measure(run, scenario, 1 if run.quick else _ROUNDS)
    return _measured[scenario]


def measure(run: Run, scenario: Scenario, rounds: int) -> Timings:
    frozen = run.folder / f"snapshot-{scenario.rows}"
    by_app = ("summary", "--by", "app", "--format", "json")
    with run.database() as database, database.connect() as connection:
        place = ("--database-url", database.shared_conninfo)
        # This compiles Python's modules, as installing them would have.
        _command("diagnose", *place)
        simulate(database, scenario)
        # Neither side should pay for the first reading of fresh rows, or share the machine with the clean-up.
        connection.execute("VACUUM measurements")
        connection.execute("CHECKPOINT")
        # The simulation writes device after device, so this index would give Pingless an order that uploads do not.
        connection.execute("DROP INDEX measurements_device_id_idx")
        plain_s, summaries = [], []
        for _ in range(rounds):
            start = time.perf_counter()
            expected = connection.execute(PLAIN_QUERY).fetchall()
            plain_s.append(time.perf_counter() - start)
            summaries.append(_command(*by_app, *place))
        commands = {
            "summary --by app": sorted(summaries)[rounds // 2],
            "summary --by party": _command("summary", "--by", "party", *place),
            "diagnose": _command("diagnose", "--format", "json", *place),
            "snapshot": _command("snapshot", str(frozen), *place),
        }
    commands["summary --by app --snapshot"] = _command(*by_app, "--snapshot", str(frozen))
    with duckdb.connect(config={"temp_directory": str(run.folder)}) as engine:
        engine.execute("SET enable_progress_bar = false")
        engine.read_parquet(str(frozen / "measurements.parquet")).create_view("measurements")
        start = time.perf_counter()
        engine.execute(PLAIN_QUERY).fetchall()
        duckdb_s = time.perf_counter() - start
    for name in ("summary --by app", "summary --by app --snapshot"):
        _check(name, json.loads(commands[name].output), expected)
    found = {
        (row["cause"], row["isp"], row["hosting"], row["domain"]) for row in json.loads(commands["diagnose"].output)
    }
    faults_found = sum(
        any(
            cause == fault.cause and {fault.isp, fault.hosting, fault.domain} <= {*names, None}
            for cause, *names in found
        )
        for fault in scenario.faults
    )
    return Timings(scenario, rounds, statistics.median(plain_s), duckdb_s, commands, faults_found)


def figures(timings: Timings) -> Iterator[Figure]:
    scenario = timings.scenario
    note = (
        f"{scenario.rows:,} rows from {scenario.devices:,} devices. Pingless's times are whole commands, start-up"
        " included; the peers' are the query alone, which leaves out the intervals and the counts.\n"
        f"Its figures were checked against Pingless's. The first row has the median of {timings.rounds} alternating"
        " round(s); all else ran once. DuckDB read the snapshot."
    )
    peers: dict[str, tuple[dict[str, float], Target | None]] = {
        "summary --by app": ({PLAIN: timings.plain_s, DUCKDB: timings.duckdb_s}, Ratio(1, peer=PLAIN)),
        "summary --by app --snapshot": ({DUCKDB: timings.duckdb_s}, None),
        "diagnose": ({PLAIN: timings.plain_s}, Ratio(5, peer=PLAIN)),
    }
    for name, cost in timings.commands.items():
        values, target = peers.get(name, ({}, None))
        yield Figure(f"{name}, s", {PINGLESS: cost.seconds} | values, 1, target, note)
    for name, cost in timings.commands.items():
        yield Figure(f"{name}, peak MB", {PINGLESS: cost.megabytes}, 0, _MEMORY)
    yield Figure("Planted faults found", {PINGLESS: timings.faults_found}, 0, Target(len(scenario.faults), True))


def _command(*arguments: str) -> Cost:
    return cost_of(PINGLESS_COMMAND, *arguments)


def _check(name: str, printed: Sequence[dict[str, Any]], expected: Sequence[tuple[Any, ...]]) -> None:
    ours = {row["app"]: [row[figure] or 0 for figure in _FIGURES] for row in printed}
    theirs = {app: [value or 0 for value in values] for app, *values in expected}
    if ours.keys() != theirs.keys() or not all(all(map(math.isclose, ours[app], theirs[app])) for app in ours):
        raise PinglessError(f"{name} and the plain query give different figures")
