"""Distributions, rankings, counts and trends."""

import textwrap
from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pingless.charts.canvas import COLOURS, COLUMN_INCHES, DASHES, GREY, canvas, percent, shown_span
from pingless.charts.labels import keys_of, labels, letters
from pingless.errors import PinglessError
from pingless.query import frames
from pingless.query.dimensions import DIMENSIONS, PERIODS

_MOST_ROWS = 60
_MOST_LINES = 12
_SIGNED = ("difference_ms", "added_ms")
_MARKERS = "os^Dv<>"
_NARROW = (COLUMN_INCHES, 2.5)
_WIDE_INCHES = 5.0
# A legend's line has room for this many small letters, or two thirds as many capitals.
_LEGEND_LETTERS = 46
_INTERVALS = ("Bars are 95% intervals.", "A hollow point has none, since too few of its devices could be used.")
# Each figure that has an interval: its bounds, and what its axis says.
_ESTIMATES = {
    "difference_ms": ("low_ms", "high_ms", "Matched difference (ms)"),
    "excess_ms": ("low_ms", "high_ms", "Excess (ms)"),
    "device_median_ms": ("low_ms", "high_ms", "Median of devices' medians (ms)"),
    "added_ms": ("added_low_ms", "added_high_ms", "Delay that load adds, on the median device (ms)"),
    "device_median_kbps": ("low_kbps", "high_kbps", "The median device's goodput, at least (kbit/s)"),
    "device_rate": ("low", "high", "Mean of devices' failure rates"),
    "rate": ("rate_low", "rate_high", "Share of attempts that have the symptom"),
}


def cdf(
    distributions: pd.DataFrame | Mapping[str, pd.DataFrame], title: str = "", *, xlabel: str = "Round-trip time (ms)"
) -> Figure:
    """Plots a CDF for each group of a frame from `distribution`, or of several frames keyed by their names."""
    named = {"": distributions} if isinstance(distributions, pd.DataFrame) else distributions
    curves = [
        (", ".join(filter(None, (name, key))) or "All", part)
        for name, frame in named.items()
        for key, part in _series(frame, [column for column in frame.columns if column in DIMENSIONS])
    ]
    _check_size(len(curves), _MOST_LINES)
    texts = [_described(name, part) for name, part in curves]
    size = (COLUMN_INCHES, 2.4 + 0.14 * sum(len(text.splitlines()) for text in texts))
    with canvas(list(named.values()), title, size) as (chart, axes):
        lines = []
        for (_, part), text, style in zip(curves, texts, _styles(), strict=False):
            lines += axes.plot(part["ms"], part["fraction"], label=text, **style)
        if curves:
            shown = pd.concat([part["ms"][part["fraction"].between(0.005, 0.995)] for _, part in curves])
            _cumulative_axes(axes, shown if len(shown) else curves[0][1]["ms"], xlabel, "Cumulative share")
            _legend(axes, lines)
    return chart


def _described(name: str, curve: pd.DataFrame) -> str:
    median, devices = np.interp(0.5, curve["fraction"], curve["ms"]), curve["devices"].iloc[0]
    figures = f"median {_rounded(median)} ms, {devices:,} device{'' if devices == 1 else 's'}"
    if letters(text := f"{name}: {figures}") <= _LEGEND_LETTERS:
        return text
    return f"{textwrap.fill(name, _LEGEND_LETTERS * 2 // 3)}:\n{figures}"


def spread(frame: pd.DataFrame, title: str = "", *, of: str = "groups") -> Figure:
    """Plots the CDF of `device_median_ms` over a frame from `latency`. `of` says what its rows are, such as apps."""
    frame = frame[frame["device_median_ms"].notna()]
    with canvas([frame], title, _NARROW) as (chart, axes):
        if len(frame):
            axes.ecdf(frame["device_median_ms"], color=COLOURS[0])
            ylabel = f"Cumulative share of {len(frame):,} {of}"
            _cumulative_axes(axes, frame["device_median_ms"], _ESTIMATES["device_median_ms"][2], ylabel)
    return chart


