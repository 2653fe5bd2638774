"""Shows a frame in a notebook with its sources, escaping the text that came from devices."""

import html
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pingless.charts.canvas import footnotes
from pingless.charts.labels import label
from pingless.query.dimensions import DIMENSIONS

_MOST_ROWS = 100
_SHARES = ("share", "rate", "device_rate", "low", "high", "rate_low", "rate_high", "expected_rate")


@dataclass(frozen=True, repr=False)
class Table:
    _cells: pd.DataFrame
    _title: str
    _notes: list[str]

    def __repr__(self) -> str:
        body = self._cells.to_string(index=False) if len(self._cells) else "Too little data."
        return "\n".join(filter(None, [self._title, body, *self._notes]))

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            body = self._cells.to_html(index=False, border=0) if len(self._cells) else "<p>Too little data.</p>"
        title, notes = html.escape(self._title), html.escape(" ".join(self._notes))
        # Jupyter would typeset whatever lies between two dollar signs, unless each is in an element of its own.
        page = f"<p><b>{title}</b></p>{body}<p><small>{notes}</small></p>"
        return page.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def table(frame: pd.DataFrame, title: str = "") -> Table:
    """Formats the frame's first hundred rows for reading, with its figures rounded."""
    shown = frame.head(_MOST_ROWS)
    if "sources" in frame and frame["sources"].nunique() <= 1:
        shown = shown.drop(columns="sources")
    # In a table of findings, a missing name does not apply to the cause, so it is not shown as unknown.
    keys = () if "cause" in frame else DIMENSIONS
    if "cause" in frame and len(shown):
        shown = shown.dropna(axis="columns", how="all")
    cells = pd.DataFrame({name: [_cell(name, value, name in keys) for value in shown[name]] for name in shown.columns})
    notes = [f"The first {_MOST_ROWS} of {len(frame):,} rows."] if len(frame) > _MOST_ROWS else []
    return Table(cells, title, footnotes([frame], notes))


def _cell(name: str, value: Any, is_key: bool) -> str:
    if is_key or (name == "ip_version" and pd.notna(value)):
        return label(name, value)
    if pd.isna(value):
        return "-"
    if name in ("began", "ended"):
        return f"{value:%Y-%m-%d %H:%M}"
    if name == "local_hours":
        return f"{value[0]}:00 to {value[1] + 1}:00"
    if pd.api.types.is_float(value):
        return f"{value:.2%}" if name in _SHARES else f"{value:,.1f}"
    return f"{value:,}" if pd.api.types.is_integer(value) else label(name, value)
