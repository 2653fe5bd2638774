"""What all charts share: their look, their labels and their footnote."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pingless.query import provenance
from pingless.query.dimensions import DIMENSIONS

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
_LONGEST_LABEL = 44
_BOOLEANS = {"tls_resumed": ("full", "resumed")}
_SPELLINGS = {
    "network": {"wifi": "Wi-Fi", "cellular": "Cellular", "ethernet": "Ethernet", "other": "Other"},
    "resolver": {"local": "local resolver", "isp": "ISP's resolver", "public": "public resolver"},
    "party": {"first": "First party", "third": "Third party"},
}


class Chart(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(_STYLE):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        picture = io.BytesIO()
        with warnings.catch_warnings():
            # A name in a script that the font lacks shows as boxes, which says enough on a screen.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(picture, format="png")
        return picture.getvalue(), {"width": round(130 * self.get_figwidth())}


@contextmanager
def canvas(
    frames: Sequence[pd.DataFrame], title: str, size: tuple[float, float], *notes: str
) -> Iterator[tuple[Chart, Axes]]:
    with mpl.rc_context(_STYLE):
        lines = [line for note in footnotes(frames, notes) for line in textwrap.wrap(note, round(21 * size[0]))]
        chart = Chart(figsize=(size[0], size[1] + 0.11 * len(lines)), layout="constrained")
        axes = chart.add_subplot()
        if title:
            chart.suptitle(textwrap.fill(title, round(14 * size[0])), x=0.01, ha="left", fontsize=8.5, weight="bold")
        if lines:
            chart.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=6, color=GREY)
        if all(frame.empty for frame in frames):
            axes.set_axis_off()
            axes.text(0.5, 0.5, "Too little data", ha="center", va="center", color=GREY, transform=axes.transAxes)
        yield chart, axes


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


def keys_of(frame: pd.DataFrame) -> list[str]:
    """The columns that name a row: its dimensions, or else the first."""
    named = (*DIMENSIONS, "comparison", "cause", "symptom")
    return [name for name in frame.columns if name in named] or list(frame.columns[:1])


def labels(frame: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    def is_shown(name: str, value: Any) -> bool:
        # A name that a finding lacks does not apply to it.
        if "cause" in keys:
            return not pd.isna(value) and (name, value) != ("symptom", "delay")
        # Only a cellular network has a radio.
        return name != "radio" or "network" not in keys or not pd.isna(value)

    rows = (zip(keys, row, strict=True) for row in frame[list(keys)].itertuples(index=False))
    return [", ".join(_shortened(label(*pair)) for pair in row if is_shown(*pair)) for row in rows]


def label(name: str, value: Any) -> str:
    if pd.isna(value):
        return "(unknown)"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if pd.api.types.is_bool(value):
        return _BOOLEANS.get(name, (f"not {name}", name))[bool(value)]
    if name in ("radio", "kind"):
        return str(value).upper()
    if name in _SPELLINGS:
        return _SPELLINGS[name].get(value, str(value))
    # In a column with gaps, it is a float.
    if name == "ip_version":
        return f"IPv{int(value)}"
    prefix = "TLS " if name == "tls_version" else ""
    return prefix + "".join(c if c.isprintable() else "\ufffd" for c in str(value))


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
