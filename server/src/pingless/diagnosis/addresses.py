"""Tells a far site from a bad route, by whether an ISP is sent to other servers than its peers are."""

import ipaddress
from dataclasses import replace

import numpy as np
import pandas as pd

from pingless.diagnosis.findings import Finding
from pingless.query import frames, selection
from pingless.query.filter import Filter
from pingless.query.study import Study

_COLUMNS = {"isp": "string", "country": "string", "domain": "string", "ip": "string", "attempts": "int64"}
_LEAST_ATTEMPTS = 10


def is_sent_elsewhere(study: Study, where: Filter, route: Finding) -> bool | None:
    """None if the data cannot tell: it has no addresses, or every ISP gets its own."""
    uses = _uses(study, where, route)
    own = uses[uses["isp"] == route.isp]
    if own["attempts"].sum() < _LEAST_ATTEMPTS:
        return None
    at_home = uses["country"] == own.groupby("country")["attempts"].sum().idxmax()
    answers = []
    for place in ("prefix", "ip"):
        peers = uses[at_home & (uses["isp"] != route.isp)]
        largest = peers.groupby("isp")["attempts"].sum().nlargest(5).index
        # How far the peers differ from each other says how far any ISP may.
        usual = [_distance(peers[peers["isp"] == isp], peers[peers["isp"] != isp], place) for isp in largest]
        usual = [each for each in usual if not np.isnan(each)]
        distance = _distance(own, peers, place)
        answers.append(True if distance > 0.5 + np.median(usual or 0) else False if distance < 0.5 else None)
    return True if True in answers else answers[0]


def _uses(study: Study, where: Filter, route: Finding) -> pd.DataFrame:
    """How often each ISP used each address of the route's destination, while the trouble lasted."""
    names = {name: value for name, value in route.names.items() if name in ("hosting", "domain", "ip_version")}
    period = replace(where, since=route.since or where.since, until=route.until or where.until)
    rows = selection.rows(
        study.engine, ["isp", "country", "domain", "ip"], period.narrow(**names).excluding(kind="dns")
    )
    keys = "isp, coalesce(country, ''), coalesce(domain, ''), ip"
    query = f"SELECT {keys}, count(*) FROM ({rows}) AS uses WHERE ip IS NOT NULL AND isp IS NOT NULL GROUP BY {keys}"
    uses = frames.queried(study.engine, query, _COLUMNS)
    prefixes = {each: _prefix(each) for each in uses["ip"].cat.categories}
    uses = uses.astype(dict.fromkeys(["isp", "country", "domain", "ip"], "str"))
    return uses.assign(prefix=uses["ip"].map(prefixes))


def _prefix(address: str) -> str:
    packed = ipaddress.ip_address(address).packed
    return packed[: 3 if len(packed) == 4 else 6].hex()


def _distance(own: pd.DataFrame, others: pd.DataFrame, place: str) -> float:
    """The share of `own` attempts that went elsewhere than the others' to the same domain did, or NaN."""
    counts, theirs = (each.groupby(["domain", place])["attempts"].sum() for each in (own, others))
    counts = counts[counts.index.get_level_values("domain").isin(others["domain"])]
    if counts.sum() < _LEAST_ATTEMPTS:
        return np.nan
    expected = (theirs / theirs.groupby("domain").transform("sum")).reindex(counts.index, fill_value=0)
    return float(1 - np.minimum(counts, expected * counts.groupby("domain").transform("sum")).sum() / counts.sum())
