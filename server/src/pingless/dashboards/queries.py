"""Writes each chart's SQL, so that it can read only one choice of filters.

A view has rows for every choice, and medians of different choices must never meet in a chart. So each view that a chart
names is hidden behind a WITH query of the same name, which holds the rows of `chosen('period')` and the other three.
That function gives All, unless inside/pingless_filters.py has put a filter's one value in its place.
"""

import re
import tomllib
from collections.abc import Collection, Mapping
from typing import Any

import psycopg

from pingless.dashboards.catalogue import FILTERS, SUBJECTS, Chart, Dashboard
from pingless.dashboards.views import DEFINITIONS

# Every chart's rows are shown in the order of this column.
PLACE = "place"

_CHOSEN = ", ".join(f"chosen('{name}')" for name in FILTERS)
_FILTERED_VIEWS = """
    SELECT table_name, array_agg(column_name::text) FROM information_schema.columns
    WHERE table_schema = 'dashboards' AND column_name = ANY(%s)
    GROUP BY table_name HAVING bool_or(column_name = 'period')
"""
_MEDIAN = {"value": "device_median_ms", "low": "low_ms", "high": "high_ms", "devices": "devices"}
# The columns that each type's file in dashboards/pictures reads, and their SQL where a chart gives none.
_COLUMNS = {
    "numbers": {name: name for name in ("name", "value", "unit")},
    "bars": dict.fromkeys(("low", "high", "base", "devices"), "NULL::float8")
    | dict.fromkeys(("remark", "section", "page", "linked"), "NULL::text")
    | {"unit": "''::text", "is_ranked": "true"},
    "columns": {"peers": "NULL::float8"},
    "calendar": {"day": "day", "unit": "''::text"},
    "distribution": {"value": "median_ms"},
    "trend": {"day": "day", **_MEDIAN},
    "hours": {"local_weekday": "local_weekday", "local_hour": "local_hour", **_MEDIAN},
    "timeline": {name: name for name in ("first_day", "last_day")},
    "findings": {
        name: name for name in ("name", "cause", "trouble", "extent", "devices", "page", "linked", "rank", "verdict")
    },
}
_FIGURES = tomllib.loads((DEFINITIONS / "figures.toml").read_text("utf-8"))


def filtered_views(connection: psycopg.Connection[Any]) -> dict[str, list[str]]:
    """The views that have rows for several choices, each with the filters among its columns."""
    return dict(connection.execute(_FILTERED_VIEWS, [list(FILTERS)]).fetchall())


def chart_sql(dashboard: Dashboard, chart: Chart, views: Mapping[str, Collection[str]]) -> str:
    """`views` is what `filtered_views` gives."""
    drawn = (DEFINITIONS / "pictures" / f"{chart.type}.sql").read_text("utf-8")
    drawn = re.sub(r"(?m)^--.*\n", "", drawn).format(
        filters=f"(SELECT url_filters({_CHOSEN}))", limit=chart.limit, days=chart.days
    )
    parts = {"chart": _rows(dashboard, chart)}
    if chart.type in ("trend", "distribution"):
        parts["peers"] = chart.peers
    if chart.type == "trend":
        parts["marked"] = f"SELECT * FROM incident_spans WHERE {chart.incidents}"
    named = set(re.findall(r"(?<!')\b\w+", " ".join([*parts.values(), drawn])))
    narrowed = {
        view: f"SELECT * FROM dashboards.{view} WHERE {_are_chosen(views[view])}" for view in sorted(named & {*views})
    }
    queries = ",\n".join(f"{name} AS ({query})" for name, query in (narrowed | parts).items())
    # Explore offers a filter only on a column.
    filters = ", ".join(f"chosen('{name}') AS {name}" for name in dashboard.filters)
    selected = f"drawn.*, {_selection(dashboard, chart)} AS selection, {filters}"
    return f"WITH {queries}\nSELECT {selected}\nFROM ({drawn}) AS drawn"


def _are_chosen(filters: Collection[str]) -> str:
    return " AND ".join(f"{name} = chosen('{name}')" for name in FILTERS if name in filters)


def _selection(dashboard: Dashboard, chart: Chart) -> str:
    """Says in words what the rows are of, since a chart that is opened alone or exported has no header."""
    subject = "NULL"
    if dashboard.subject:
        label = SUBJECTS[dashboard.subject]
        subject = f"coalesce(chosen('{dashboard.subject}'), 'All {label if label.isupper() else label.lower()}s')"
    elif _is_searched(dashboard, chart) or (dashboard.search and chart.type == "header"):
        subject = "'Rankings of names with ' || chosen('search')"
    mark = "''" if chart.type == "header" else "synthetic_mark()"
    return f"(SELECT {mark} || selection({subject}, {_CHOSEN}))"


def _is_searched(dashboard: Dashboard, chart: Chart) -> bool:
    """A search reaches the rankings of names, and not those of networks or versions."""
    return bool(dashboard.search) and next(iter(chart.columns.values()), "") in (*SUBJECTS, "hosting")


def _rows(dashboard: Dashboard, chart: Chart) -> str:
    """The query for the chart's own rows, which its type then lays out."""
    selected = ", ".join(f'{value} AS "{label}"' for label, value in _columns(chart).items())
    where = f"({chart.where})"
    if _is_searched(dashboard, chart):
        where += f" AND has_text({next(iter(chart.columns.values()))}, chosen('search'))"
    if not chart.all:
        return f"SELECT {selected} FROM {chart.source} WHERE {where}"
    subject = f"chosen('{dashboard.subject}')"
    return (
        f"SELECT {selected} FROM {chart.source} WHERE {where} AND {dashboard.subject} = {subject}\n"
        f"UNION ALL SELECT {selected} FROM {chart.all} WHERE {where} AND {subject} IS NULL"
    )


def _columns(chart: Chart) -> dict[str, str]:
    columns = _COLUMNS.get(chart.type, {}) | chart.columns
    if chart.figures:
        figures = _FIGURES[chart.figures]
        columns |= {label: f"coalesce({value}, '(unknown)')" for label, value in chart.columns.items()}
        columns |= figures[chart.type] | {"sort_key": figures["sort_key"]}
        if chart.type == "bars":
            columns["is_ranked"] = figures["is_ranked"]
        else:
            columns["Note"] = f"CASE WHEN {figures['is_ranked']} THEN '' ELSE 'Too few devices to rank' END"
            columns["sort_key"] += f" + CASE WHEN {figures['is_ranked']} THEN 0 ELSE 1e12 END"
    elif chart.type == "bars":
        columns |= {"name": f"coalesce({columns['name']}, '(unknown)')", "sort_key": f"-({columns['value']})"}
    elif chart.type in ("table", "numbers", "columns"):
        columns["sort_key"] = chart.order
    if chart.link:
        columns |= {"page": f"'{chart.link}'::text", "linked": chart.link}
    return columns
