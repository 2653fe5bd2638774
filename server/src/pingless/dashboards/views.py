"""The schema `dashboards`: the views that charts and SQL Lab read."""

from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from pingless.record.columns import MEASUREMENT_COLUMNS, SESSION_COLUMNS
from pingless.record.fields import FIELDS
from pingless.rollups.breakdowns import BREAKDOWNS, Breakdown
from pingless.statistics.load import STEPS
from pingless.storage import advisory, invitations

DEFINITIONS = Path(__file__).with_name("definitions")

_KEY_TYPES = {"day": "date", "week": "date", "tls_resumed": "boolean"}
_KEY_TYPES |= dict.fromkeys(("ip_version", "local_weekday", "local_hour"), "integer")
_FIGURES = "attempts, devices_seen, devices, device_median_ms, low_ms, high_ms, failure_rate"
# The SQL of each column of the view `attempts`, over the tables that views.sql joins.
_ATTEMPT_COLUMNS = {
    **{name: f"m.{name}" for name in MEASUREMENT_COLUMNS},
    "hosting": "coalesce(host.shown_as, hosting)",
    "isp": "coalesce(by_number.shown_as, by_name.shown_as, m.isp)",
    "source": "source",
    **{name: f"s.{name}" for name in SESSION_COLUMNS if name != "carrier_code"},
}
_MEANINGS = {
    "period": "All time, Last 7 days, Last 30 days, or a UTC month such as 2030-06. Always choose one.",
    **dict.fromkeys(("country", "network", "radio"), "A filter: one value, or All. Always choose one."),
    "fate": "Whether the attempt's round trip was used, had none, or why it was left out.",
    "attempts": "Records in the group.",
    "seconds": "For how long devices were measuring.",
    "devices_seen": "Devices with any record in the group.",
    "devices": "Devices with a usable time.",
    "device_median_ms": "The median of each device's own median. Medians do not merge: never average these.",
    "low_ms": "The lower end of its 95% interval, which needs six devices.",
    "high_ms": "The upper end of its 95% interval.",
    "failure_rate": "The mean of each device's share of failed attempts.",
    "invitation": "The label of an invitation code, as `pingless invitations list` prints it.",
    "rank": "The finding's place in the diagnosis, which puts the most important first.",
    "refreshed_at": "The period's figures have every change up to this time.",
    "diagnosed_at": "Its findings have every change up to this time. Null while they are being worked out.",
    **dict.fromkeys(
        ("figures_wait", "findings_wait"), "Whether they are behind until the first refresh after midnight."
    ),
}


def create_views(connection: psycopg.Connection[Any]) -> None:
    """Creates the views, or replaces them in place so that whatever a researcher has built on them stays."""
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s, %s)", advisory.DASHBOARD_VIEWS)
        # SECURITY DEFINER functions keep this path. With pg_temp last, no temporary table can stand in for ours.
        connection.execute("SELECT set_config('search_path', quote_ident(current_schema) || ', pg_temp', true)")
        connection.execute("CREATE SCHEMA IF NOT EXISTS dashboards")
        daily = ", ".join(f"'{name}'" for name, breakdown in BREAKDOWNS.items() if breakdown.is_daily)
        connection.execute((DEFINITIONS / "figures.sql").read_text().replace("{daily_breakdowns}", daily))
        for name, breakdown in BREAKDOWNS.items():
            connection.execute(_view(name, breakdown))
        views = (DEFINITIONS / "views.sql").read_text().replace("{invitation_label}", invitations.LABEL)
        connection.execute(views.replace("{attempt_columns}", _attempt_columns(connection)))
        grades = " ".join(f"WHEN loaded_ms < '{below}'::float8 THEN '{grade}'" for grade, below in STEPS.items())
        connection.execute((DEFINITIONS / "load.sql").read_text("utf-8").replace("{grades}", grades))
        for name in ("volunteers", "drawing"):
            connection.execute((DEFINITIONS / f"{name}.sql").read_text("utf-8"))
        columns = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'dashboards'"
        for view, column in connection.execute(columns).fetchall():
            meaning = f"{FIELDS[column].meaning}." if view == "attempts" else _MEANINGS.get(column)
            if meaning:
                place = sql.Identifier("dashboards", view, column)
                connection.execute(sql.SQL("COMMENT ON COLUMN {} IS {}").format(place, meaning))


def _attempt_columns(connection: psycopg.Connection[Any]) -> str:
    """PostgreSQL replaces a view only if its columns keep their places, so new fields go after those that it has."""
    present = connection.execute(
        "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass('dashboards.attempts') ORDER BY attnum"
    )
    names = dict.fromkeys([*(name for (name,) in present), *_ATTEMPT_COLUMNS])
    return ", ".join(f'{_ATTEMPT_COLUMNS[name]} AS "{name}"' for name in names)


def _view(name: str, breakdown: Breakdown) -> str:
    keys = [f'key{place}::{_KEY_TYPES.get(key, "text")} AS "{key}"' for place, key in enumerate(breakdown.keys, 1)]
    is_coverage = breakdown.kinds == ("coverage",)
    figures = "attempts AS seconds, devices_seen" if is_coverage else _FIGURES
    what = "Measuring time" if is_coverage else f"The {breakdown.metric} time of {', '.join(breakdown.kinds)} attempts"
    return f"""
        CREATE OR REPLACE VIEW dashboards.{name} AS
        SELECT {", ".join(["period", "country", "network", "radio", *keys, figures])}
        FROM dashboards.figures WHERE breakdown = '{name}';
        COMMENT ON VIEW dashboards.{name} IS '{what}, by {", ".join(["the four filters", *breakdown.keys])}.'
    """
