"""Which measurements a figure covers."""

import calendar
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

from pingless.errors import PinglessError
from pingless.query import patterns
from pingless.query.values import Value, checked, parsed

Values = Value | Iterable[Value]


@dataclass(frozen=True)
class Filter:
    """Selects attempts of one `kind` (None for all), from the UTC day `since` to the day `until`, both included.

    `only` keeps the attempts that have one of the given values of each dimension, and `without` leaves out those
    that have any. None stands for unknown, so `without={"roaming": True}` keeps an attempt of unknown roaming.
    A `domain` may be `*.example.com`, which is that name and all below it. An `hour` or a `local_hour` may be a
    range such as `22-2`, with both ends included.
    """

    kind: str | None = "tcp"
    since: date | None = None
    until: date | None = None
    only: Mapping[str, Values] = field(default_factory=dict)
    without: Mapping[str, Values] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, dimension in (("kind", "kind"), ("since", "day"), ("until", "day")):
            object.__setattr__(self, name, parsed(dimension, getattr(self, name)))
        for name in ("only", "without"):
            object.__setattr__(self, name, listed(getattr(self, name)))
        if self.since and self.until and self.since > self.until:
            raise PinglessError(f"the period begins on {self.since}, after its end on {self.until}")

    def of_kind(self, kind: str | None) -> Self:
        """The same selection of another kind of attempt."""
        return replace(self, kind=kind)

    def narrow(self, **only: Values) -> Self:
        """This filter's attempts that also have one of these values of each dimension."""
        kept = listed(self.only)
        for name, values in listed(only).items():
            kept[name] = patterns.in_both(name, values, kept.get(name, values))
        return replace(self, only=kept)

    def excluding(self, **without: Values) -> Self:
        """This filter's attempts, less those that have any of these values."""
        dropped = listed(self.without)
        for name, values in listed(without).items():
            dropped[name] = dropped.get(name, ()) + values
        return replace(self, without=dropped)


def fair_to_isps(where: Filter) -> Filter:
    """Leaves out weak Wi-Fi, hotspots and roaming, whose times are never held against an ISP."""
    return where.excluding(weak_wifi=True, hotspot=True, roaming=True)


def parse_conditions(texts: Iterable[str]) -> dict[str, list[Value]]:
    """Reads conditions such as `country=IN`. No value stands for unknown."""
    conditions: dict[str, list[Value]] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise PinglessError(f"{text!r} is not of the form DIMENSION=VALUE")
        conditions.setdefault(name.strip(), []).append(value or None)
    return conditions


def listed(conditions: Mapping[str, Values]) -> dict[str, tuple[Value, ...]]:
    return {
        name: tuple(value for given in _each(conditions[name]) for value in patterns.read(name, given))
        for name in checked(conditions)
    }


def _each(values: Values) -> Iterable[Value]:
    return values if isinstance(values, Iterable) and not isinstance(values, str) else [values]


TCP = Filter()
EVERYTHING = Filter(kind=None)


def month_end(day: date) -> date:
    return day.replace(day=calendar.monthrange(day.year, day.month)[1])
