"""A report, before it has a format. Every figure in it has passed through `disclosure`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, NamedTuple

import pandas as pd

from pingless.diagnosis import Finding

Dimension = Literal["isp", "app", "country"]

# Fewer points make no line worth drawing.
_LEAST_ON_A_LINE = 3
_DRAWN = {
    "differences": ("difference_ms", "peer_ms"),
    "loaded": ("loaded_ms", "idle_ms"),
    "added": ("added_ms", "peer_ms"),
}


class Plot(NamedTuple):
    # A line, beside the peers', along the figures' last key; a point for each row; each row's difference; its
    # loaded delay beside its idle one; or the delay that load adds.
    shape: Literal["line", "rows", "differences", "loaded", "added"]
    axis: str
    # The span of time, or of local hours, that a finding covers.
    shaded: tuple[datetime, datetime] | tuple[int, int] | None = None
    # The keys that rows are gathered under, and those that name a row if the rest should not.
    grouped_by: Sequence[str] = ()
    named_by: Sequence[str] = ()

    def columns(self, frame: pd.DataFrame) -> tuple[str, str]:
        """The figure that is drawn, and the one that stands beside it if the frame has that."""
        if self.shape in _DRAWN:
            return _DRAWN[self.shape]
        return ("failure_rate", "peer_rate") if "failure_rate" in frame else ("device_median_ms", "peer_ms")


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    text: str
    figures: pd.DataFrame | None = None
    # A page shows at most this many rows, and this many with the same value in the first column. The CSV has all.
    most_rows: int = 15
    most_alike: int = 15
    chart: Plot | None = None
    command: str | None = None
    # What `standouts` holds its rows against: their matched difference, their peers, the rest of a line, or the fastest
    # row of their domain or of all.
    yardstick: Literal["difference", "peers", "line", "domain", "fastest"] | None = None
    # What it means that there are no figures, if it is more than a lack of data.
    if_empty: str = ""

    @property
    def is_line(self) -> bool:
        """A line has too many points for a table."""
        return self.chart is not None and self.chart.shape == "line" and self.is_drawn

    @property
    def is_drawn(self) -> bool:
        if self.chart is None or self.figures is None or self.figures.empty:
            return False
        if self.chart.shape == "line":
            return len(self.figures) >= _LEAST_ON_A_LINE
        return bool(self.figures[self.chart.columns(self.figures)[0]].notna().any())


class KeyFigure(NamedTuple):
    name: str
    value: str
    beside: str


class Opening(NamedTuple):
    """What the first page has before the findings."""

    verdict: str
    key_figures: Sequence[KeyFigure]
    points_title: str
    points: Sequence[str]
    # The chart that leads, unless the first finding's does.
    lead: Section | None


@dataclass(frozen=True)
class Report:
    """A report's words and figures, which `write_report` puts into a file."""

    title: str
    reader: Dimension
    opening: Opening
    # The faults that the reader can act on, and those that the reader's users meet but are someone else's.
    findings: Sequence[Finding]
    others_findings: Sequence[Finding]
    # The charts that show the first few findings, in their order.
    exhibits: Sequence[Section]
    # The figures that are poor although no finding covers them.
    standouts: Sequence[str]
    # Each test's figures, if it has any, and its `result`.
    tested: pd.DataFrame
    # What could not be tested, and other things that the verdict should not be read without.
    caveats: Sequence[str]
    facts: Sequence[tuple[str, str]]
    sections: Sequence[Section]
    first_day: date
    last_day: date
    # The sources of the rows that it rests on, and the subject's kinds of attempt, with `heavy` for those under load.
    sources: Sequence[str]
    kinds: Sequence[str]
    credits: Sequence[str]

    @property
    def verdict(self) -> str:
        return self.opening.verdict

    @property
    def sides(self) -> tuple[str, str]:
        return sides_of(self.reader)


def sides_of(reader: Dimension) -> tuple[str, str]:
    """What tables and charts call the subject and its peers."""
    return ("This app", "All apps") if reader == "app" else ("This ISP", "Other ISPs")
