"""A report, before it has a format. Every figure in it has passed through `disclosure`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, NamedTuple

import pandas as pd

from pingless.diagnosis import Finding


class Plot(NamedTuple):
    # A line, beside the peers', along the figures' first column; a point for each row; or each row's difference.
    shape: Literal["line", "rows", "differences"]
    axis: str
    # The span of time, or of local hours, that a finding covers.
    shaded: tuple[datetime, datetime] | tuple[int, int] | None = None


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


@dataclass(frozen=True)
class Report:
    title: str
    reader: Literal["isp", "app"]
    verdict: str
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
    sources: Sequence[str]
    credits: Sequence[str]

    @property
    def sides(self) -> tuple[str, str]:
        """What tables and charts call the subject and its peers."""
        return ("This ISP", "Other ISPs") if self.reader == "isp" else ("This app", "All apps")
