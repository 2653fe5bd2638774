"""Each chart's query through Superset, uncached, on a simulated study of MopEye's size."""

import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

import httpx
from pingless.dashboards.bundle import chart_id
from pingless.dashboards.catalogue import Chart, shipped
from pingless.errors import PinglessError
from pingless.simulation import simulate

from bench.server.analysis import PLAIN
from bench.server.default_study import MOPEYE, PLAIN_QUERY, QUICK
from bench.server.frame import PINGLESS, PINGLESS_COMMAND, Figure, Run, Target
from bench.server.meter import cost_of

_ROUNDS = 3
# The widest choice of filters, and the subjects with the most devices.
_WIDEST = {"period": "All time", "country": "All", "network": "All", "radio": "All"}
_LARGEST = (
    "SELECT {0} FROM measurements WHERE {0} IS NOT NULL GROUP BY 1 ORDER BY count(DISTINCT device_id) DESC LIMIT 1"
)
_SIZE = "SELECT pg_total_relation_size('rollup_medians') + pg_total_relation_size('rollup_choices')"


def dashboards(run: Run) -> Iterator[Figure]:
    scenario = QUICK if run.quick else MOPEYE
    with run.database() as database, database.connect() as connection:
        place = ("--database-url", database.shared_conninfo)
        simulate(database, scenario)
        rollup = cost_of(PINGLESS_COMMAND, "rollup", *place)
        connection.execute("VACUUM")
        connection.execute("CHECKPOINT")
        ((rollup_bytes,),) = connection.execute(_SIZE)
        filters = _WIDEST | {
            name: connection.execute(_LARGEST.format(name)).fetchall()[0][0] for name in ("isp", "app")
        }
        start = time.perf_counter()
        connection.execute(PLAIN_QUERY).fetchall()
        plain_ms = 1000 * (time.perf_counter() - start)
        with _superset(run, place) as client:
            times_ms = {
                dashboard.title: [
                    _time_ms(client, chart_id(dashboard, each), each, filters) for each in dashboard.charts
                ]
                for dashboard in shipped()
            }
        reports = {
            name: cost_of(
                PINGLESS_COMMAND, "report", f"--{name}", filters[name], "-o", run.folder / "report.pdf", *place
            )
            for name in ("isp", "app")
        }
    note = (
        f"{scenario.rows:,} rows from {scenario.devices:,} devices, for all time and with no filter. A chart's time is"
        f" the median of {_ROUNDS} requests to Superset, which caches nothing.\nThe plain query makes the ranking of"
        " apps from the measurements."
    )
    for title, times in times_ms.items():
        peer = {PLAIN: plain_ms} if title == "Apps" else {}
        yield Figure(
            f"{title}: slowest of {len(times)} charts, ms", {PINGLESS: max(times)} | peer, 0, Target(1000), note
        )
    yield Figure("First rollup and diagnoses, s", {PINGLESS: rollup.seconds}, 0)
    yield Figure("First rollup and diagnoses, peak MB", {PINGLESS: rollup.megabytes}, 0, Target(2000))
    yield Figure("Rollups on disk, kB a device", {PINGLESS: rollup_bytes / scenario.devices / 1e3}, 0)
    for name, cost in reports.items():
        yield Figure(f"report --{name} as PDF, s", {PINGLESS: cost.seconds}, 0)


@contextmanager
def _superset(run: Run, place: tuple[str, str]) -> Iterator[httpx.Client]:
    command = [str(PINGLESS_COMMAND), "dashboards", "--http", "127.0.0.1:0", "--state", str(run.folder / "superset")]
    with subprocess.Popen([*command, *place], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            found = re.search(
                r"(http://[^/]+).*password (\w+)", process.stdout.readline() + process.stdout.readline(), re.S
            )
            if not found:
                raise PinglessError("the dashboards did not start")
            with httpx.Client(base_url=f"{found[1]}/api/v1/", trust_env=False, timeout=300) as client:
                login = {"username": "admin", "password": found[2], "provider": "db"}
                token = client.post("security/login", json=login).json()["access_token"]
                client.headers["Authorization"] = f"Bearer {token}"
                yield client
        finally:
            process.terminate()


def _time_ms(client: httpx.Client, uuid: str, chart: Chart, filters: dict[str, str]) -> float:
    request = json.loads(client.get(f"chart/{uuid}").json()["result"]["query_context"]) | {"force": True}
    request["queries"][0]["filters"] = [{"col": name, "op": "IN", "val": [filters[name]]} for name in chart.filters]
    answers = [client.post("chart/data", json=request) for _ in range(_ROUNDS)]
    if not all(answer.is_success and answer.json()["result"][0]["rowcount"] for answer in answers):
        raise PinglessError(f"the chart {chart.title!r} failed or is empty: {answers[0].text[:300]}")
    return 1000 * median(answer.elapsed.total_seconds() for answer in answers)