def intervals(frame: pd.DataFrame, title: str = "", *, xlabel: str = "") -> Figure:
    """Plots each row's estimate, interval and devices, from `latency`, `failure_rates`, a comparison or a diagnosis.

    Of findings it plots the delays or, if the frame has none, the rates of the other symptoms.
    """
    value = "rate" if "symptom" in frame and frame["excess_ms"].isna().all() else _estimate(frame)
    low, high, meaning = _ESTIMATES[value]
    left_out = frame[value].isna().sum() if "symptom" in frame else 0
    frame = frame[frame[value].notna()]
    _check_size(len(frame), _MOST_ROWS)
    has_interval = frame[low].notna().to_numpy()
    notes = _INTERVALS[: 1 if has_interval.all() else 2] if len(frame) else ()
    notes += (f"Not shown: {left_out} with a rate and no time.",) if left_out else ()
    with canvas([frame], title, _named_size(frame), *notes) as (chart, axes):
        if len(frame):
            places = _name_rows(axes, frame)
            axes.hlines(places, frame[low].astype(float), frame[high].astype(float), color=COLOURS[0])
            faces = np.where(has_interval, COLOURS[0], "white")
            axes.scatter(frame[value], places, s=13, facecolors=faces, edgecolors=COLOURS[0], zorder=3, clip_on=False)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
            first, last = shown_span(frame[[value]], frame[low], frame[high])
            axes.set_xlim(first if value in _SIGNED else 0, last or 1)
            if value in _SIGNED:
                axes.axvline(0, color=GREY, linewidth=0.8)
            if value.endswith("rate"):
                axes.xaxis.set_major_formatter(percent)
            axes.set_xlabel(xlabel or meaning)
            counts = axes.secondary_yaxis("right")
            devices = frame.filter(regex="devices$").min(axis="columns")
            counts.set_yticks(places, [f"{count:,}" for count in devices], fontsize=6.5, color=GREY)
            counts.tick_params(length=0)
            counts.spines["right"].set_visible(False)
            axes.annotate("Devices", (1, 1), (2, 2), "axes fraction", "offset points", fontsize=6.5, color=GREY)
    return chart


def bars(frame: pd.DataFrame, column: str, title: str = "", *, xlabel: str = "", ylabel: str = "") -> Figure:
    """Plots a bar for each row's count or share in `column`."""
    _check_size(len(frame), _MOST_ROWS)
    is_share = pd.api.types.is_float_dtype(frame[column]) and column.endswith(("share", "rate"))
    with canvas([frame], title, _named_size(frame)) as (chart, axes):
        if len(frame):
            drawn = axes.barh(_name_rows(axes, frame), frame[column], height=0.7, color=COLOURS[0])
            axes.bar_label(drawn, fmt="{:.0%}" if is_share else "{:,.0f}", padding=2, fontsize=7)
            axes.set_xlim(0, 1.25 * frame[column].max() or 1)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=not is_share, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter(percent if is_share else "{x:,.0f}")
            axes.set(xlabel=xlabel or column.replace("_", " ").capitalize(), ylabel=ylabel)
    return chart


def timeline(frame: pd.DataFrame, title: str = "") -> Figure:
    """Plots a line for each group of a frame from `trend`, with a band for its 95% intervals."""
    period, value = next(name for name in frame.columns if name in PERIODS), _estimate(frame)
    low, high, meaning = _ESTIMATES[value]
    frame = frame[frame[value].notna()].sort_values(period)
    series = _series(frame, [name for name in keys_of(frame) if name != period])
    _check_size(len(series), _MOST_LINES)
    notes = ["Bands are 95% intervals, where there are enough devices."] if series else []
    with canvas([frame], title, (_WIDE_INCHES, 2.5 + 0.14 * len(series)), *notes) as (chart, axes):
        lines = []
        for (name, part), style in zip(series, _styles(), strict=False):
            lines += axes.plot(part[period], part[value], marker="o", markersize=2, label=name, **style)
            axes.fill_between(part[period], part[low], part[high], color=style["color"], alpha=0.18, linewidth=0)
        if series:
            first, last, margin = frame[period].min(), frame[period].max(), pd.Timedelta(days=2)
            axes.set_xlim((first - margin).to_pydatetime(), (last + margin).to_pydatetime())
            axes.xaxis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(_day_label)
            axes.set_ylim(0, 1.08 * np.nanmax(frame[[value, high]].to_numpy(float)) or 1)
            axes.set_ylabel(meaning)
            axes.grid(axis="y")
            _legend(axes, [line for line, (name, _) in zip(lines, series, strict=True) if name])
    return chart


