"""A report's figures as named rows, each with its interval. On a phone, a name stands above its row."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory

from pingless.charts.beside_peers import NOTE_POINTS, Look
from pingless.charts.canvas import COLOURS, GREY, canvas, fix_margins, percent, shown_span
from pingless.charts.labels import letters

_NARROWEST_WITH_NAMES_BESIDE = 5.0
# With a name beside its row, or above: a row's height, and in rows, a heading's height and how far a name is raised.
_BESIDE, _ABOVE = (0.18, 1.1, 0.0), (0.32, 0.65, 0.44)
_LETTER_INCHES = 0.066
_RIGHT_INCHES, _BELOW_INCHES, _ABOVE_INCHES = 1.0, 0.45, 0.22
# How far from the chart's right edge each column of text ends.
_FIGURES_INCHES, _DEVICES_INCHES = 0.52, 0.03


def rows(frame: pd.DataFrame, look: Look) -> Figure:
    """Plots each `name`'s `value`, `low`, `high` and `peers`, beside its `figure` and `devices` as text.

    Rows that follow each other with the same `group` stand under it as a heading, unless it is empty.
    """
    is_beside, width = look.width_inches >= _NARROWEST_WITH_NAMES_BESIDE, look.width_inches
    opens = (frame["group"] != frame["group"].shift()) & (frame["group"] != "")
    row_inches, heading, raised = _BESIDE if is_beside else _ABOVE
    places = (1 + heading * opens).cumsum()
    height = row_inches * (places.iloc[-1] + 0.3) + _BELOW_INCHES + _ABOVE_INCHES
    longest = max(map(letters, [*frame["name"], *frame["group"]]))
    left = min(0.25 + _LETTER_INCHES * longest, width / 2) if is_beside else 0.15
    with canvas([frame], "", (width, height), note_points=NOTE_POINTS) as (chart, axes):
        axes.set_ylim(places.iloc[-1] + 0.5, 0.2)
        _points(axes, frame, places, look)
        at = blended_transform_factory(chart.dpi_scale_trans, axes.transData)
        names = places - raised
        for place, name in zip(names[opens] - 0.85 * heading, frame["group"][opens], strict=True):
            chart.text(0.03, place, name, transform=at, va="center", weight="bold")
        for place, name in zip(names, frame["name"], strict=True):
            chart.text(0.1 if opens.any() else 0.03, place, name, transform=at, va="center")
        for column, margin, colour in (("figure", _FIGURES_INCHES, "black"), ("devices", _DEVICES_INCHES, GREY)):
            for place, text in zip(places, frame[column], strict=True):
                chart.text(width - margin, place, text, transform=at, ha="right", va="center", color=colour)
        chart.text(width - _DEVICES_INCHES, 0.2, "Devices", transform=at, ha="right", va="bottom", color=GREY)
        fix_margins(chart, height, (left, _RIGHT_INCHES, _BELOW_INCHES, _ABOVE_INCHES))
    return chart


def _points(axes: Axes, frame: pd.DataFrame, places: "pd.Series[float]", look: Look) -> None:
    first, last = shown_span(frame[["value", "peers"]], frame["low"], frame["high"])
    last = max(last, 0.05 if look.is_rate else 1)
    axes.hlines(places, first, last, color="#e3e3e3", linewidth=0.6)
    if first < 0:
        # A whole line would strike through the names that stand above their rows.
        reach = 0.5 if look.width_inches >= _NARROWEST_WITH_NAMES_BESIDE else 0.2
        axes.vlines(0 * places, places - reach, places + reach, color=GREY, linewidth=0.8)
    axes.hlines(places, frame["low"], frame["high"], color=COLOURS[0], linewidth=2, alpha=0.5)
    points: dict[str, Any] = {"zorder": 3, "clip_on": False}
    if has_peers := frame["peers"].notna().any():
        axes.scatter(
            frame["peers"],
            places,
            s=36,
            marker="s",
            facecolors="none",
            edgecolors=GREY,
            linewidths=0.8,
            label=look.sides[1],
            **points,
        )
    faces = np.where(frame["low"].notna(), COLOURS[0], "white")
    axes.scatter(frame["value"], places, s=20, facecolors=faces, edgecolors=COLOURS[0], label=look.sides[0], **points)
    if has_peers:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, ncols=2, handletextpad=0, borderpad=0.2)
    axes.set(xlim=(first, last), xlabel=look.axis, yticks=[])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(percent if look.is_rate else "{x:,g}")
