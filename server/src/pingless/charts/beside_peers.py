"""A subject's figures beside its peers', along days, hours or any other axis."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pingless.charts.canvas import COLOURS, GREY, canvas, percent

_HEIGHT_INCHES = 2.3
# Left, right, below the axis and its labels, and above, for the legend.
_MARGINS_INCHES = (0.6, 0.25, 0.42, 0.25)
_NOTE_INCHES = 0.11
_OWN = {"color": COLOURS[0], "marker": "o", "markersize": 2.5}
_PEERS = {"color": GREY, "marker": "s", "markersize": 2.5, "linestyle": "--", "linewidth": 1}
_AXES = {"local_hour": "Local hour", "percentile": "Percentile of a device's attempts", "band": "Devices"}
_STEPS = {"hour": pd.Timedelta(hours=1), "day": pd.Timedelta(days=1), "week": pd.Timedelta(days=7)}


class Look(NamedTuple):
    # The names of the subject and of its peers.
    sides: Sequence[str]
    ylabel: str
    width_inches: float
    is_rate: bool
    # A span of the axis to shade: times, or the first and last local hour.
    shaded: tuple[Any, Any] | None = None


def line(frame: pd.DataFrame, along: str, look: Look) -> Figure:
    """Plots the columns `value`, `low`, `high` and `peers`, which needs `peer_devices`. An `hour` is a time."""
    notes = ["Bars are 95% intervals, where there are ten devices."]
    theirs = frame[frame["peer_devices"].notna()]
    few = look.is_rate and (frame["value"].isna().any() or theirs["peers"].isna().any())
    notes += ["A hollow point has no rate: under five devices had such an attempt."] * bool(few)
    with canvas([frame], "", (look.width_inches, _HEIGHT_INCHES), *notes) as (chart, axes):
        places = _places(axes, frame, along)
        if len(theirs):
            _series(axes, places[theirs.index], theirs["peers"], look.sides[1], _PEERS)
        axes.vlines(places, frame["low"], frame["high"], color=COLOURS[0], alpha=0.35)
        _series(axes, places, frame["value"], look.sides[0], _OWN)
        _shade(axes, along, look.shaded)
        axes.set_ylim(0, _top(frame, look.is_rate))
        axes.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(percent if look.is_rate else "{x:,g}")
        axes.set_ylabel(look.ylabel)
        axes.grid(axis="y")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.2, ncols=3)
        _fix_margins(chart)
    return chart


def _places(axes: Axes, frame: pd.DataFrame, along: str) -> "pd.Series[Any]":
    """Sets up the horizontal axis, and returns each row's place on it: the middle of its span of time."""
    if along in _STEPS:
        starts, step = frame[along], _STEPS[along]
        axes.set_xlim(starts.min() - step, starts.max() + 2 * step)
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(_time_label)
        axes.set_xlabel(f"UTC, {' to '.join(dict.fromkeys(str(each.year) for each in (starts.min(), starts.max())))}")
        return starts + step / 2
    axes.set_xlabel(_AXES[along])
    if along == "local_hour":
        axes.set_xticks(range(0, 25, 3), [f"{hour:02}:00" for hour in range(0, 25, 3)])
        axes.set_xlim(0, 24)
        return frame[along].astype(float) + 0.5
    places = frame[along].astype(float) if along == "percentile" else pd.Series(range(len(frame)), frame.index)
    axes.set_xticks(places, list(map(str, frame[along])))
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
    """One wide interval must not flatten the lines, so it may run off the chart."""
    highest = float(np.nanmax([0.05 if is_rate else 1, *frame["value"], *frame["peers"]]))
    top = 1.08 * min(float(np.nanmax([highest, *frame["high"]])), 1.5 * highest)
    return min(top, 1.03) if is_rate else top


def _time_label(number: float, _: float) -> str:
    time = dates.num2date(number)  # type: ignore[no-untyped-call]
    return f"{time:%H:%M}" if time.hour or time.minute else f"{time.day} {time:%b}"


def _fix_margins(chart: Figure) -> None:
    """Fitting the margins to the text would double the time to draw, and the text here is always much the same."""
    (width, height), (left, right, below, above) = chart.get_size_inches(), _MARGINS_INCHES
    below += height - _HEIGHT_INCHES + _NOTE_INCHES / 2
    chart.set_layout_engine("none")
    chart.axes[0].set_position((left / width, below / height, 1 - (left + right) / width, 1 - (below + above) / height))
