"""Translates a chart's definition into Superset's parameters and query."""

import json
from typing import Any

from pingless.dashboards.catalogue import ORDER, Chart

Json = dict[str, Any]

_MOST_ROWS = 1000
_MOST_POINTS = 10_000
_FORMATS = {
    **dict.fromkeys(("Median, ms", "Excess, ms", "Low", "High"), ",.1f"),
    **dict.fromkeys(("Failed", "Share"), ".1%"),
}
_WITH_BARS = ("Median, ms", "Excess, ms")
# The colour of each series, wherever it occurs.
COLOURS = {"Low": "#A9CFE5", "High": "#A9CFE5"} | dict.fromkeys(("Median", "Devices", "Hours"), "#0072B2")
COLOURS |= {"Slow": "#E69F00", "Some very slow": "#CC79A7", "Loss": "#56B4E9", "Failures": "#D55E00"}
COLOURS |= {"No end was seen": "#F5E3B8", "Days with data": "#DDDDDD"}


def params(chart: Chart) -> Json:
    first, *others = labels = list(chart.shown)
    match chart.type:
        case "table":
            return {
                "viz_type": "table",
                "query_mode": "raw",
                "all_columns": labels,
                "order_by_cols": [json.dumps([ORDER, False])],
                "row_limit": _MOST_ROWS,
                "allow_render_html": bool(chart.link),
                "include_search": bool(chart.link),
                "color_pn": False,
                "column_config": {label: _column(label) for label in labels},
            }
        case "number":
            return {
                "viz_type": "big_number_total",
                "metric": _metric(first),
                "header_font_size": 0.6,
                "y_axis_format": _FORMATS.get(first, ",.0f"),
            }
        case "map":
            return {
                "viz_type": "world_map",
                "entity": first,
                "country_fieldtype": "cca2",
                "metric": _metric(others[0]),
                "color_by": "metric",
                "linear_color_scheme": "schemeBlues",
                "show_bubbles": False,
                "y_axis_format": ",.0f",
            }
        case "timeline":
            end, row, series, *details = others
            return {
                "viz_type": "gantt_chart",
                "start_time": first,
                "end_time": end,
                "y_axis": row,
                "series": series,
                # A tooltip is HTML, so these columns must hold no text from a device.
                "tooltip_columns": details,
                "order_by_cols": [json.dumps([ORDER, False])],
                "row_limit": _MOST_ROWS,
                "show_legend": True,
                "zoomable": True,
                # The rows' names are drawn in this margin.
                "y_axis_title_margin": 290,
                "x_axis_time_format": "%-d %b",
            }
        case _:
            return {
                "viz_type": f"echarts_timeseries_{chart.type}",
                "x_axis": first,
                "time_grain_sqla": "P1D",
                "metrics": list(map(_metric, others)),
                "groupby": [],
                "row_limit": _MOST_POINTS,
                "show_legend": len(others) > 1,
                "markerEnabled": chart.type == "line",
                "markerSize": 4,
                "rich_tooltip": True,
                "showTooltipTotal": False,
                "showTooltipPercentage": False,
                "x_axis_time_format": "%-d %b",
                "tooltipTimeFormat": "%Y-%m-%d",
                "y_axis_format": ",.0f",
            }


def query(chart: Chart) -> Json:
    """The query that the browser would send for a chart. Superset's API needs it stored with the chart."""
    first, *others = labels = list(chart.shown)
    if chart.type in ("table", "timeline"):
        return {"columns": labels, "orderby": [[ORDER, False]], "row_limit": _MOST_ROWS}
    if chart.type == "number":
        return {"metrics": [_metric(first)]}
    return {"columns": [first], "metrics": list(map(_metric, others)), "row_limit": _MOST_POINTS}


def _column(label: str) -> Json:
    number = _FORMATS.get(label, ",.0f")
    return {"d3NumberFormat": number, "d3SmallNumberFormat": number, "showCellBars": label in _WITH_BARS}


def _metric(label: str) -> Json:
    """A column as a Superset metric. The filters leave one row for each point, so its MAX changes nothing."""
    return {"expressionType": "SQL", "sqlExpression": f'MAX("{label}")', "label": label, "hasCustomLabel": True}
