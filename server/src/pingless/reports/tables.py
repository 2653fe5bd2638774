"""Lays a report's figures out as cells of text, for the HTML and the PDF."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pingless.charts.labels import label
from pingless.disclosure.report_figures import FIGURES, keys_of

Row = dict[Any, Any]

_HEADINGS = {
    "isp": "ISP",
    "ip": "Address",
    "ip_version": "Version",
    "tls_version": "Version",
    "tls_resumed": "Handshake",
    "basis": "Of",
    "interval": "95% interval",
    "device_median_ms": "Median, ms",
    "compared_devices": "Compared",
    "difference_ms": "Difference, ms",
    "failure_rate": "Failed",
    "peer_ms": "Others, ms",
    "peer_rate": "Others",
    "load_direction": "During",
    "idle_ms": "Idle, ms",
    "loaded_ms": "Busy, ms",
    "added_ms": "Added, ms",
    "responsiveness": "Grade",
    "device_median_kbps": "At least, Mbit/s",
}
# The columns of words that follow the figures, and how each is set.
_WORDS = {"responsiveness": "figure", "result": "result"}
_RATES = ("failure_rate", "peer_rate", "share")
# What stands for a rate where too few devices had such an attempt to show one.
FEW = "few"


def of_figures(frame: pd.DataFrame, is_first: NDArray[np.bool_], heading: str | None = None) -> dict[str, Any]:
    """The rows that are not `is_first` go into `more`. `heading` replaces that of the first figure."""
    rows = frame.to_dict("records")
    columns = [_column(name, "name", [_key(name, row) for row in rows]) for name in keys_of(frame)]
    for name in (name for name in FIGURES if name in frame and name != "peer_devices"):
        title = heading if name in ("device_median_ms", "failure_rate") else None
        missing = FEW * (name in ("failure_rate", "peer_rate") and "device_median_ms" not in frame)
        columns.append(_column(title or name, "figure", [number(name, row[name]) or missing for row in rows]))
        columns.append(_column("interval", "interval", [interval(name, row) for row in rows]))
    columns += [_column(name, role, list(frame[name])) for name, role in _WORDS.items() if name in frame]
    return _table(columns, is_first.tolist())


def of_tests(frame: pd.DataFrame, sides: Sequence[str], heading: str) -> dict[str, Any]:
    def cells(row: Row) -> list[str]:
        figures = [""] * 4 if pd.isna(row.get("devices")) else [number("devices", row["devices"]), *tested_figures(row)]
        return [label("", row["measure"]), *figures, row["result"]]

    headings = zip(
        (heading, "devices", sides[0], "interval", sides[1], "result"),
        ("name", "figure", "figure", "interval", "figure", "result"),
        strict=True,
    )
    by_column = zip(*map(cells, frame.to_dict("records")), strict=True)
    columns = [_column(*each, list(some)) for each, some in zip(headings, by_column, strict=True)]
    return _table(columns, [True] * len(frame))


def tested_figures(row: Row) -> tuple[str, str, str]:
    """A test's figure, its interval and the peers' figure. Times and rates share a column, so each has its unit."""
    if pd.notna(row.get("device_median_ms")):
        own, peers = (number(name, row[name]) for name in ("device_median_ms", "peer_ms"))
        return f"{own} ms", interval("device_median_ms", row), peers and f"{peers} ms"
    own, peers = (number(name, row[name]) for name in ("failure_rate", "peer_rate"))
    return own or FEW, interval("failure_rate", row), peers or FEW * bool(row["peer_devices"] > 0)


def _table(columns: list[dict[str, Any]], is_first: Sequence[bool]) -> dict[str, Any]:
    filled = [column for column in columns if any(column["cells"])]
    rows = list(zip(zip(*(column["cells"] for column in filled), strict=True), is_first, strict=True))
    return {
        "columns": [{"heading": column["heading"], "role": column["role"]} for column in filled],
        "rows": [row for row, first in rows if first],
        "more": [row for row, first in rows if not first],
    }


def _column(name: str, role: str, cells: list[str]) -> dict[str, Any]:
    return {"heading": _HEADINGS.get(name, name[0].upper() + name[1:].replace("_", " ")), "role": role, "cells": cells}


def _key(name: str, row: Row) -> str:
    has_none = {"radio": row.get("network") != "cellular", "hosting": row.get("kind") == "dns"}.get(name)
    return "" if has_none and pd.isna(row[name]) else label(name, row[name])


def with_interval(name: str, row: Row) -> tuple[str, str]:
    return number(name, row[name]), interval(name, row)


def interval(name: str, row: Row) -> str:
    bounds = [number(name, row[bound], is_bound=True) for bound in FIGURES[name] if pd.notna(row[bound])]
    return "within 1" if len(set(bounds)) < len(bounds) and name.endswith("_ms") else " to ".join(dict.fromkeys(bounds))


def number(name: str, value: float, is_bound: bool = False) -> str:
    if pd.isna(value):
        return ""
    if name == "device_median_kbps":
        return f"{value / 1000:,g}"
    if name in _RATES:
        return f"{value:.0%}" if value or is_bound or name == "share" else "<1%"
    return format(value, "+,.0f" if name == "difference_ms" else ",.0f").replace("-", "\u2212").replace("+0", "0")
