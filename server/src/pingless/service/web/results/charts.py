"""Lays out the results site's charts.

Every position is a percentage, so a chart fits any width, and its text does not shrink with it.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pingless.disclosure.publications import Row

_MOST_STEPS = 4
_MOST_MONTH_LABELS = 4


class Axis(NamedTuple):
    """It starts at zero."""

    ticks: list[float]

    def at(self, value: float) -> float:
        return round(100 * min(max(value / self.ticks[-1], 0), 1), 2)


class Point(NamedTuple):
    month: str
    x: float
    value: float
    low: float | None
    high: float | None
    # The point of the month before. A line does not cross a month that has no figure, or a change of method.
    previous: "tuple[float, float] | None"


class Trend(NamedTuple):
    axis: Axis
    months: int
    labels: list[tuple[str, float]]
    lines: list[list[Point]]


def axis(values: Iterable[float], bounds: Iterable[float | None] = (), least_step: float = 1) -> Axis:
    """An axis with round steps. An interval is cut at twice the largest value, or it would squash the rest."""
    largest = max(values, default=0)
    most = max([largest, *(min(bound, 2 * largest) for bound in bounds if bound is not None)])
    wanted = max(most / _MOST_STEPS, least_step)
    size = 10 ** math.floor(math.log10(wanted))
    step = next(each * size for each in (1, 2, 5, 10) if each * size >= wanted)
    return Axis([number * step for number in range(max(1, math.ceil(most / step)) + 1)])


def trend(rows: Sequence[Row], lines: Sequence[Sequence[str]], least_step: float = 1) -> Trend:
    """`rows` are in order of month. Each line is given by its column, and then those of its interval if it has one."""
    first = _number(rows[0]["month"])
    months = _number(rows[-1]["month"]) - first + 1

    def x(number: int) -> float:
        return round(100 * (number - first + 0.5) / months, 2)

    def points(column: str, low: str = "", high: str = "") -> list[Point]:
        known = {_number(row["month"]): row for row in rows if row[column] is not None}
        before = {
            number + 1: (x(number), row[column])
            for number, row in known.items()
            if number + 1 in known and known[number + 1]["is_fair"] == row["is_fair"]
        }
        return [
            Point(row["month"], x(number), row[column], row.get(low), row.get(high), before.get(number))
            for number, row in known.items()
        ]

    drawn = [points(*line) for line in lines]
    every = [point for line in drawn for point in line]
    apart = math.ceil(months / _MOST_MONTH_LABELS)
    labelled = range(first + months - 1 - apart // 2, first - 1, -apart)
    return Trend(
        axis((each.value for each in every), (each.high for each in every), least_step),
        months,
        [(f"{number // 12:04}-{number % 12 + 1:02}", x(number)) for number in labelled],
        drawn,
    )


def _number(month: str) -> int:
    return 12 * int(month[:4]) + int(month[5:]) - 1
