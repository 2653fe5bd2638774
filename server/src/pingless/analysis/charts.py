"""Charts and tables for a paper, from the library's frames.

Each says so if its data is synthetic, and credits looked-up names. A chart is a Matplotlib figure: a notebook shows
it, and `savefig("name.pdf")` keeps it.
"""

from pingless.charts.plots import bars, cdf, hours, intervals, spread, timeline
from pingless.charts.tables import table
from pingless.charts.world import country_map

__all__ = ["bars", "cdf", "country_map", "hours", "intervals", "spread", "table", "timeline"]
