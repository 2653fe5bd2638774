"""Chooses what to read of a very large study, so that a diagnosis's memory does not grow with it."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from pingless.query import selection
from pingless.query.filter import Filter
from pingless.query.study import Study

MOST_ATTEMPTS = 6_000_000
# Each device has cells of its own, and they cost more than attempts. Beyond a third of those, devices are limited too.
MOST_DEVICES = 4000
_LEAST_DEVICES_OF_AN_ISP = 30
# An odd multiplier that spreads any run of seconds or of devices' numbers evenly over the range.
_SCATTER, _RANGE = 1779033703, 1 << 32


class Thinning(NamedTuple):
    # About how many attempts are read of a device that has more.
    most_of_a_device: int
    devices_left_out: int
    # SQL for a table of attempts: what to join to it, and a test of each attempt.
    join: str
    condition: str


def thinning(study: Study, where: Filter) -> Thinning | None:
    """Limits each ISP's devices, and then each device's attempts. Small ISPs and light users lose nothing."""
    counts = [count for _, count in study.engine.fetch(_totals(study, where, ""))]
    if sum(counts) <= (MOST_ATTEMPTS if len(counts) <= MOST_DEVICES else MOST_ATTEMPTS // 3):
        return None
    every = study.engine.fetch(_totals(study, where, ", min(stored_isp)"))
    most_of_an_isp = max(
        _limit(list(Counter(isp for *_, isp in every).values()), MOST_DEVICES), _LEAST_DEVICES_OF_AN_ISP
    )
    taken: Counter[str | None] = Counter()
    totals = {}
    for device, total, isp in sorted(every, key=lambda each: each[0] * _SCATTER % _RANGE):
        taken[isp] += 1
        if taken[isp] <= most_of_an_isp:
            totals[device] = total
    most = max(1, _limit(list(totals.values()), MOST_ATTEMPTS))
    if len(totals) == len(every) and most == max(totals.values()):
        return None
    values = ", ".join(f"({device}, {_RANGE * most // total})" for device, total in totals.items())
    join = f"JOIN (VALUES {values}) AS kept (device_id, kept_below) USING (device_id)"
    return Thinning(
        most, len(every) - len(totals), join, f"epoch(time)::bigint % {_RANGE} * {_SCATTER} % {_RANGE} < kept_below"
    )


def _totals(study: Study, where: Filter, more: str) -> str:
    computed = {"stored_isp": "isp"} if more else None
    rows = selection.rows(study.engine, ["device_id"], where, computed, resolver_handshakes=True)
    return f"SELECT device_id, count(*){more} FROM ({rows}) AS counted GROUP BY device_id"


def _limit(counts: list[int], most: int) -> int:
    """The highest limit on each count that keeps their sum within `most`."""
    ordered = np.sort(counts)
    limits = (most - (np.cumsum(ordered) - ordered)) // np.arange(len(ordered), 0, -1)
    return int(ordered[-1] if ordered.sum() <= most else limits[np.argmax(limits < ordered)])