def hours(frame: pd.DataFrame, title: str = "") -> Figure:
    """Plots the estimate for each `local_hour`, or UTC `hour`, with its 95% interval. Each group has a colour."""
    hour, value = "local_hour" if "local_hour" in frame else "hour", _estimate(frame)
    low, high, meaning = _ESTIMATES[value]
    frame = frame.dropna(subset=[hour, value])
    series = _series(frame, [name for name in keys_of(frame) if name != hour])
    _check_size(len(series), len(COLOURS))
    size = (_WIDE_INCHES, 2.4 + 0.14 * sum(bool(name) for name, _ in series))
    with canvas([frame], title, size, *_INTERVALS[: min(len(frame), 1)]) as (chart, axes):
        points = []
        for place, ((name, part), colour, marker) in enumerate(zip(series, COLOURS, _MARKERS, strict=False)):
            # The groups stand side by side within their hour, so that no bar hides another.
            at = part[hour].astype(float) + 0.7 * ((place + 0.5) / len(series) - 0.5)
            axes.vlines(at, part[low].astype(float), part[high].astype(float), color=colour, alpha=0.5)
            drawn = axes.plot(at, part[value], marker, markersize=3.5, color=colour, label=name, clip_on=False)
            points += drawn if name else []
        if series:
            _legend(axes, points)
            axes.set(xlim=(-0.7, 23.7), xticks=range(0, 24, 3), ylabel=meaning)
            axes.set_xlabel("Local hour" if hour == "local_hour" else "Hour, UTC")
            axes.set_ylim(bottom=0)
            axes.grid(axis="y")
    return chart


def _estimate(frame: pd.DataFrame) -> str:
    for name in _ESTIMATES:
        if name in frame:
            return name
    raise PinglessError(f"this chart needs one of the columns {', '.join(_ESTIMATES)}")


def _check_size(count: int, most: int) -> None:
    if count > most:
        raise PinglessError(f"this chart has room for {most} groups, not {count:,}: filter, or take the first few")


def _series(frame: pd.DataFrame, by: list[str]) -> list[tuple[str, pd.DataFrame]]:
    keys, members = frames.split(frame, by)
    names = labels(keys, by) if by else [""] * len(members)
    return [(name, frame.iloc[places]) for name, places in zip(names, members, strict=True)]


def _styles() -> Iterator[dict[str, Any]]:
    return ({"color": colour, "linestyle": dash} for colour, dash in zip(cycle(COLOURS), cycle(DASHES)))


def _legend(axes: Axes, lines: list[Line2D]) -> None:
    if lines:
        legend = axes.legend(lines, ["-"] * len(lines), loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.2)
        # Set the texts afterwards, since Matplotlib drops a label that begins with an underscore.
        for text, line in zip(legend.get_texts(), lines, strict=True):
            text.set_text(str(line.get_label()))


def _cumulative_axes(axes: Axes, times: "pd.Series[float]", xlabel: str, ylabel: str) -> None:
    low, high = max(times.min(), 0.01) / 1.3, max(times.max(), 0.01) * 1.3
    axes.set(xlim=(low, high), xscale="log", ylim=(0, 1.01), xlabel=xlabel, ylabel=ylabel)
    steps = (1,) if high / low > 3000 else (1, 3) if high / low > 100 else (1, 2, 5)
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps) if high / low > 6 else ticker.MaxNLocator(4))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    axes.yaxis.set_major_formatter(percent)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
    axes.grid()


def _named_size(frame: pd.DataFrame) -> tuple[float, float]:
    longest = max(map(letters, labels(frame, keys_of(frame))), default=0)
    return max(COLUMN_INCHES, 2.6 + 0.06 * longest), 1.1 + 0.17 * len(frame)


def _name_rows(axes: Axes, frame: pd.DataFrame) -> range:
    places = range(len(frame))
    axes.set_yticks(places, labels(frame, keys_of(frame)))
    axes.set_ylim(len(frame) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return places


def _rounded(ms: float) -> str:
    return f"{ms:,.0f}" if ms >= 10 else f"{ms:.2g}"


def _day_label(number: float, _: float) -> str:
    day = dates.num2date(number)  # type: ignore[no-untyped-call]
    return f"{day.day} {day:%b}\n{day.year}"
