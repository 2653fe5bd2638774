"""Lays a report's figures out as cells of text, for the HTML and the PDF."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pingless.charts.labels import label
from pingless.disclosure.report_figures import FIGURES, keys_of

Row = dict[Any, Any]

_HEADINGS = {
    "isp": "ISP",
    "ip": "Address",
    "ip_version": "Version",
    "tls_version": "Version",
    "tls_resumed": "Handshake",
    "basis": "From",
    "interval": "95% interval",
    "device_median_ms": "Median, ms",
    "compared_devices": "Compared",
    "difference_ms": "Difference, ms",
    "failure_rate": "Failed",
}
_RATES = ("failure_rate", "peer_rate", "share")
# What stands for a rate where too few devices had such an attempt to show one.
FEW = "few"


def of_figures(frame: pd.DataFrame, heading: str | None = None) -> dict[str, Any]:
    """`heading` replaces that of the first figure."""
    rows = frame.to_dict("records")
    columns = [_column(name, "name", [_key(name, row) for row in rows]) for name in keys_of(frame)]
    for name in filter(frame.__contains__, FIGURES):
        title = heading if name in ("device_median_ms", "failure_rate") else None
        # A phone's screen has no room for an aside.
        role = "aside" if name == "compared_devices" else "figure"
        columns.append(_column(title or name, role, [_number(name, row[name]) for row in rows]))
        columns.append(_column("interval", "interval", [_interval(name, row) for row in rows]))
    return _table(columns)


def of_tests(frame: pd.DataFrame, sides: Sequence[str]) -> dict[str, Any]:
    """Times and rates share a column here, so each cell has its unit."""

    def cells(row: Row) -> list[str]:
        if pd.isna(row.get("devices")):
            return [row["measure"], "", "", "", "", row["result"]]
        if row["symptom"] in ("delay", "tail"):
            own, peers = (_number(name, row[name]) for name in ("device_median_ms", "peer_ms"))
            figures = [f"{own} ms", _interval("device_median_ms", row), peers and f"{peers} ms"]
        else:
            own, peers = (_number(name, row[name]) for name in ("failure_rate", "peer_rate"))
            figures = [own or FEW, _interval("failure_rate", row), peers or FEW * bool(row["peer_devices"] > 0)]
        return [row["measure"], _number("devices", row["devices"]), *figures, row["result"]]

    headings = zip(
        ("Test", "devices", sides[0], "interval", sides[1], "result"),
        ("name", "figure", "figure", "interval", "figure", "result"),
        strict=True,
    )
    by_column = zip(*map(cells, frame.to_dict("records")), strict=True)
    return _table([_column(*each, list(some)) for each, some in zip(headings, by_column, strict=True)])


def _table(columns: list[dict[str, Any]]) -> dict[str, Any]:
    filled = [column for column in columns if any(column["cells"])]
    return {
        "columns": [{"heading": column["heading"], "role": column["role"]} for column in filled],
        "rows": list(zip(*(column["cells"] for column in filled), strict=True)),
    }


def _column(name: str, role: str, cells: list[str]) -> dict[str, Any]:
    return {"heading": _HEADINGS.get(name, name[0].upper() + name[1:].replace("_", " ")), "role": role, "cells": cells}


def _key(name: str, row: Row) -> str:
    has_none = {"radio": row.get("network") != "cellular", "hosting": row.get("kind") == "dns"}.get(name)
    return "" if has_none and pd.isna(row[name]) else label(name, row[name])


def _interval(name: str, row: Row) -> str:
    return " to ".join(filter(None, (_number(name, row[bound], is_bound=True) for bound in FIGURES[name])))


def _number(name: str, value: float, is_bound: bool = False) -> str:
    if pd.isna(value):
        return ""
    if name in _RATES:
        return f"{value:.0%}" if value or is_bound or name == "share" else "<1%"
    return format(value, "+,.0f" if name == "difference_ms" else ",.0f").replace("-", "\u2212").replace("+0", "0")
