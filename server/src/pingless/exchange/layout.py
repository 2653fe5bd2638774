"""What the user says about a file, and which of its columns is which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Literal

from pingless.errors import PinglessError
from pingless.exchange.columns import COLUMNS, DURATIONS, REQUIRED
from pingless.exchange.units import MILLISECONDS, UNITS, Unit, unit_in


@dataclass(frozen=True)
class Layout:
    """How to read a file. The defaults read the flat table, and refuse whatever could be read in two ways."""

    # The file's own name for a column of the flat table. An empty name leaves that column out.
    columns: Mapping[str, str] = field(default_factory=dict)
    # One value for every row, such as {"kind": "tcp"}.
    constants: Mapping[str, str] = field(default_factory=dict)
    # The zone of times that give no offset.
    timezone: str = "UTC"
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    # A cell that stands for unknown even where it could be a name or a country.
    missing: str | None = None
    # The unit of a column of durations, such as {"rtt_ms": "us"}, whatever its title says.
    units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in (*self.columns, *self.constants):
            if name not in COLUMNS:
                nearest = get_close_matches(name, COLUMNS, 1)
                hint = f"did you mean {nearest[0]}?" if nearest else "its own names go before the ="
                raise PinglessError(f"the flat table has no column {name}: {hint}")
        for name, unit in self.units.items():
            if name not in DURATIONS or unit.strip().lower() not in UNITS:
                raise PinglessError(f"--unit takes one of {', '.join(DURATIONS)}, and then =s, =ms, =us or =ns")

    def unit(self, name: str, titles: Mapping[str, str]) -> Unit:
        if name in self.units:
            return UNITS[self.units[name].strip().lower()]
        try:
            return unit_in(titles.get(name, name)) or MILLISECONDS
        except ValueError as error:
            raise ValueError(f"{error}: give --unit {name}=s, ms, us or ns") from None

    def find(self, header: Sequence[str]) -> dict[str, int]:
        """Maps each of the flat table's columns that `header` has to its index there."""
        places: dict[str, list[int]] = {}
        for place, title in enumerate(header):
            places.setdefault(_plain(title), []).append(place)
        taken = {_plain(title) for title in self.columns.values()}
        found = {}
        for name in COLUMNS:
            title = self._title(name, places)
            if (
                title
                and title in places
                and name not in self.constants
                and (name in self.columns or title not in taken)
            ):
                if len(places[title]) > 1 and self._is_header(places):
                    raise ValueError(f"it has two columns named {header[places[title][0]].strip()}")
                found[name] = places[title][0]
        return found

    def lacking(self, found: Mapping[str, int]) -> list[str]:
        wanted = dict.fromkeys([*REQUIRED, *(name for name, title in self.columns.items() if title)])
        return [self.columns.get(name) or name for name in wanted if name not in {*found, *self.constants}]

    def require(self, header: Sequence[str]) -> dict[str, int]:
        found = self.find(header)
        if lacking := self.lacking(found):
            raise ValueError(
                f"it has no column {', '.join(lacking)} among {', '.join(header)[:300] or 'its first lines'}: "
                "name its own with --column NAME=ITS_NAME, or give one value with --set NAME=VALUE"
            )
        return found

    def _is_header(self, places: Mapping[str, list[int]]) -> bool:
        return self._title("rtt_ms", places) in places

    def _title(self, name: str, places: Mapping[str, list[int]]) -> str:
        if name in DURATIONS and name not in self.columns:
            return next((title for title in _in_any_unit(name) if title in places), "")
        return _plain(self.columns.get(name, name))


@cache
def _in_any_unit(name: str) -> list[str]:
    """The titles that a duration's column may have, one for each spelling of a unit, with milliseconds first."""
    return [_plain(name.removesuffix("ms") + spelling) for spelling in UNITS]


@lru_cache(256)
def _plain(title: str) -> str:
    """Normalises a title, so that RTT (ms), Rtt Ms and rtt_ms are equal."""
    return re.sub(r"[\W_]+", "", title.casefold())
