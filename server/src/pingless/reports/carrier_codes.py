"""Says where an ISP is known only by the carrier code that a phone reported, which the server cannot check."""

import pandas as pd

from pingless.disclosure.rules import LEAST_DEVICES, rounded_devices
from pingless.query.filter import EVERYTHING
from pingless.reports.subjects import Subject
from pingless.statistics.reduction import device_totals

_UNCHECKED = "only the carrier code that the phone reported names the ISP, and the study could not check that"


def caveats(subject: Subject) -> list[str]:
    """For one ISP, how many of its devices that is. For a country or an app, the ISPs that have five such devices."""
    if "agent" not in subject.sources:
        return []
    weak = _devices(subject)
    if subject.plan.dimension == "country":
        weak = weak[weak.index.isin(subject.plan.isps)]
    if weak.empty:
        return []
    if subject.plan.dimension == "isp":
        return [f"For {rounded_devices(weak.iloc[0]):,} or more of its devices, {_UNCHECKED}."]
    return [f"For five or more devices of each of these, {_UNCHECKED}: {', '.join(sorted(weak.index))}."]


def _devices(subject: Subject) -> "pd.Series[int]":
    counts = {"firm": "count(*) FILTER (WHERE isp_grade IS DISTINCT FROM 'carrier_code')"}
    cells = device_totals(subject.rows, ["isp"], EVERYTHING, ["isp_grade"], counts)
    weak = cells[cells["firm"] == 0].groupby("isp", observed=True).size()
    return weak[weak >= LEAST_DEVICES]
