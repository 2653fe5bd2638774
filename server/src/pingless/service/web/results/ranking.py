"""Ranks ISPs no more finely than their intervals allow."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from pingless.disclosure.publications import Row


class Ranked(NamedTuple):
    row: Row
    # The first and last place that it may have. Both are None if it has no interval, and so no place.
    best: int | None
    worst: int | None


def ranked(rows: Sequence[Row]) -> list[Ranked]:
    """Fastest first, and those without a place last. One is ahead of another only if their intervals do not meet."""
    ordered = sorted(rows, key=lambda row: (row["device_median_ms"], row["isp"]))
    bounded = [row for row in ordered if row["low_ms"] is not None]
    lows, highs = (sorted(row[bound] for row in bounded) for bound in ("low_ms", "high_ms"))
    return [
        *(Ranked(row, 1 + bisect_left(highs, row["low_ms"]), bisect_right(lows, row["high_ms"])) for row in bounded),
        *(Ranked(row, None, None) for row in ordered if row["low_ms"] is None),
    ]
