"""A subject's figures beside its peers', along days, hours or any other axis."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pingless.charts.canvas import COLOURS, GREY, canvas, fix_margins, percent, shown_span

NOTE_POINTS = 7
_HEIGHT_INCHES = 2.2
# Left, right, below the axis and its labels, and above, for the legend.
_MARGINS_INCHES = (0.6, 0.22, 0.45, 0.25)
_OWN = {"color": COLOURS[0], "marker": "o", "markersize": 2.5}
_PEERS = {"color": GREY, "marker": "s", "markersize": 2.5, "linestyle": "--", "linewidth": 1}
_AXES = {
    "local_hour": "Local hour",
    "percentile": "Percentile of a device's attempts",
    "band": "Quarter of the devices",
}
_STEPS = {"hour": pd.Timedelta(hours=1), "day": pd.Timedelta(days=1), "week": pd.Timedelta(days=7)}


class Look(NamedTuple):
    # The names of the subject and of its peers.
    sides: Sequence[str]
    axis: str
    width_inches: float
    is_rate: bool
    # A span of the axis to shade: times, or the first and last local hour.
    shaded: tuple[Any, Any] | None = None


def line(frame: pd.DataFrame, along: str, look: Look) -> Figure:
    """Plots the columns `value`, `low`, `high` and `peers`, which needs `peer_devices`. An `hour` is a time."""
    theirs = frame[frame["peer_devices"].notna()]
    with canvas([frame], "", (look.width_inches, _HEIGHT_INCHES), note_points=NOTE_POINTS) as (chart, axes):
        places = _places(axes, frame, along, look.width_inches)
        if len(theirs):
            _series(axes, places[theirs.index], theirs["peers"], look.sides[1], _PEERS)
        axes.vlines(places, frame["low"], frame["high"], color=COLOURS[0], alpha=0.35)
        _series(axes, places, frame["value"], look.sides[0], _OWN)
        _shade(axes, along, look.shaded)
        axes.set_ylim(0, _top(frame, look.is_rate))
        axes.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(percent if look.is_rate else "{x:,g}")
        axes.set_ylabel(look.axis)
        axes.grid(axis="y")
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            borderaxespad=0.2,
            ncols=3,
            columnspacing=1,
            handlelength=1.5,
            handletextpad=0.4,
        )
        fix_margins(chart, _HEIGHT_INCHES, _MARGINS_INCHES)
    return chart


def _places(axes: Axes, frame: pd.DataFrame, along: str, width_inches: float) -> "pd.Series[Any]":
    """Sets up the horizontal axis, and returns each row's place on it: the middle of its span of time."""
    if along in _STEPS:
        starts, step = frame[along], _STEPS[along]
        axes.set_xlim(starts.min() - step, starts.max() + 2 * step)
        locator = dates.AutoDateLocator(minticks=2, maxticks=round(1.3 * width_inches))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(_time_label)
        axes.set_xlabel(f"UTC, {' to '.join(dict.fromkeys(str(each.year) for each in (starts.min(), starts.max())))}")
        return starts + step / 2
    axes.set_xlabel(_AXES[along])
    if along == "local_hour":
        hours = range(0, 25, 3 if width_inches > 5 else 6)
        axes.set_xticks(hours, [f"{hour:02}:00" for hour in hours])
        axes.set_xlim(0, 24)
        return frame[along].astype(float) + 0.5
    places = frame[along].astype(float) if along == "percentile" else pd.Series(range(len(frame)), frame.index)
    axes.set_xticks(places, [str(each).removesuffix(" quarter") for each in frame[along]])
    return places


def _series(
    axes: Axes, places: "pd.Series[Any]", values: "pd.Series[float]", name: str, style: Mapping[str, Any]
) -> None:
    """A rate that few devices had is missing. It is marked at the foot, off the line, since it need not be 0."""
    axes.plot(places, values, label=name, clip_on=False, **style)
    if (few := values.isna()).any():
        hollow = {"linestyle": "none", "markerfacecolor": "white", "markersize": style["markersize"] + 1, "zorder": 3}
        axes.plot(places[few], np.zeros(few.sum()), markeredgewidth=0.7, clip_on=False, **{**style, **hollow})


def _shade(axes: Axes, along: str, span: tuple[Any, Any] | None) -> None:
    if span is None:
        return
    spans = [span]
    if along == "local_hour":
        first, end = span[0], span[1] + 1
        spans = [(first, end)] if first < end else [(first, 24), (0, end)]
    for place, (start, end) in enumerate(spans):
        axes.axvspan(start, end, color=COLOURS[1], alpha=0.13, linewidth=0, label=None if place else "The finding")


def _top(frame: pd.DataFrame, is_rate: bool) -> float:
    top = shown_span(frame[["value", "peers"]], frame["low"].clip(0), frame["high"])[1]
    return float(np.clip(top, 0.05, 1.03)) if is_rate else max(top, 1)


def _time_label(number: float, _: float) -> str:
    time = dates.num2date(number)  # type: ignore[no-untyped-call]
    return f"{time:%H:%M}" if time.hour or time.minute else f"{time.day} {time:%b}"
