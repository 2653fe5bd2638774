"""What a subject is shown beside: the other ISPs in its market, or all apps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.reports.views import View, cells_of, summed


@dataclass(frozen=True)
class Peers:
    study: Study
    where: Filter
    # The ISPs that are not peers, for an ISP's report. They are taken out last, so that one query serves a market.
    without_isps: Collection[str] | None = None

    def read(self, view: View, by: Sequence[str]) -> pd.DataFrame:
        """The cells that are kept from one report to the next."""
        if self.without_isps is None:
            return cells_of(self.study, view.within(self.where), by)
        return cells_of(self.study, view.within(self.where).known("isp"), ["isp", *by])

    def cells(self, view: View, by: Sequence[str]) -> pd.DataFrame:
        cells = self.read(view, by)
        if self.without_isps is None:
            return cells
        cells = cells[~cells["isp"].isin(self.without_isps)]
        # A device that used two of them counts once, where it was measured most.
        cells = cells.sort_values([view.measure.out_of or "samples", "isp"])
        return cells.drop_duplicates([*(name for name in by if name in cells), "device_id"], keep="last")

    def figures(self, view: View, by: Sequence[str]) -> pd.DataFrame:
        key = repr(("peers", self.where, self.without_isps, view, by))
        return self.study.engine.remembered(key, lambda: summed(self.cells(view, by), view.measure, by))
