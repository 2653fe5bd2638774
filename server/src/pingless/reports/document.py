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
    # A page has room for this many rows, and fewer with the same first name. The CSV has them all.
    most_rows: int = 15
    most_alike: int = 15
    chart: Literal["trend", "hours", "differences"] | None = None
    command: str | None = None


@dataclass(frozen=True)
class Report:
    title: str
    verdict: str
    # Those that the reader can act on, and those that slow the reader's users but lie with someone else.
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
