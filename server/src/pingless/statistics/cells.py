"""A study as cells: one for each device, link and destination. Diagnosis compares these."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pingless.query import provenance
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.statistics.groups import Floats, Groups, Ints, Mask, grouped

LINK = ("country", "network", "radio")
# A device on one link of one ISP. Its cells share a first hop.
UNIT = ("device", "isp", *LINK)
DESTINATION = ("hosting", "domain", "other_name")
# Cells of different ISPs are compared only within one stratum.
STRATUM = ("kind", "foreign", *LINK, *DESTINATION)

# The codes of the column `channel`.
CONNECTIONS, DNS = 0, 1


class Cells:
    """A table of cells: a median time for each, and columns of integer codes for names, with -1 for unknown.

    The column `site` is the hosting network or, where that is unknown, the destination itself. A device's DNS queries
    have no destination. They are `foreign` unless they went to the ISP's own resolver.
    """

    def __init__(self, keys: Mapping[str, Ints], names: Mapping[str, Sequence[str]], ms: Floats) -> None:
        self._keys, self.names, self.ms = keys, names, ms
        self._groups: dict[frozenset[str], Groups] = {}

    def __len__(self) -> int:
        return len(self.ms)

    def __getitem__(self, key: str) -> Ints:
        return self._keys[key]

    def by(self, *keys: str) -> Groups:
        if frozenset(keys) not in self._groups:
            columns = [self[key] for key in keys] or [np.zeros(len(self), np.int8)]
            self._groups[frozenset(keys)] = grouped(*columns)
        return self._groups[frozenset(keys)]

    def take(self, rows: Ints | Mask) -> "Cells":
        return Cells({key: column[rows] for key, column in self._keys.items()}, self.names, self.ms[rows])

    def name(self, key: str, row: int | np.integer[Any]) -> str | None:
        code = self[key][row]
        return self.names[key][code] if code >= 0 else None

    @property
    def has_destination(self) -> Mask:
        """Two unknown destinations do not count as equal. An ISP's own resolver counts as a destination."""
        named = np.logical_or.reduce([self[key] >= 0 for key in DESTINATION])
        return np.asarray(named | (self["channel"] == DNS) & (self["foreign"] == 0))

    @property
    def comparable(self) -> Mask:
        """Marks the cells whose times can be compared with other ISPs'."""
        return np.asarray((self["isp"] >= 0) & self.has_destination)

    def named(self, key: str, name: str | None) -> Mask:
        if name is not None and name not in self.names[key]:
            return np.zeros(len(self), bool)
        return np.asarray(self[key] == (-1 if name is None else self.names[key].index(name)))


def comparable_sources(study: Study, where: Filter) -> tuple[Filter, list[str], list[str]]:
    """Widens a filter to every kind, and narrows it to comparable sources. Also returns those, and those left out."""
    sources = provenance.comparable(study.sources(), where)
    left_out = [each for each in provenance.selected(study.sources(), where) if each not in sources]
    where = replace(where, kind=None)
    return where.excluding(source=left_out) if left_out else where, sources, left_out
