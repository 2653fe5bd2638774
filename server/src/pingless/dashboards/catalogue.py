"""Reads the dashboards' files. docs/guides/contributor.md describes them."""

import tomllib
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from pingless.dashboards.views import DEFINITIONS

FILTERS = ("period", "country", "network", "radio")
# What a dashboard can be about, each with its name on the page.
SUBJECTS = {"isp": "ISP", "app": "App", "domain": "Domain", "invitation": "Invitation"}

Subject = Literal["isp", "app", "domain", "invitation"]


class Chart(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str
    # A sentence under a picture.
    note: str = ""
    type: Literal[
        "table", "header", "numbers", "bars", "columns", "calendar", "distribution", "trend", "hours", "timeline",
        "findings",
    ] = "table"  # fmt: skip
    # In twelfths of the page.
    width: int = 12
    # A table's, in steps of 8 pixels. A picture is as tall as what it shows.
    height: int = 50
    source: str = Field(alias="from")
    # What stands in for `from` while the dashboard's subject is unset. With it, `from` is narrowed to the subject.
    all: str | None = None
    where: str = "true"
    columns: dict[str, str] = {}
    # The columns of figures.toml to add, which also put the worst first.
    figures: Literal["time", "load", "goodput"] | None = None
    # Sorts a table without figures, or numbers or columns, in rising order.
    order: str = "0"
    link: Subject | None = None
    # The most bars to draw.
    limit: int = 10
    # The days in each step of a calendar or a trend.
    days: Literal[1, 7] = 1
    # A query for what a trend or a distribution is drawn against.
    peers: str = "SELECT NULL::date AS day, NULL::float8 AS value, NULL::text AS name WHERE false"
    # Which rows of `incident_spans` a trend marks.
    incidents: str = "false"


class Dashboard(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    title: str
    intro: str
    # A further filter, for a dashboard about one of these.
    subject: Subject | None = None
    # Adds a filter that searches the rankings' names, and suggests those of this kind.
    search: Subject | None = None
    charts: list[Chart]

    @property
    def slug(self) -> str:
        return f"pingless-{self.name}"

    @property
    def filters(self) -> tuple[str, ...]:
        return *([self.subject] if self.subject else []), *FILTERS, *(["search"] if self.search else [])


def shipped() -> list[Dashboard]:
    header = Chart.model_validate(tomllib.loads((DEFINITIONS / "header.toml").read_text("utf-8")))
    dashboards = []
    for path in sorted(DEFINITIONS.glob("[0-9]*.toml")):
        given = tomllib.loads(path.read_text("utf-8"))
        dashboard = Dashboard.model_validate(given | {"name": path.stem.partition("-")[2]})
        dashboard.charts.insert(0, header)
        dashboards.append(dashboard)
    return dashboards
