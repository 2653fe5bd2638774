"""What the public results site costs, with years of months and thousands of apps."""

import statistics
import time
from collections.abc import Iterator
from datetime import date
from typing import Any

import httpx
from pingless.disclosure.dictionary import COLUMNS, DIMENSIONS, FURTHER, MEDIANS
from pingless.disclosure.publishing import publish
from psycopg.types.json import Jsonb

from bench.process import Process
from bench.server.fleet import serving
from bench.server.frame import Figure, Run

_APPS, _ISPS, _APPS_BY_ISP = 3000, 200, 10_000
_COUNTRIES = ("DE", "FR", "IN", "NG", "US")
_FIRST, _VISITS = "2020-01", 7
_PAGES = {
    "The study's first page, as a yardstick": "/",
    "The overview": "/results",
    "A month": f"/results/{_FIRST}",
    "A country": "/results/countries/DE",
    "An ISP": "/results/isps/DE/Net+0",
    "An app": "/results/apps/org.example.app0",
    "An app's CSV": "/results/apps/org.example.app0/table.csv",
    "A search of the apps": "/results/apps?q=app2",
    "A month's ZIP file": f"/results/{_FIRST}/pingless-{_FIRST}.zip",
    "A month from the API": f"/api/v1/published/{_FIRST}",
}
_REPEAT = """
    INSERT INTO publications (month, figures)
    SELECT to_char(to_date(month, 'YYYY-MM') + later * interval '1 month', 'YYYY-MM'), figures
    FROM publications, generate_series(1, %s) AS later
"""


def results(run: Run) -> Iterator[Figure]:
    months, rows = 3 if run.quick else 36, list(_rows())
    note = f"{months} months of {len(rows):,} rows, with {_APPS:,} apps. CPU is the server's, without PostgreSQL's."
    with run.database() as database:
        with database.connect() as connection:
            connection.execute("INSERT INTO publications (month, figures) VALUES (%s, %s)", [_FIRST, Jsonb(rows)])
            connection.execute(_REPEAT, [months - 1])
            connection.execute("ANALYZE")
        publish(database, date.fromisoformat(f"{_FIRST}-01"))
        with (
            serving(run, database, "--no-maintenance") as server,
            httpx.Client(base_url=server.site, trust_env=False, timeout=60) as client,
        ):
            process = Process(server.pid)
            for name, path in _PAGES.items():
                size, times = len(client.get(path).raise_for_status().content), []
                before = process.cpu_seconds()
                for _ in range(_VISITS):
                    began = time.perf_counter()
                    client.get(path).raise_for_status()
                    times.append(time.perf_counter() - began)
                cpu_s = (process.cpu_seconds() - before) / _VISITS
                values = {"ms": 1000 * statistics.median(times), "CPU, ms": 1000 * cpu_s, "kB": size / 1000}
                yield Figure(name, values, 0, None, note)
            yield Figure("The server's memory afterwards", {"MB": process.resident_bytes() / 1e6}, 0)


def _rows() -> Iterator[dict[str, Any]]:
    """The rows of ISPs and of the most used apps have every figure, and the others only medians."""

    def row(table: str, number: int, kind: str = "tcp", **names: str) -> dict[str, Any]:
        ms, names_of_figures = 20 + number * 37 % 200, [*MEDIANS, *(FURTHER if number < _ISPS else ())]
        figures = {name: "good" if COLUMNS[name].type == "string" else ms for name in names_of_figures}
        rates = {name: 0.02 for name in figures if name.startswith("failure")}
        sizes = {"devices": 5 * (1 + _APPS // (number + 1)), "low_ms": ms - 5, "high_ms": ms + 5}
        keys = {"table": table, "source": "synthetic", "kind": kind, **dict.fromkeys(DIMENSIONS), **names}
        return {**keys, **figures, **rates, **sizes}

    def isp(number: int) -> dict[str, str]:
        return {"isp": f"Net {number % _ISPS}", "country": _COUNTRIES[number % len(_COUNTRIES)]}

    for kind in ("tcp", "quic", "dns"):
        yield from (row("apps", number, kind, app=f"org.example.app{number}") for number in range(_APPS))
        for network in ("wifi", "cellular"):
            yield from (row("isps", number, kind, network=network, **isp(number)) for number in range(_ISPS))
    for number in range(_APPS_BY_ISP):
        yield row("apps_by_isp", number, app=f"org.example.app{number // _ISPS}", **isp(number))
