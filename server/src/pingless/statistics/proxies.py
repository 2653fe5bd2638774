"""Names the ISPs that have a SYN proxy, whose connect times no figure about an ISP may use.

TLS times show most proxies, and one light query finds those. `proxy_search` looks for the others.
"""

from collections.abc import Collection, Hashable
from pathlib import Path

from pingless.query import provenance, selection
from pingless.query.engines import Engine
from pingless.query.filter import Filter, fair_to_isps
from pingless.query.study import Study
from pingless.statistics.proxy_rule import IS_EARLY, Tally, needs_comparing, shown_by_tls

# The metrics that end when the SYN is answered, which a proxy makes look too fast.
_ENDING_AT_SYN_ACK = ("rtt", "wait")
_IS_CONNECTION = f"kind <> 'dns' AND resolver_scope IS NULL AND {selection.IS_ATTEMPT}"
_BY_SESSION = Path(__file__).with_name("early_connects.sql").read_text("utf-8")
_TALLIES = """
    SELECT isp, count(*), count(*) FILTER (WHERE tls > 0), count(*) FILTER (WHERE 2 * early > tls)
    FROM (
        SELECT isp, network, sum(tls) AS tls, sum(early) AS early
        FROM ({sessions}) AS fair GROUP BY device_id, isp, network
    ) AS own
    GROUP BY isp, network
"""


def proxied_isps(engine: Engine, where: Filter, metric: str = "rtt") -> list[str]:
    """The ISPs with a SYN proxy, judged on all of the period's traffic: a narrow filter may leave too little."""
    if where.kind not in ("tcp", None) or metric not in _ENDING_AT_SYN_ACK:
        return []
    return engine.remembered(_cache_key(engine, where), lambda: find_proxied(engine, where))


def remember_proxied(engine: Engine, where: Filter, proxied: list[str]) -> None:
    """Caches the proxies that a diagnosis of the whole period found, to save a second search."""
    engine.remembered(_cache_key(engine, where), lambda: proxied)


def _cache_key(engine: Engine, where: Filter) -> Hashable:
    return "proxied", where.since, where.until, *provenance.comparable(engine.sources(), where)


def find_proxied(engine: Engine, where: Filter, ignored: Collection[str] = ()) -> list[str]:
    """Searches the period afresh, without the devices of the `ignored` names."""
    everyone = Filter(None, where.since, where.until, without={"device": ignored} if ignored else {})
    if len(engine.sources()) > 1:
        everyone = everyone.narrow(source=provenance.comparable(engine.sources(), where))
    by_session = _BY_SESSION.format(
        measurements=engine.measurements(where.since, where.until),
        sample=selection.sample_columns("tcp", "rtt")["sample_ms"],
        conditions=" AND ".join([_IS_CONNECTION, *selection.period(engine, "time", where)]),
        is_early=IS_EARLY,
    )
    columns = ["device_id", "isp", "network", "tls", "early"]
    fair = selection.rows(engine, columns, fair_to_isps(everyone), table=f"({by_session}) AS by_session")
    tallies = [Tally(*row) for row in engine.fetch(_TALLIES.format(sessions=fair))]
    if needs_comparing(tallies):
        # This imports pandas, which most summaries can do without.
        from pingless.statistics.proxy_search import syn_proxies

        return sorted(set(syn_proxies(Study(engine), everyone)["isp"]))
    return sorted({each.isp for each, shown in zip(tallies, shown_by_tls(tallies), strict=True) if shown and each.isp})
