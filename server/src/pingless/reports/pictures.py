"""Draws a report's charts as SVG, with their words as text."""

import io
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pingless.charts import beside_peers, named_rows
from pingless.charts.beside_peers import Look
from pingless.charts.labels import label, labels, link_label
from pingless.disclosure.report_figures import FIGURES, keys_of
from pingless.reports import tables
from pingless.reports.document import Plot, Report

_MOST_ROWS = 14


class Picture(NamedTuple):
    # The same chart at each width that was asked for.
    svgs: list[str]
    # How to read it. That stays outside the chart, where a phone can wrap it.
    caption: str


def picture(plot: Plot, frame: pd.DataFrame, report: Report, widths_inches: Sequence[float]) -> Picture:
    figure, peers = plot.columns(frame)
    roles = dict(zip((figure, *FIGURES[figure], peers), ("value", "low", "high", "peers"), strict=True))
    keys, is_rate = keys_of(frame), figure == "failure_rate"
    points = frame.reindex(columns=list(dict.fromkeys([*frame, *roles, "peer_devices"]))).rename(columns=roles)
    if plot.shape == "line":
        points, notes = _along(points, keys[-1], is_rate)
    else:
        points, notes = _named(plot, points, keys, figure)
    points.attrs = {"sources": report.sources}
    sides = ("Busy", "Idle") if plot.shape == "loaded" else report.sides
    looks = (Look(sides, plot.axis, width, is_rate, plot.shaded) for width in widths_inches)
    charts = (
        beside_peers.line(points, keys[-1], look) if plot.shape == "line" else named_rows.rows(points, look)
        for look in looks
    )
    bars = ["Bars are 95% intervals."] * bool(points["low"].notna().any())
    return Picture(list(map(_svg, charts)), " ".join([*bars, *notes]))


def _along(points: pd.DataFrame, along: str, is_rate: bool) -> tuple[pd.DataFrame, list[str]]:
    if along == "hour":
        points["hour"] = pd.to_datetime(points["day"]) + pd.to_timedelta(points["hour"].astype(int), "h")
    elif along in ("day", "week"):
        points[along] = pd.to_datetime(points[along])
    has_few = is_rate and (points["value"].isna() | points["peers"].isna() & points["peer_devices"].notna()).any()
    return points, ["A hollow point has no rate: under five devices had such an attempt."] * bool(has_few)


def _named(plot: Plot, points: pd.DataFrame, keys: list[str], figure: str) -> tuple[pd.DataFrame, list[str]]:
    # A point is labelled with the devices that it rests on.
    devices = points["compared_devices" if figure == "difference_ms" else "devices"]
    points = points.assign(devices=devices)[points["value"].notna()]
    largest = np.sort(np.argsort(-points["devices"].to_numpy(), kind="stable")[:_MOST_ROWS])
    notes = [f"It has the {_MOST_ROWS} of {len(points):,} rows with the most devices."] * (len(points) > _MOST_ROWS)
    points = points.iloc[largest]
    notes += ["A hollow point has too few devices for an interval."] * bool(points["low"].isna().any())
    named_by = plot.named_by or [name for name in keys if name not in plot.grouped_by]
    return points.assign(
        name=labels(points, named_by),
        group=_headings(points, plot.grouped_by),
        figure=[tables.number(figure, value) for value in points["value"]],
        devices=[tables.number("devices", value) for value in points["devices"]],
    ), notes


def _headings(points: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    def heading(row: dict[Any, Any]) -> str:
        link = [link_label(row["network"], row["radio"])] if "network" in keys else []
        direction = [label("load_direction", row["load_direction"]).lower()] if "load_direction" in keys else []
        words = ", ".join([*link, *direction])
        return words[:1].upper() + words[1:]

    return list(map(heading, points.to_dict("records")))


def _svg(chart: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(), mpl.rc_context({"svg.fonttype": "none"}):
        # The reader's own fonts draw the text, so a glyph that Matplotlib lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        chart.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()
