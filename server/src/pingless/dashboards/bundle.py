"""The shipped dashboards as the files that Superset imports. Their ids are fixed, so an import replaces only them."""

import json
import uuid
from typing import Any

import psycopg

from pingless.dashboards import charts
from pingless.dashboards.catalogue import FILTERS, SUBJECTS, Chart, Dashboard, shipped
from pingless.dashboards.charts import Json
from pingless.dashboards.queries import chart_sql, filtered_views
from pingless.rollups.periods import ALL_TIME

_NAMESPACE = uuid.UUID("6f0e3a52-7d0b-4f6c-9b57-70696e676c65")
_VERSION = {"version": "1.0.0"}
_GRID_COLUMNS = 12
# What a line of text or numbers is given while it loads, so that the page does not jump.
_STRIP_HEIGHT = 14
# What each filter offers. Names come most used first.
_OPTIONS = {
    "choices": "SELECT * FROM choices",
    "invitation": "SELECT invitation, count(*) AS devices_seen FROM members GROUP BY invitation",
} | {
    name: f"SELECT {name}, {name} AS search, devices_seen FROM tcp_by_{name} WHERE {name} IS NOT NULL"
    f" AND period = '{ALL_TIME}' AND country = 'All' AND network = 'All' AND radio = 'All'"
    for name in ("isp", "app", "domain")
}
_TYPES = {"float8": "DOUBLE PRECISION", "int4": "INTEGER", "int8": "BIGINT"}


def chart_id(dashboard: Dashboard, chart: Chart) -> str:
    return _id("chart", _name(dashboard, chart))


def bundle(reader: psycopg.Connection[Any], sqlalchemy_uri: str) -> dict[str, str]:
    """Builds Superset's import files, by name. `reader` connects as Superset will, to find the columns' types."""
    files: dict[str, Json] = {
        "metadata": {"type": "assets"},
        "databases/study": {
            "database_name": "Pingless study",
            "sqlalchemy_uri": sqlalchemy_uri,
            "expose_in_sqllab": True,
            "allow_dml": False,
            "allow_csv_upload": False,
            "extra": {},
            "uuid": _id("database"),
        },
    }
    for name, query in _OPTIONS.items():
        files[f"datasets/study/{name}"] = _dataset(name, query, _columns(reader, query))
    dashboards, views = shipped(), filtered_views(reader)
    for dashboard in dashboards:
        files[f"dashboards/{dashboard.slug}"] = _dashboard(dashboard)
        for chart in dashboard.charts:
            query, file = chart_sql(dashboard, chart, views), chart_id(dashboard, chart)
            columns = _columns(reader, query)
            files[f"datasets/study/{file}"] = _dataset(_name(dashboard, chart), query, columns)
            files[f"charts/{file}"] = _chart(dashboard, chart, list(columns), dashboards)
    return {f"{name}.yaml": json.dumps(content | _VERSION) for name, content in files.items()}


def _id(*names: str) -> str:
    return str(uuid.uuid5(_NAMESPACE, "/".join(names)))


def _name(dashboard: Dashboard, chart: Chart) -> str:
    return f"{dashboard.title}: {chart.title}"


def _columns(reader: psycopg.Connection[Any], query: str) -> dict[str, str]:
    """The name and the type of each column of a query."""
    described = reader.execute(f"SELECT * FROM ({query}) AS described LIMIT 0").description or []
    return {column.name: _TYPES.get(column.type_display, column.type_display.upper()) for column in described}


def _dataset(name: str, query: str, columns: dict[str, str]) -> Json:
    return {
        "table_name": f"Pingless: {name}",
        "schema": "dashboards",
        "sql": query,
        "uuid": _id("rows", name),
        "database_uuid": _id("database"),
        "columns": [
            {"column_name": column, "type": kind, "groupby": True, "filterable": True}
            for column, kind in columns.items()
        ],
        "metrics": [{"metric_name": "devices", "expression": "MAX(devices_seen)"}] * (name in SUBJECTS),
    }


