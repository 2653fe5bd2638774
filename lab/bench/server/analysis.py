"""Whole commands on a study of MopEye's size, each just after an upload, beside DuckDB and PostgreSQL."""

import json
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import httpx
from pingless.errors import PinglessError
from pingless.installer.postgres import install
from pingless.simulation import Scenario
from pingless.storage.database import Database, open_database
from pingless.v1.study_pb2_grpc import StudyServiceStub

from bench.server.default_study import ABOUT_D, PLAIN_QUERY, D, DefaultStudy, default_study, simulated
from bench.server.fleet import Server, enrolled, serving, unnumbered_batch
from bench.server.frame import PINGLESS, Figure, Ratio, Run, Target
from bench.server.meter import Cost, cost_of

PLAIN = "plain query"
_LIKE = "DuckDB's like query"
_PSQL = "psql COPY"
_ROUNDS = 3
_MEMORY = Target(2000)
_UPLOAD_RECORDS = 80
_SMALL = Scenario(rows=1000, devices=50, days=7)
_LIKE_QUERY = Path(__file__).with_name("plain_summary_by_day.sql").read_text()
_FIGURES = ("attempts", "samples", "devices", "median_ms", "p95_ms", "device_median_ms")
_BY_APP = "summary --by app"
_API = "The same through the API"


class Timed(NamedTuple):
    name: str
    cost: Cost
    peers: dict[str, float]
    target: Target | None = None


_measured: dict[bool, list[Timed]] = {}


def analysis(run: Run) -> Iterator[Figure]:
    yield from figures(usual(run))
    small = simulated(_SMALL, run.folder / "small")
    with open_database(small.data) as database, serving(run, database):
        seconds = statistics.median(small.command(*_BY_APP.split()).seconds for _ in range(_ROUNDS))
    yield Figure(f"{_BY_APP} on {_SMALL.rows:,} rows, s", {PINGLESS: seconds}, 2, Target(1))


def usual(run: Run) -> list[Timed]:
    """The commands are timed once, however many parts ask."""
    if run.quick not in _measured:
        with default_study(run) as (study, database):
            _measured[run.quick] = measure(run, study, database, 1 if run.quick else _ROUNDS)
    return _measured[run.quick]


def measure(run: Run, study: DefaultStudy, database: Database, rounds: int) -> list[Timed]:
    # The server's upkeep would take one of the cores now and then.
    with serving(run, database, "--no-maintenance") as server, server.channel() as channel:
        (device,), stub, seeds = enrolled(server, 1), StudyServiceStub(channel), iter(range(1000))

        def after_upload(work: Callable[[], Cost], times: int = rounds) -> Cost:
            costs = []
            for _ in range(times):
                stub.Upload(device.upload_request(unnumbered_batch(_UPLOAD_RECORDS, next(seeds))))
                costs.append(work())
            return sorted(costs)[times // 2]

        def command(words: str, *more: str | Path, times: int = rounds) -> Cost:
            return after_upload(lambda: study.command(*words.split(), *more), times)

        def in_d(name: str, cost: Cost, most: int | None = None) -> Timed:
            return Timed(name, cost, {D: study.duckdb_s()}, Ratio(most, peer=D) if most else None)

        def printed(words: str, most: int | None = None) -> Timed:
            return in_d(words, command(words, "--format", "json"), most)

        timed = [printed(_BY_APP, 3)]
        timed[0].peers[PLAIN] = _check_by_app(study, database)
        token = study.command("token", "issue", f"bench {time.time()}").output.strip()
        timed += [
            printed("summary --by isp,radio,day", 5),
            in_d(_API, after_upload(lambda: _ask(server, token, ["isp", "radio", "day"])), 5),
            printed("summary --by party"),
            printed("diagnose", 15),
        ]
        words, like = "summary --by app,domain,day", {_LIKE: study.duckdb_s(_LIKE_QUERY)}
        timed.append(Timed(words, command(words, "--format", "csv", times=1), like, Ratio(4, peer=_LIKE)))
        copy = f"\\copy (SELECT * FROM measurements) TO '{run.folder / 'all.csv'}' (FORMAT csv)"
        copied = {_PSQL: cost_of(install() / "bin/psql", "-Xq", "-c", copy, database.shared_conninfo).seconds}
        for name, words in (("all.csv", "export -o"), ("all.parquet", "export -o"), ("frozen", "snapshot")):
            cost = command(words, run.folder / name, times=1)
            timed.append(Timed(f"{words} {name}", cost, copied, Ratio(1, peer=_PSQL)))
    return timed


def figures(timed: Sequence[Timed]) -> Iterator[Figure]:
    note = (
        "Pingless's times are whole commands beside a running server, start-up included, each just after an upload."
        f" Those in D are medians of {_ROUNDS}.\n{ABOUT_D} The plain query is the same in PostgreSQL, and its figures"
        " were checked against Pingless's."
    )
    for name, cost, peers, target in timed:
        yield Figure(f"{name}, s", {PINGLESS: cost.seconds} | peers, 2, target, note)
    yield Figure("The most memory of a command, MB", {PINGLESS: max(each.cost.megabytes for each in timed)}, 0, _MEMORY)


def _ask(server: Server, token: str, by: list[str]) -> Cost:
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=None, trust_env=False) as client:
        start = time.perf_counter()
        answer = client.get(f"{server.site}/api/v1/summary", params={"by": by}).raise_for_status()
        return Cost(time.perf_counter() - start, 0, answer.text)


def _check_by_app(study: DefaultStudy, database: Database) -> float:
    """Compares a summary with the plain query's figures, and returns the seconds that PostgreSQL took."""
    printed = json.loads(study.command(*_BY_APP.split(), "--format", "json").output)
    with database.connect() as connection:
        start = time.perf_counter()
        expected = connection.execute(PLAIN_QUERY).fetchall()
        seconds = time.perf_counter() - start
    ours = {row["app"]: [row[figure] or 0 for figure in _FIGURES] for row in printed}
    theirs = {app: [value or 0 for value in values] for app, *values in expected}
    if ours.keys() != theirs.keys() or not all(all(map(math.isclose, ours[app], theirs[app])) for app in ours):
        raise PinglessError(f"{_BY_APP} and the plain query give different figures")
    return seconds
