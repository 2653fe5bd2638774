"""The speed of large transfers. Devices send only coarse steps, so each figure is the lower end of a step."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median, median_low
from typing import Any

from pingless.query import selection
from pingless.query.counts import EXCLUDING
from pingless.query.engines import Engine
from pingless.query.filter import EVERYTHING, Filter
from pingless.query.study import Study
from pingless.record.columns import TRANSFER
from pingless.statistics import sampling
from pingless.statistics.directions import Directed, gathered, keys_of
from pingless.statistics.intervals import median_interval

# The median of the devices' own median steps, its 95% interval, and the kernel's round trip during the transfers.
FIGURES = ("devices", "transfers", "device_median_kbps", "low_kbps", "high_kbps", "transfer_rtt_ms")

_QUERY = Path(__file__).with_suffix(".sql").read_text("utf-8")


def goodput_steps(study: Study, by: Sequence[str] = (), where: Filter = EVERYTHING) -> list[Directed]:
    """The `FIGURES` of each group and direction. The filter's kind is ignored."""
    with study.instant():
        return gathered(study, keys_of(by), device_goodputs(study.engine, by, where), _summed_up)


def device_goodputs(engine: Engine, by: Sequence[str], where: Filter) -> str:
    """A query for the dimensions, load_direction, device_id, transfers, median_kbps and rtt_ms of each device."""
    names = [*keys_of(by), "device_id"]
    # A proxy that answers the SYN answers the rest of the connection too.
    proxied = sampling.withheld_isps(engine, names, where.of_kind("tcp"), "rtt", include_all=False)
    round_trip = f"CASE WHEN {selection.is_among(engine, 'isp', proxied)} THEN NULL ELSE rtt_ms END"
    columns = [*names, "goodput_kbps", "flags", "isp"]
    return stepped(selection.rows(engine, columns, where.of_kind(TRANSFER), {"round_trip_ms": round_trip}), by)


def stepped(transfers: str, by: Sequence[str]) -> str:
    """What `device_goodputs` gives, from a query for the transfers."""
    keys = ", ".join(selection.quoted([*keys_of(by), "device_id"]))
    return _QUERY.format(transfers=transfers, keys=keys, unusable=sum(EXCLUDING.values()))


def _summed_up(transfers: Sequence[int], steps: Sequence[int], times: Sequence[float | None]) -> tuple[Any, ...]:
    known = [each for each in times if each is not None]
    interval = median_interval(sorted(steps)) or (None, None)
    return len(steps), sum(transfers), median_low(steps), *interval, median(known) if known else None
