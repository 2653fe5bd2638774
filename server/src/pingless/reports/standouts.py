"""Finds the poor figures in a report's own tables and charts that no finding covers, so that the verdict owns to them.

This is no test: it allows for neither chance nor the mix of destinations. It only keeps a report from saying that
nothing was found beside a page that a reader would take to show otherwise.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pingless.charts.labels import label
from pingless.diagnosis import Finding
from pingless.disclosure.report_figures import keys_of
from pingless.reports.document import Section
from pingless.reports.subjects import Subject
from pingless.reports.tested import NOTHING_FOUND

# How far above its yardstick a time must be, in milliseconds and as a share. Unlike things may differ by more.
_LIKE, _UNLIKE = (25, 0.25), (100, 1.0)
# The same for a rate, and the rate that is poor whatever the peers'.
_RATE_MARGIN, OFTEN = 0.05, 0.1
# A figure with no interval needs this many times the margin, and on a line must keep that up for this many points.
_DOUBT, _RUN = 2, 3
_MOST_NAMED = 3


class _Poor(NamedTuple):
    row: dict[Any, Any]
    symptom: str
    # How many margins above its yardstick it is, and its figures in words.
    size: float
    words: str


def standouts(
    subject: Subject, sections: Sequence[Section], own: Sequence[Finding], others: Sequence[Finding]
) -> list[str]:
    """A sentence for each section that has such figures."""
    naming_it = [*own, *(each for each in others if subject.plan.dimension in each.names)]
    sentences = []
    for section in sections:
        if section.yardstick is None or section.figures is None or section.figures.empty:
            continue
        poor = [
            each
            for each in (*_times(section, section.figures), *_rates(section.figures))
            if not any(_fits(finding, each) for finding in naming_it)
            and not any(_fits(finding, each) and _is_about(finding, each.row) for finding in others)
        ]
        if poor:
            keys = ["measure"] if "measure" in section.figures else keys_of(section.figures)
            sentences.append(_sentence(section.title, keys, poor))
    return sentences


def with_higher_marked(overview: Section, table: pd.DataFrame) -> pd.DataFrame:
    """Keeps the table of tests from saying "nothing found" beside a figure that is well above the peers'."""
    higher = [each.row["measure"] for each in (*_times(overview, table, _LIKE), *_rates(table))]
    is_belied = table["measure"].isin(higher) & table["result"].str.startswith(NOTHING_FOUND)
    return table.assign(result=table["result"].mask(is_belied, "High, but no finding of its own"))


def _fits(finding: Finding, poor: _Poor) -> bool:
    """Whether a finding could account for a figure. Any delay or loss lengthens a tail, and a tail moves a median."""
    symptoms = {finding.symptom, *finding.evidence.also}
    is_alike = poor.symptom in symptoms or (poor.symptom in ("delay", "tail") and symptoms - {"failures", "load"})
    return bool(is_alike) and all(str(poor.row.get(name, value)) == str(value) for name, value in finding.names.items())


def _is_about(finding: Finding, row: Mapping[Any, Any]) -> bool:
    """Another's finding touches only some of the subject's attempts, so it excuses only a row that singles them out."""
    if "day" in row and finding.since:
        day: date = pd.Timestamp(row["day"]).date()
        return finding.since <= day <= (finding.until or day)
    return not finding.names.keys().isdisjoint(row)


def _times(section: Section, frame: pd.DataFrame, margins: tuple[float, float] = _UNLIKE) -> Iterator[_Poor]:
    if "device_median_ms" not in frame:
        return
    time, low = frame["device_median_ms"], frame["low_ms"]
    match section.yardstick:
        case "difference":
            usual, margins = time - frame["difference_ms"], _LIKE
            low = usual + frame["difference_low_ms"]
        case "line":
            gap = time - frame["peer_ms"]
            # A rise that the peers share is no fault, and nor is a dip of theirs.
            usual, margins = (frame["peer_ms"] + _middle(gap)).clip(lower=_middle(time)).fillna(_middle(time)), _LIKE
        case "domain":
            usual = time.groupby(frame["domain"], observed=True).transform("min")
        case "fastest":
            usual = pd.Series(time.min(), time.index)
        case _:
            usual = frame["peer_ms"]
    margin = np.maximum(margins[0], margins[1] * usual)
    far = time - usual > _DOUBT * margin
    if section.yardstick == "line":
        far = far.rolling(_RUN).sum() == _RUN
    for place in np.flatnonzero((low - usual > margin) | (low.isna() & far)).tolist():
        row, words = frame.iloc[place].to_dict(), f"{time.iloc[place]:,.0f} ms against {usual.iloc[place]:,.0f}"
        if section.yardstick == "difference":
            words = f"{row['difference_ms']:,.0f} ms slower"
        yield _Poor(row, row.get("symptom", "delay"), ((time - usual) / margin).iloc[place], words)


def _middle(values: "pd.Series[float]") -> float:
    return float(values.median()) if values.notna().any() else np.nan


def _rates(frame: pd.DataFrame) -> Iterator[_Poor]:
    if "failure_rate" not in frame:
        return
    rate = frame["failure_rate"]
    limit = np.minimum(frame["peer_rate"].fillna(0) + _RATE_MARGIN, OFTEN) if "peer_rate" in frame else OFTEN
    for place in np.flatnonzero(frame["failure_low"].fillna(rate / _DOUBT) >= limit).tolist():
        row = frame.iloc[place].to_dict()
        yield _Poor(row, row.get("symptom", "failures"), rate.iloc[place] / OFTEN, f"{rate.iloc[place]:.0%}")


def _sentence(title: str, keys: Sequence[str], poor: Sequence[_Poor]) -> str:
    worst = sorted(poor, key=lambda each: -each.size)[:_MOST_NAMED]
    names = (", ".join(label(key, each.row[key]) for key in keys if not pd.isna(each.row[key])) for each in worst)
    named = [f"{name or 'unnamed'} ({each.words})" for name, each in zip(names, worst, strict=True)]
    rest = f"; and {len(poor) - len(worst):,} more" if len(poor) > len(worst) else ""
    return f"{title}: {'; '.join(named)}{rest}."
