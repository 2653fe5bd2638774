"""A report, before it has a format. Every figure in it has passed through `releasable`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import pandas as pd

from pingless.diagnosis import Finding


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    text: str
    figures: pd.DataFrame | None = None
    # A page shows at most this many rows, and this many with the same value in the first column. The CSV has all.
    most_rows: int = 15
    most_alike: int = 15
    chart: Literal["trend", "hours", "differences"] | None = None
    command: str | None = None


@dataclass(frozen=True)
class Report:
    title: str
    verdict: str
    # The faults that the reader can act on, and those that slow the reader's users but are someone else's.
    findings: Sequence[Finding]
    others_findings: Sequence[Finding]
    # What could not be tested, and other things that the verdict should not be read without.
    caveats: Sequence[str]
    facts: Sequence[tuple[str, str]]
    sections: Sequence[Section]
    first_day: date
    last_day: date
    sources: Sequence[str]
    credits: Sequence[str]
