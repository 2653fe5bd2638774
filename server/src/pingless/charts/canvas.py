"""What all charts share: their look and their footnote."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pingless.query import provenance

# Okabe and Ito's colours, which colour-blind readers can tell apart. The dashes do the same in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
GREY = "#555555"
COLUMN_INCHES = 3.4
PAGE_INCHES = 7.0

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "lines.linewidth": 1.3,
    # Names come from devices, so a dollar sign in one must not start a formula.
    "text.parse_math": False,
    "text.usetex": False,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "savefig.dpi": 200,
}


class Chart(Figure):
    is_empty = False

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(_STYLE):
            super().savefig(*arguments, **options)

    def __repr__(self) -> str:
        return f"{' '.join(self.get_suptitle().split())}: too little data." if self.is_empty else super().__repr__()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]] | None:
        # A notebook then shows that one line, and no blank picture.
        if self.is_empty:
            return None
        picture = io.BytesIO()
        with warnings.catch_warnings():
            # A name in a script that the font lacks shows as boxes, which says enough on a screen.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(picture, format="png")
        return picture.getvalue(), {"width": round(130 * self.get_figwidth())}


@contextmanager
def canvas(
    frames: Sequence[pd.DataFrame], title: str, size: tuple[float, float], *notes: str, note_points: float = 6
) -> Iterator[tuple[Chart, Axes]]:
    with mpl.rc_context(_STYLE):
        room = round(126 * size[0] / note_points)
        lines = [line for note in footnotes(frames, notes) for line in textwrap.wrap(note, room)]
        chart = Chart(figsize=(size[0], size[1] + note_points / 54 * len(lines)), layout="constrained")
        axes = chart.add_subplot()
        if title:
            chart.suptitle(textwrap.fill(title, round(14 * size[0])), x=0.01, ha="left", fontsize=8.5, weight="bold")
        if lines:
            chart.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=note_points, color=GREY)
        chart.is_empty = all(frame.empty for frame in frames)
        if chart.is_empty:
            axes.set_axis_off()
            axes.text(0.5, 0.5, "Too little data", ha="center", va="center", color=GREY, transform=axes.transAxes)
        yield chart, axes


def fix_margins(chart: Figure, plotted_inches: float, margins_inches: tuple[float, float, float, float]) -> None:
    """Sets the margins: left, right, below and above. Fitting them to the text would double the time to draw.

    `plotted_inches` is the height that `canvas` was given, before it added room for the footnotes.
    """
    (width, height), (left, right, below, above) = chart.get_size_inches(), margins_inches
    below += height - plotted_inches
    chart.set_layout_engine(None)
    chart.axes[0].set_position((left / width, below / height, 1 - (left + right) / width, 1 - (below + above) / height))


def shown_span(points: pd.DataFrame, lows: "pd.Series[float]", highs: "pd.Series[float]") -> tuple[float, float]:
    """An axis that holds 0 and the points. One wide interval must not flatten the rest, so it may run off the chart."""
    values = points.to_numpy(float).ravel()
    first, last = np.nanmin([0, *values]), np.nanmax([0, *values])
    widths = (highs - lows).astype(float).dropna()
    reach = max((last - first) / 2, widths.quantile(0.5, "lower") if len(widths) > 1 else 0)
    first = max(np.nanmin([first, *lows.astype(float)]), first - reach)
    last = min(np.nanmax([last, *highs.astype(float)]), last + reach)
    margin = 0.06 * (last - first)
    return float(first - margin if first else 0), float(last + margin)


def footnotes(frames: Iterable[pd.DataFrame], notes: Iterable[str] = ()) -> list[str]:
    sources: set[str] = set()
    remarks: dict[str, None] = {}
    for frame in frames:
        # A merge drops `attrs`, and a choice of columns may drop `sources`.
        sources |= set(frame.attrs.get("sources", ()))
        for column in frame.filter(regex="^sources(_.*)?$"):
            sources |= {source for text in frame[column].dropna().unique() for source in text.split("+")}
        remarks |= dict.fromkeys([*frame.attrs.get("notes", ()), *frame.attrs.get("credits", ())])
    lines = [provenance.SYNTHETIC] if "synthetic" in sources else []
    if sources != {"synthetic"} and provenance.needs_naming(sources):
        lines.append(f"Sources: {', '.join(sorted(sources))}.")
    return [*lines, *notes, *remarks]


def percent(fraction: float, _: float) -> str:
    return f"{100 * fraction:g}%"
