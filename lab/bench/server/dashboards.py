"""The rollups, and each chart's query through Superset, uncached, on a simulated study of MopEye's size."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

import httpx
from pingless.backup.manifest import ROLLUPS
from pingless.dashboards.bundle import chart_id
from pingless.dashboards.catalogue import Chart, shipped
from pingless.errors import PinglessError

from bench.server.default_study import default_study
from bench.server.frame import PINGLESS, PINGLESS_COMMAND, Figure, Run, Target
from bench.server.refreshes import refreshes

_ROUNDS = 3
# The widest choice of filters, and the subjects with the most devices.
_WIDEST = {"period": "All time", "country": "All", "network": "All", "radio": "All"}
_LARGEST = """
    SELECT {0} FROM dashboards.tcp_by_{0}
    WHERE (period, country, network, radio) = ('All time', 'All', 'All', 'All') AND {0} IS NOT NULL
    ORDER BY devices_seen DESC LIMIT 1
"""
_SIZE = "SELECT sum(pg_total_relation_size(name))::bigint FROM unnest(%s::text[]) AS name"


def dashboards(run: Run) -> Iterator[Figure]:
    with default_study(run) as (study, database), database.connect() as connection:
        rollup = study.command("rollup")
        connection.execute("VACUUM")
        connection.execute("CHECKPOINT")
        yield study.in_d("First rollup and diagnoses", rollup.seconds, 60)
        yield Figure("First rollup and diagnoses, peak MB", {PINGLESS: rollup.megabytes}, 0, Target(2000))
        ((size,),) = connection.execute(_SIZE, [list(ROLLUPS)])
        yield Figure("Rollups on disk, kB a device", {PINGLESS: size / study.scenario.devices / 1e3}, 0)
        note = (
            f"{study.scenario.rows:,} rows from {study.scenario.devices:,} devices, for all time and with no filter."
            f" A chart's time is the median of {_ROUNDS} requests to Superset, which caches nothing."
        )
        with _superset(run, ("--database-url", database.shared_conninfo)) as client:
            filters = _WIDEST | {
                name: connection.execute(_LARGEST.format(name)).fetchall()[0][0] for name in ("isp", "app", "domain")
            }
            for dashboard in shipped():
                chosen = {name: value for name, value in filters.items() if name in dashboard.filters}
                times = [_time_ms(client, chart_id(dashboard, each), each, chosen) for each in dashboard.charts]
                name = f"{dashboard.title}: slowest of {len(times)} charts, ms"
                yield Figure(name, {PINGLESS: max(times)}, 0, Target(500), note)
        # A later part's server would keep them current, at that part's cost.
        connection.execute(f"TRUNCATE rollup_state, {', '.join(ROLLUPS)}")
    yield from refreshes(run, study)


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
    request["queries"][0]["filters"] = [{"col": name, "op": "IN", "val": [value]} for name, value in filters.items()]
    answers = [client.post("chart/data", json=request) for _ in range(_ROUNDS)]
    if not all(answer.is_success and answer.json()["result"][0]["rowcount"] for answer in answers):
        raise PinglessError(f"the chart {chart.title!r} failed or is empty: {answers[0].text[:300]}")
    return 1000 * median(answer.elapsed.total_seconds() for answer in answers)
