"""A map of the world that needs no network."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pingless.charts.canvas import COLOURS, PAGE_INCHES, canvas

_LARGEST_CIRCLE = 520


def country_map(frame: pd.DataFrame, column: str = "devices", title: str = "") -> Figure:
    """Draws a circle on the centre of each `country`, with an area proportional to its count in `column`."""
    atlas = json.loads(Path(__file__).with_name("countries.json").read_text("utf-8"))
    is_placed = frame["country"].isin(list(atlas["centres"]))
    placed = frame[is_placed & (frame[column] > 0)].sort_values(column, ascending=False)
    notes = ["Made with Natural Earth. Equal Earth projection."]
    if unplaced := frame.loc[~is_placed, column].sum():
        notes.append(f"Not shown: {column} of no known country, {unplaced:,.0f}.")
    with canvas([frame], title, (PAGE_INCHES, 3.4), *notes) as (chart, axes):
        land = [_projected(outline) for outline in atlas["outlines"]]
        axes.add_collection(PolyCollection(land, facecolors="#dedede", edgecolors="white", linewidths=0.3))
        axes.set(aspect="equal", xlim=(-2.35, 2.75), ylim=(-1.08, 1.33))
        axes.set_axis_off()
        if len(placed):
            most = placed[column].max()
            style: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.65, "edgecolors": "white", "linewidths": 0.5}
            x, y = _projected([atlas["centres"][code] for code in placed["country"]]).T
            axes.scatter(x, y, s=_LARGEST_CIRCLE * placed[column] / most, **style)
            examples = sorted({max(1, int(float(f"{most / part:.1g}"))) for part in (1.5, 6, 40)}, reverse=True)
            handles = [axes.scatter([], [], s=_LARGEST_CIRCLE * count / most, **style) for count in examples]
            names = [f"{count:,}" for count in examples]
            axes.legend(
                handles, names, title=column.capitalize(), loc="lower left", labelspacing=1.6, handletextpad=1.4
            )
    return chart


def _projected(degrees: list[Any]) -> NDArray[np.float64]:
    """The Equal Earth projection of Šavrič, Patterson and Jenny."""
    longitude, latitude = np.radians(np.reshape(degrees, (-1, 2))).T
    angle = np.arcsin(np.sqrt(3) / 2 * np.sin(latitude))
    height = np.polynomial.Polynomial([0, 1.340264, 0, -0.081106, 0, 0, 0, 0.000893, 0, 0.003796])
    return np.column_stack([2 / np.sqrt(3) * longitude * np.cos(angle) / height.deriv()(angle), height(angle)])
