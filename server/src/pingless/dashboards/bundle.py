"""The shipped dashboards as the files that Superset imports. Their ids are fixed, so an import replaces only them."""

import json
import uuid
from typing import Any

import psycopg

from pingless.dashboards import charts
from pingless.dashboards.catalogue import FILTERS, Chart, Dashboard, shipped
from pingless.dashboards.charts import Json
from pingless.rollups.periods import ALL_TIME

_NAMESPACE = uuid.UUID("6f0e3a52-7d0b-4f6c-9b57-70696e676c65")
_VERSION = {"version": "1.0.0"}
_GRID_COLUMNS = 12
_LEGEND = (
    "**Median** is the median of each device's own median, and **Low** to **High** its 95% interval, which needs six"
    " devices. **Failed** is the mean of devices' failure rates."
)
_EVERYTHING = f"period = '{ALL_TIME}' AND country = 'All' AND network = 'All' AND radio = 'All'"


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
    queries = {"choices": "SELECT * FROM choices"} | {
        f"{name}s": f"SELECT {name}, devices_seen FROM tcp_by_{name} WHERE {_EVERYTHING} AND {name} IS NOT NULL"
        for name in ("isp", "app")
    }
    dashboards = shipped()
    for dashboard in dashboards:
        files[f"dashboards/{dashboard.slug}"] = _dashboard(dashboard, dashboards)
        for chart in dashboard.charts:
            queries[_name(dashboard, chart)] = chart.sql
            files[f"charts/{chart_id(dashboard, chart)}"] = _chart(dashboard, chart)
    for name, query in queries.items():
        files[f"datasets/study/{_id('dataset', name)}"] = _dataset(reader, name, query)
    return {f"{name}.yaml": json.dumps(content | _VERSION) for name, content in files.items()}


def _id(*names: str) -> str:
    return str(uuid.uuid5(_NAMESPACE, "/".join(names)))


def _name(dashboard: Dashboard, chart: Chart) -> str:
    return f"{dashboard.title}: {chart.title}"


def _dataset(reader: psycopg.Connection[Any], name: str, query: str) -> Json:
    columns = reader.execute(f"SELECT * FROM ({query}) AS described LIMIT 0").description or []
    types = {"float8": "DOUBLE PRECISION", "int4": "INTEGER", "int8": "BIGINT"}
    return {
        "table_name": f"Pingless, {name}",
        "schema": "dashboards",
        "sql": query,
        "uuid": _id("dataset", name),
        "database_uuid": _id("database"),
        "columns": [
            {
                "column_name": column.name,
                "type": types.get(column.type_display, column.type_display.upper()),
                "is_dttm": column.type_display in ("date", "timestamp"),
                "groupby": True,
                "filterable": True,
            }
            for column in columns
        ],
        "metrics": [{"metric_name": "devices", "expression": "MAX(devices_seen)"}] * (name in ("isps", "apps")),
    }


def _chart(dashboard: Dashboard, chart: Chart) -> Json:
    params: Json = charts.params(chart) | {"adhoc_filters": []}
    context = {"datasource": {}, "queries": [charts.query(chart)], "result_format": "json", "result_type": "full"}
    return {
        "slice_name": _name(dashboard, chart),
        "viz_type": params["viz_type"],
        "params": params,
        "query_context": json.dumps(context),
        "uuid": chart_id(dashboard, chart),
        "dataset_uuid": _id("dataset", _name(dashboard, chart)),
    }


def _dashboard(dashboard: Dashboard, dashboards: list[Dashboard]) -> Json:
    subject = [dashboard.subject] if dashboard.subject else []
    return {
        "dashboard_title": dashboard.title,
        "slug": dashboard.slug,
        "uuid": _id("dashboard", dashboard.slug),
        "published": True,
        "certified_by": "Pingless",
        "certification_details": "Replaced at each start. Use Save as to keep changes of your own.",
        "position": _layout(dashboard, dashboards),
        "metadata": {
            "native_filter_configuration": [_filter(name) for name in (*subject, *FILTERS)],
            "cross_filters_enabled": False,
            "label_colors": charts.COLOURS,
        },
    }


def _filter(name: str) -> Json:
    is_subject = name not in FILTERS
    default = [ALL_TIME if name == "period" else "All"]
    mask = {
        "extraFormData": {"filters": [{"col": name, "op": "IN", "val": default}]},
        "filterState": {"value": default},
    }
    return {
        "id": f"NATIVE_FILTER-{name}",
        "type": "NATIVE_FILTER",
        "name": "ISP" if name == "isp" else name.capitalize(),
        "filterType": "filter_select",
        "targets": [{"column": {"name": name}, "datasetUuid": _id("dataset", f"{name}s" if is_subject else "choices")}],
        "controlValues": {
            # Exactly one value, since the medians of several cannot be combined.
            "multiSelect": False,
            "enableEmptyFilter": True,
            "creatable": False,
            "defaultToFirstItem": is_subject,
            "searchAllOptions": is_subject,
            "sortAscending": not is_subject,
        },
        "defaultDataMask": {"extraFormData": {}, "filterState": {}} if is_subject else mask,
        "cascadeParentIds": [],
        "scope": {"rootPath": ["ROOT_ID"], "excluded": []},
    } | ({"sortMetric": "devices", "requiredFirst": True} if is_subject else {})


def _layout(dashboard: Dashboard, dashboards: list[Dashboard]) -> Json:
    nodes: Json = {"DASHBOARD_VERSION_KEY": "v2", "ROOT_ID": {"id": "ROOT_ID", "type": "ROOT", "children": []}}

    def add(kind: str, parent: str, meta: Json) -> str:
        name = "GRID_ID" if kind == "GRID" else f"{kind}-{len(nodes)}"
        parents = [*nodes[parent].get("parents", []), parent]
        nodes[name] = {"id": name, "type": kind, "children": [], "parents": parents, "meta": meta}
        nodes[parent]["children"].append(name)
        return name

    links = [
        f"**{each.title}**" if each is dashboard else f"[{each.title}](/superset/dashboard/{each.slug}/)"
        for each in dashboards
    ]
    legend = _LEGEND if any(chart.figures for chart in dashboard.charts) else ""
    text = f"{' · '.join(links)}\n\n{dashboard.intro} {legend}"
    cells: list[tuple[str, Json]] = [("MARKDOWN", {"code": text, "width": _GRID_COLUMNS, "height": 15})]
    for place, chart in enumerate(dashboard.charts, 1):
        size = dict(zip(("width", "height"), chart.size, strict=True))
        cells.append(
            ("CHART", {"chartId": place, "uuid": chart_id(dashboard, chart), "sliceNameOverride": chart.title} | size)
        )
    grid, row, room = add("GRID", "ROOT_ID", {}), "", 0
    for kind, meta in cells:
        if meta["width"] > room:
            row, room = add("ROW", grid, {"background": "BACKGROUND_TRANSPARENT"}), _GRID_COLUMNS
        add(kind, row, meta)
        room -= meta["width"]
    return nodes
