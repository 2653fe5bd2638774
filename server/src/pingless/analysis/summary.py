"""Exact latency figures for each group of measurements."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

from psycopg import sql

from pingless.analysis.dimensions import DIMENSIONS
from pingless.analysis.intervals import median_interval
from pingless.storage.database import Database
from pingless.v1.record_pb2 import FLAG_AMBIGUOUS, FLAG_NETWORK_CHANGED, FLAG_SLEPT

_UNUSABLE_FLAGS = FLAG_AMBIGUOUS | FLAG_NETWORK_CHANGED | FLAG_SLEPT


class Figures(NamedTuple):
    attempts: int
    # Attempts with a usable time, and the devices that have one.
    samples: int
    devices: int
    # Over all samples pooled.
    median_ms: float | None
    p95_ms: float | None
    # The median of each device's own median, and its 95% interval.
    device_median_ms: float | None
    low_ms: float | None
    high_ms: float | None


@dataclass(frozen=True)
class Group:
    # One value for each dimension; None where it is unknown.
    key: tuple[str | date | None, ...]
    figures: Figures


def summarise(
    database: Database, by: Sequence[str], kind: str = "tcp", since: date | None = None, until: date | None = None
) -> list[Group]:
    """Groups in the order of their day, if any, then busiest first. `since` and `until` are UTC days, both included."""
    names = sql.SQL(", ").join(map(sql.Identifier, by))
    query = sql.SQL(Path(__file__).with_suffix(".sql").read_text()).format(
        expressions=sql.SQL(", ".join(f"{DIMENSIONS[name]} AS {name}" for name in by)),
        dimensions=names,
        unusable_flags=_UNUSABLE_FLAGS,
        kind=kind,
        start=_midnight(since) if since else "-infinity",
        end=_midnight(until) + timedelta(days=1) if until and until < date.max else "infinity",
        order=sql.SQL("day, attempts DESC, {}" if "day" in by else "attempts DESC, {}").format(names),
    )
    with database.connect() as connection:
        # A server may be set to print fewer digits than a double has.
        connection.execute("SET extra_float_digits = 3")
        return [Group(row[: len(by)], _figures(*row[len(by) :])) for row in connection.execute(query)]


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, UTC)


def _figures(
    attempts: int, samples: int, median_ms: float | None, p95_ms: float | None, device_medians: list[float] | None
) -> Figures:
    medians = device_medians or []
    low_ms, high_ms = median_interval(medians) or (None, None)
    device_median_ms = statistics.median(medians) if medians else None
    return Figures(attempts, samples, len(medians), median_ms, p95_ms, device_median_ms, low_ms, high_ms)