def _chart(dashboard: Dashboard, chart: Chart, columns: list[str], dashboards: list[Dashboard]) -> Json:
    params, query = charts.params(dashboard, chart, columns, dashboards), charts.query(dashboard, columns)
    context = {"datasource": {}, "queries": [query], "result_format": "json", "result_type": "full"}
    return {
        "slice_name": _name(dashboard, chart),
        "viz_type": params["viz_type"],
        "params": params,
        "query_context": json.dumps(context),
        "uuid": chart_id(dashboard, chart),
        "dataset_uuid": _id("rows", _name(dashboard, chart)),
    }


def _dashboard(dashboard: Dashboard) -> Json:
    return {
        "dashboard_title": dashboard.title,
        "slug": dashboard.slug,
        "uuid": _id("dashboard", dashboard.slug),
        "published": True,
        "certified_by": "Pingless",
        "certification_details": "Replaced at each start. Use Save as to keep changes of your own.",
        "css": (charts.PICTURES / "page.css").read_text("utf-8"),
        "position": _layout(dashboard),
        "metadata": {
            "native_filter_configuration": [_filter(dashboard, name) for name in dashboard.filters],
            "filter_bar_orientation": "HORIZONTAL",
            "cross_filters_enabled": False,
        },
    }


def _filter(dashboard: Dashboard, name: str) -> Json:
    options = "choices" if name in FILTERS else dashboard.search or name
    is_name = name not in FILTERS
    default = [ALL_TIME if name == "period" else "All"]
    mask = {
        "extraFormData": {"filters": [{"col": name, "op": "IN", "val": default}]},
        "filterState": {"value": default},
    }
    return {
        "id": f"NATIVE_FILTER-{name}",
        "type": "NATIVE_FILTER",
        "name": SUBJECTS.get(name, name.capitalize()),
        "filterType": "filter_select",
        "targets": [{"column": {"name": name}, "datasetUuid": _id("rows", options)}],
        "controlValues": {
            # At most one value, since the medians of several cannot be combined.
            "multiSelect": False,
            "enableEmptyFilter": False,
            "creatable": name == "search",
            # Superset would then refuse to show the page after Clear all.
            "defaultToFirstItem": False,
            "searchAllOptions": name == dashboard.subject,
            "sortAscending": not is_name,
        },
        "defaultDataMask": {"extraFormData": {}, "filterState": {}} if is_name else mask,
        "cascadeParentIds": [],
        "scope": {"rootPath": ["ROOT_ID"], "excluded": []},
    } | ({"sortMetric": "devices"} if is_name else {})


def _layout(dashboard: Dashboard) -> Json:
    nodes: Json = {"DASHBOARD_VERSION_KEY": "v2", "ROOT_ID": {"id": "ROOT_ID", "type": "ROOT", "children": []}}

    def add(kind: str, parent: str, meta: Json) -> str:
        name = "GRID_ID" if kind == "GRID" else f"{kind}-{len(nodes)}"
        parents = [*nodes[parent].get("parents", []), parent]
        nodes[name] = {"id": name, "type": kind, "children": [], "parents": parents, "meta": meta}
        nodes[parent]["children"].append(name)
        return name

    grid, row, room = add("GRID", "ROOT_ID", {}), "", 0
    for place, chart in enumerate(dashboard.charts, 1):
        if chart.width > room:
            row, room = add("ROW", grid, {"background": "BACKGROUND_TRANSPARENT"}), _GRID_COLUMNS
        size = {"width": chart.width, "height": _STRIP_HEIGHT if chart.type in ("header", "numbers") else chart.height}
        add(
            "CHART",
            row,
            {"chartId": place, "uuid": chart_id(dashboard, chart), "sliceNameOverride": chart.title} | size,
        )
        room -= chart.width
    return nodes
