"""Exact latency figures for each group of measurements."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

from psycopg import sql

from pingless.analysis.counts import CONDITIONS, COUNTS, EXCLUDING
from pingless.analysis.dimensions import DERIVED, DIMENSIONS, METRICS
from pingless.analysis.intervals import median_interval
from pingless.storage.database import Database
from pingless.v1.record_pb2 import FLAG_AMBIGUOUS

_UNUSABLE_FLAGS = sum(EXCLUDING.values())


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
    key: tuple[str | int | bool | date | None, ...]
    figures: Figures
    # One for each name in `COUNTS`.
    counts: dict[str, int]


def summarise(
    database: Database,
    by: Sequence[str],
    kind: str = "tcp",
    since: date | None = None,
    until: date | None = None,
    *,
    metric: str = "rtt",
    include_all: bool = False,
) -> list[Group]:
    """Groups in the order of their day, if any, then busiest first. `since` and `until` are UTC days, both included."""
    # A TCP connect is over before its ClientHello is sent, whereas QUIC's first packet is that hello.
    spoiling = _UNUSABLE_FLAGS & ~FLAG_AMBIGUOUS if kind == "tcp" and metric != "rtt" else _UNUSABLE_FLAGS
    names = sql.SQL(", ").join(map(sql.Identifier, by))
    query = sql.SQL(Path(__file__).with_suffix(".sql").read_text()).format(
        expressions=sql.SQL(", ".join(f"{DIMENSIONS[name]} AS {name}" for name in by)),
        dimensions=names,
        derived=sql.SQL(" ".join(_join_derived(name) for name in by if name in DERIVED)),
        time=sql.SQL(METRICS[metric][kind]),
        unusable_flags=0 if include_all else spoiling,
        timeless_flags=spoiling & FLAG_AMBIGUOUS,
        counts=sql.SQL(", ".join(f"count(*) FILTER (WHERE {test}) AS {name}" for name, test in CONDITIONS.items())),
        pooled_counts=sql.SQL(", ".join(f"max({name}) FILTER (WHERE pooled)" for name in COUNTS)),
        kind=kind,
        start=_midnight(since) if since else "-infinity",
        end=_midnight(until) + timedelta(days=1) if until and until < date.max else "infinity",
        order=sql.SQL("day, attempts DESC, {}" if "day" in by else "attempts DESC, {}").format(names),
    )
    with database.connect() as connection:
        # A server may be set to print fewer digits than a double has.
        connection.execute("SET extra_float_digits = 3")
        keys, counts = len(by), -len(COUNTS)
        return [
            Group(row[:keys], _figures(*row[keys:counts]), dict(zip(COUNTS, row[counts:], strict=True)))
            for row in connection.execute(query)
        ]


def _join_derived(name: str) -> str:
    """Calls the dimension's function once for each distinct input, not for each row.

    Every input comes from a row, so this full join gives what a left join would. Unlike a left join, it cannot be
    planned as a nested loop, which takes quadratic time on rows that have no statistics yet.
    """
    columns, function = DERIVED[name]
    inputs = ", ".join(columns)
    distinct = f"SELECT DISTINCT {inputs} FROM selected WHERE ({inputs}) IS NOT NULL"
    # OFFSET keeps the call below the join.
    values = f"SELECT {inputs}, {function}({inputs}) AS {name} FROM ({distinct}) AS inputs OFFSET 0"
    return f"FULL JOIN ({values}) AS {name}_values USING ({inputs})"


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, UTC)


def _figures(
    attempts: int, samples: int, median_ms: float | None, p95_ms: float | None, device_medians: list[float] | None
) -> Figures:
    medians = device_medians or []
    low_ms, high_ms = median_interval(medians) or (None, None)
    device_median_ms = statistics.median(medians) if medians else None
    return Figures(attempts, samples, len(medians), median_ms, p95_ms, device_median_ms, low_ms, high_ms)
