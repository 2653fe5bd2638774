"""Stores published months whose figures a test has chosen, as the release before data packages stored them."""

from psycopg.types.json import Jsonb

_UNKNOWN = dict.fromkeys(("app", "hosting", "country", "isp", "network", "radio", "low_ms", "high_ms"))
_USUAL = _UNKNOWN | {"source": "agent", "kind": "tcp", "devices": 10, "samples": 100, "device_median_ms": 50.0}


def isp_row(name, ms=50.0, low=None, high=None, **others):
    times = {"device_median_ms": ms, "low_ms": low, "high_ms": high}
    return _USUAL | {"table": "isps", "country": "DE", "network": "wifi", "isp": name} | times | others


def app_row(name, **others):
    return _USUAL | {"table": "apps_by_isp" if "isp" in others else "apps", "app": name} | others


def store_month(connection, month, rows, credit=None, *, is_fair=False):
    connection.execute(
        "INSERT INTO publications (month, credit, figures) VALUES (%s, %s, %s)", [month, credit, Jsonb(rows)]
    )
    if is_fair:
        connection.execute("UPDATE publications SET is_fair = true WHERE month = %s", [month])
