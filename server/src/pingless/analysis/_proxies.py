"""The one rule on proxies that answer the SYN: no figure about an ISP uses its connect times if it has one.

TLS times show most proxies, and one light query finds those. `pingless.diagnosis` looks for the others.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pingless.analysis import _provenance, _selection
from pingless.analysis._engine import Engine
from pingless.analysis._filter import Filter, fair_to_isps
from pingless.analysis.intervals import interval_rank

# Over a TCP attempt that has a sample: whether the connect came well before the server's first byte.
IS_EARLY = "tls_first_byte_ms > 1.25 * sample_ms + 10"
# With fewer, even all of them agreeing could be chance.
_LEAST_DEVICES = 6
_LEAST_ISPS_TO_COMPARE = 3
# The times that end when the SYN is answered.
_FLATTERED = ("rtt", "wait")
_BY_SESSION = Path(__file__).with_name("early_connects.sql").read_text("utf-8")
_TALLIES = """
    SELECT isp, count(*), count(*) FILTER (WHERE tls > 0), count(*) FILTER (WHERE 2 * early > tls)
    FROM (
        SELECT isp, network, sum(tls) AS tls, sum(early) AS early
        FROM ({sessions}) AS fair GROUP BY device_id, isp, network
    ) AS own
    GROUP BY isp, network
"""


class Tally(NamedTuple):
    """The devices on one sort of network of one ISP: all, those with TLS times, and those that are mostly early."""

    isp: str | None
    devices: int
    with_tls: int
    early: int

    @property
    def lacks_tls(self) -> bool:
        return self.with_tls < _LEAST_DEVICES


def proxied_isps(engine: Engine, where: Filter, metric: str = "rtt") -> list[str]:
    """Judged on all of the period's traffic, since a narrow filter may leave too little to tell."""
    if where.kind not in ("tcp", None) or metric not in _FLATTERED:
        return []
    return engine.remembered(_question(engine, where), lambda: _find(engine, where))


def remember_proxied(engine: Engine, where: Filter, proxied: list[str]) -> None:
    """Spares a second search, after a diagnosis of the whole period."""
    engine.remembered(_question(engine, where), lambda: proxied)


def _question(engine: Engine, where: Filter) -> Hashable:
    return "proxied", where.since, where.until, *_provenance.comparable(engine.sources(), where)


def shown_by_tls(tallies: Sequence[Tally]) -> list[bool]:
    shown = [nearly_all(each.early, each.with_tls) for each in tallies]
    # If most networks show it, it is the servers that are slow to answer.
    is_rare = 2 * sum(shown) <= max(sum(not each.lacks_tls for each in tallies), 2)
    return [each and is_rare for each in shown]


def needs_comparing(tallies: Sequence[Tally]) -> bool:
    """Whether some ISP has too few TLS times, so that only its connects beside other ISPs' could show a proxy."""
    is_open = any(each.isp and each.lacks_tls and each.devices >= _LEAST_DEVICES for each in tallies)
    return is_open and len({each.isp for each in tallies if each.isp}) >= _LEAST_ISPS_TO_COMPARE


def nearly_all(count: int, among: int) -> bool:
    """Three quarters, and too many to be a half by chance."""
    return count >= math.ceil(0.75 * among) and among - count < interval_rank(among)


def _find(engine: Engine, where: Filter) -> list[str]:
    everyone = Filter(None)
    if len(engine.sources()) > 1:
        everyone = everyone.narrow(source=_provenance.comparable(engine.sources(), where))
    by_session = _BY_SESSION.format(
        measurements=engine.measurements(where.since, where.until),
        sample=_selection.sample_columns("tcp", "rtt")["sample_ms"],
        conditions=" AND ".join(["kind <> 'dns'", *_selection.period(engine, "time", where)]),
        is_early=IS_EARLY,
    )
    columns = ["device_id", "isp", "network", "tls", "early"]
    fair = _selection.rows(engine, columns, fair_to_isps(everyone), table=f"({by_session}) AS by_session")
    tallies = [Tally(*row) for row in engine.fetch(_TALLIES.format(sessions=fair))]
    if needs_comparing(tallies):
        from pingless.analysis._study import Study
        from pingless.diagnosis import syn_proxies

        return sorted(set(syn_proxies(Study(engine), replace(everyone, since=where.since, until=where.until))["isp"]))
    return sorted({each.isp for each, shown in zip(tallies, shown_by_tls(tallies), strict=True) if shown and each.isp})
