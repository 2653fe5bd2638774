"""Reduces a study to cells: one time for each device, link and destination. Diagnosis starts from these."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pingless.query import frames, provenance, selection
from pingless.query.filter import Filter, fair_to_isps
from pingless.query.study import Study
from pingless.statistics.groups import Floats, Groups, Ints, Mask, grouped
from pingless.statistics.proxy_rule import IS_EARLY

_NAMES = ("kind", "isp", "country", "network", "radio", "hosting", "domain", "other_name")

LINK = ("country", "network", "radio")
# A device on one link of one ISP. Its cells share a first hop.
UNIT = ("device", "isp", *LINK)
DESTINATION = ("hosting", "domain", "other_name")
# Cells of different ISPs are compared only within one stratum.
STRATUM = ("kind", *LINK, *DESTINATION)

# Selects the samples that say something about a network: of DNS queries, only those to the ISP's own resolver. For
# older rows, which have no `resolver`, a private address on a cellular network counts as that.
_IS_EVIDENCE = """sample_ms IS NOT NULL AND (
    kind <> 'dns' OR coalesce(resolver = 'isp', resolver_scope = 'private' AND network = 'cellular')
)"""


class Cells:
    """A table of cells: a time for each, and columns of integer codes for names, with -1 for unknown.

    The column `site` is the hosting network or, where that is unknown, the destination itself.
    """

    def __init__(self, keys: Mapping[str, Ints], names: Mapping[str, Sequence[str]], ms: Floats) -> None:
        self._keys, self._names, self.ms = keys, names, ms
        self._groups: dict[frozenset[str], Groups] = {}

    def __getitem__(self, key: str) -> Ints:
        return self._keys[key]

    def by(self, *keys: str) -> Groups:
        if frozenset(keys) not in self._groups:
            self._groups[frozenset(keys)] = grouped(*(self[key] for key in keys))
        return self._groups[frozenset(keys)]

    def take(self, rows: Ints | Mask, ms: Floats | None = None) -> "Cells":
        keys = {key: column[rows] for key, column in self._keys.items()}
        return Cells(keys, self._names, self.ms[rows] if ms is None else ms)

    def name(self, key: str, row: int | np.integer[Any]) -> str | None:
        code = self[key][row]
        return self._names[key][code] if code >= 0 else None

    @property
    def comparable(self) -> Mask:
        """Marks the cells that can be compared with other ISPs'. Two unknown destinations do not count as equal."""
        has_destination = np.logical_or.reduce([self[key] >= 0 for key in DESTINATION])
        return np.asarray((self["isp"] >= 0) & (has_destination | self.named("kind", "dns")))

    def named(self, key: str, name: str | None) -> Mask:
        if name is not None and name not in self._names[key]:
            return np.zeros(len(self.ms), bool)
        return np.asarray(self[key] == (-1 if name is None else self._names[key].index(name)))


class Reduced(NamedTuple):
    connections: Cells
    # For each cell of `connections`: its number of TLS connections, and how many of them meet `IS_EARLY`.
    tls: Ints
    early: Ints
    # Queries to the ISP's own resolver: each device's median, and its first decile, which estimates the first hop.
    dns: Cells
    first_hop: Cells


def comparable_sources(study: Study, where: Filter) -> tuple[Filter, list[str], list[str]]:
    """Widens a filter to every kind, and narrows it to comparable sources. Also returns those, and those left out."""
    sources = provenance.comparable(study.sources(), where)
    left_out = [each for each in provenance.selected(study.sources(), where) if each not in sources]
    where = replace(where, kind=None)
    return where.excluding(source=left_out) if left_out else where, sources, left_out


def attempts(study: Study, columns: Sequence[str], where: Filter) -> str:
    """A query for the samples that can be evidence about a network."""
    columns = [*columns, "device_id", "kind", "network", "resolver", "resolver_scope"]
    rows = selection.rows(study.engine, columns, fair_to_isps(where), selection.sample_columns(None, "rtt"))
    return f"SELECT * FROM ({rows}) AS samples WHERE {_IS_EVIDENCE}"


def reduce(study: Study, where: Filter) -> Reduced:
    query = Path(__file__).with_name("cells.sql").read_text("utf-8")
    query = query.format(
        is_early=IS_EARLY,
        percentiles=study.engine.percentiles("sample_ms", [0.5, 0.1]),
        attempts=attempts(study, [*_NAMES[:-1], "app", "ip", "tls_first_byte_ms"], where),
    )
    figures = {"median": "double", "decile": "double", "tls": "int32", "early": "int32"}
    frame = frames.queried(study.engine, query, {"device_id": "int32", **dict.fromkeys(_NAMES, "string"), **figures})

    keys: dict[str, Ints] = {name: frame[name].cat.codes.to_numpy() for name in _NAMES}
    keys["device"] = pd.factorize(frame["device_id"])[0].astype(np.int32)
    keys["hosting"] = _with_usual_hosting(keys["hosting"], keys["domain"])
    unhosted = keys["hosting"] < 0
    keys["site"] = grouped(keys["hosting"], *(np.where(unhosted, keys[key], -1) for key in DESTINATION[1:])).of
    cells = Cells(keys, {name: list(frame[name].cat.categories) for name in _NAMES}, frame["median"].to_numpy())
    is_dns = cells.named("kind", "dns")
    return Reduced(
        cells.take(~is_dns),
        frame["tls"].to_numpy()[~is_dns],
        frame["early"].to_numpy()[~is_dns],
        cells.take(is_dns),
        cells.take(is_dns, frame["decile"].to_numpy()[is_dns]),
    )


def _with_usual_hosting(hosting: Ints, domain: Ints) -> Ints:
    """Fills in a missing hosting network with the domain's commonest one, or one fault would look like two."""
    known = (hosting >= 0) & (domain >= 0)
    pairs = grouped(domain[known], hosting[known])
    commonest_last = pairs.row[np.lexsort([hosting[known][pairs.row], np.bincount(pairs.of)])]
    # The extra, last entry is for the unknown domain, whose code is -1.
    usual = np.full(int(domain.max(initial=0)) + 2, -1, hosting.dtype)
    usual[domain[known][commonest_last]] = hosting[known][commonest_last]
    return np.where(hosting >= 0, hosting, usual[domain])
