"""Reads the dashboards' files. docs/guides/contributor.md describes them."""

import tomllib
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from pingless.dashboards.views import DEFINITIONS

FILTERS = ("period", "country", "network", "radio")
# The hidden column by which a table is sorted, in descending order.
ORDER = "sort_key"

_BRIEF = {"Median, ms": "device_median_ms", "Low": "low_ms", "High": "high_ms", "Devices": "devices"}
_FULL = _BRIEF | {"Attempts": "attempts", "Failed": "failure_rate"}
# Groups with an interval come first, since the extremes of the others are mostly chance.
_SLOWEST_FIRST = "coalesce(device_median_ms, 0) + CASE WHEN low_ms IS NULL THEN 0 ELSE 1e12 END"


class Chart(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str
    type: Literal["table", "number", "line", "bar", "map", "timeline"] = "table"
    # Twelfths of the page's width, and a height in steps of 8 pixels.
    size: tuple[int, int]
    source: str = Field(alias="from")
    where: str = "true"
    columns: dict[str, str]
    figures: Literal[False, True, "brief"] = False
    order: str = "0"
    link: Literal["isp", "app"] | None = None
    filters: tuple[str, ...] = FILTERS

    @property
    def shown(self) -> dict[str, str]:
        """Each column's label and SQL."""
        if not self.figures:
            return self.columns
        names = {label: f"coalesce({value}, '(unknown)')" for label, value in self.columns.items()}
        if self.link:
            # With a link, Superset renders every cell as HTML. So the link, which is escaped, must be the only text.
            (label,) = names
            names[label] = f"link('{self.link}', {self.columns[label]}, {', '.join(FILTERS)})"
        return names | (_BRIEF if self.figures == "brief" else _FULL)

    @property
    def sql(self) -> str:
        shown = [f'{value} AS "{label}"' for label, value in self.shown.items()]
        order = f"{_SLOWEST_FIRST if self.figures else self.order} AS {ORDER}"
        return f"SELECT {', '.join([*self.filters, *shown, order])}\nFROM {self.source}\nWHERE {self.where}"


class Dashboard(BaseModel):
    model_config = ConfigDict(extra="forbid")

    slug: str
    title: str
    intro: str
    # An extra filter, for a dashboard about one ISP or one app.
    subject: Literal["isp", "app"] | None = None
    charts: list[Chart]


def shipped() -> list[Dashboard]:
    about = Chart.model_validate(tomllib.loads((DEFINITIONS / "about.toml").read_text()))
    dashboards = []
    for path in sorted(DEFINITIONS.glob("[0-9]*.toml")):
        slug = f"pingless-{path.stem.partition('-')[2]}"
        dashboard = Dashboard.model_validate(tomllib.loads(path.read_text()) | {"slug": slug})
        for chart in dashboard.charts:
            chart.filters += (dashboard.subject,) if dashboard.subject else ()
        dashboard.charts.insert(0, about)
        dashboards.append(dashboard)
    return dashboards
