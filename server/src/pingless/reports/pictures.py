"""Draws a report's charts as SVG."""

import io
import warnings

import pandas as pd
from matplotlib.figure import Figure

from pingless.charts import beside_peers, plots
from pingless.disclosure.report_figures import keys_of
from pingless.reports.document import Plot, Report

_TIMES = {"device_median_ms": "value", "low_ms": "low", "high_ms": "high", "peer_ms": "peers"}
_RATES = {"failure_rate": "value", "failure_low": "low", "failure_high": "high", "peer_rate": "peers"}


def picture(plot: Plot, frame: pd.DataFrame, report: Report, width_inches: float) -> str | None:
    """Returns None if there is nothing to draw."""
    frame = frame.copy()
    frame.attrs = {"sources": report.sources}
    chart = _line(plot, frame, report, width_inches) if plot.shape == "line" else _points(plot, frame)
    if chart is None:
        return None
    chart.set_figwidth(width_inches)
    text = io.StringIO()
    with warnings.catch_warnings():
        # A missing glyph in a chart is harmless, since the table beside it has the name in full.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        chart.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()


def _line(plot: Plot, frame: pd.DataFrame, report: Report, width_inches: float) -> Figure:
    along, is_rate = keys_of(frame)[-1], "failure_rate" in frame
    if along == "hour":
        frame["hour"] = pd.to_datetime(frame["day"]) + pd.to_timedelta(frame["hour"].astype(int), "h")
    elif along in ("day", "week"):
        frame[along] = pd.to_datetime(frame[along])
    look = beside_peers.Look(report.sides, plot.axis, width_inches, is_rate, plot.shaded)
    return beside_peers.line(frame.rename(columns=_RATES if is_rate else _TIMES), along, look)


def _points(plot: Plot, frame: pd.DataFrame) -> Figure | None:
    if plot.shape == "differences":
        frame = frame.assign(low_ms=frame["difference_low_ms"], high_ms=frame["difference_high_ms"])
        # A point is labelled with the devices that it rests on.
        frame = frame[frame["difference_ms"].notna()].astype({"compared_devices": int}).drop(columns="devices")
    elif "failure_rate" in frame:
        frame = frame.rename(columns={"failure_rate": "device_rate", "failure_low": "low", "failure_high": "high"})
        frame = frame[frame["device_rate"].notna()]
    return plots.intervals(frame, xlabel=plot.axis) if len(frame) else None
