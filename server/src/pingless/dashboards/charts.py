"""Translates a chart's definition into Superset's parameters and query.

Superset's own charts draw no intervals, and keep their width on a phone. So a picture is a Handlebars chart: a template
in dashboards/pictures over plain rows, which are also what an export holds.
"""

import html
import json
from collections.abc import Sequence
from typing import Any

from pingless.dashboards.catalogue import Chart, Dashboard
from pingless.dashboards.queries import PLACE
from pingless.dashboards.views import DEFINITIONS

Json = dict[str, Any]

PICTURES = DEFINITIONS / "pictures"

_MOST_ROWS = 10_000
_LEGEND = "A figure is the median of each device's own median. Its 95% interval, from Low to High, needs six devices."
_FORMATS = {"Failed": ".1%", "Staying": ".0%"}
# These differ from `columns` only in how their rows are worked out.
_DRAWN_AS = {"calendar": "columns", "distribution": "columns"}


def params(dashboard: Dashboard, chart: Chart, columns: Sequence[str], dashboards: Sequence[Dashboard]) -> Json:
    """`columns` are those of the chart's SQL."""
    raw = {
        "query_mode": "raw",
        "all_columns": _shown(dashboard, columns),
        "order_by_cols": [json.dumps([PLACE, True])],
        "row_limit": _MOST_ROWS,
        "adhoc_filters": [],
    }
    if chart.type == "table":
        return raw | {
            "viz_type": "table",
            # Superset's own search would sort by name. The dashboard's Search filter keeps the order.
            "include_search": False,
            "allow_render_html": False,
            "color_pn": False,
            "column_config": {label: _column(label) for label in columns},
        }
    return raw | {
        "viz_type": "handlebars",
        "handlebarsTemplate": _template(dashboard, chart, dashboards),
        "styleTemplate": (PICTURES / "pictures.css").read_text("utf-8"),
    }


def query(dashboard: Dashboard, columns: Sequence[str]) -> Json:
    """The query that the browser would send for a chart. Superset's API needs it stored with the chart."""
    return {"columns": _shown(dashboard, columns), "orderby": [[PLACE, True]], "row_limit": _MOST_ROWS}


def _shown(dashboard: Dashboard, columns: Sequence[str]) -> list[str]:
    return [name for name in columns if name not in (*dashboard.filters, PLACE, "sort_key")]


def _column(label: str) -> Json:
    number = _FORMATS.get(label, ",.1f" if label.endswith(", ms") else ",.0f")
    # A hidden column is still exported.
    return {
        "d3NumberFormat": number,
        "d3SmallNumberFormat": number,
        "showCellBars": False,
        "visible": label != "selection",
    }


def _template(dashboard: Dashboard, chart: Chart, dashboards: Sequence[Dashboard]) -> str:
    body = (PICTURES / f"{_DRAWN_AS.get(chart.type, chart.type)}.hbs").read_text("utf-8")
    body = body.replace("{axis}", (PICTURES / "axis.hbs").read_text("utf-8"))
    if chart.type == "header":
        pages = "".join(
            f"<b>{each.title}</b>"
            if each is dashboard
            else f'<a href="/pingless/{each.name}?{{{{data.[0].filters}}}}">{each.title}</a>'
            for each in dashboards
        )
        intro = f"{dashboard.intro} {_LEGEND * any(each.figures for each in dashboard.charts)}"
        body = f'<div class="pages">{pages}</div>{body}<div class="quiet">{html.escape(intro)}</div>'
    else:
        # A dashboard hides what is marked `alone`, since its header says the same.
        body = '<div class="alone selected">{{data.[0].selection}}</div>' + body
        body += f'<div class="alone note">{html.escape(_LEGEND)}</div>' * bool(chart.figures)
        body += f'<div class="note">{html.escape(chart.note)}</div>' * bool(chart.note)
    # Superset reads the result as Markdown. Only inside a <pre> can no blank line in a name end the HTML.
    return f'<pre class="pingless">{body}</pre>'
