"""Tells a far site from a bad route, by whether an ISP is sent to other servers than its peers are."""

import ipaddress
from dataclasses import replace

import numpy as np

from pingless.diagnosis.findings import Finding
from pingless.query import frames, selection
from pingless.query.filter import Filter
from pingless.query.study import Study
from pingless.statistics.groups import Floats, Groups, grouped

_KEYS = ("isp", "country", "domain", "ip")
_LEAST_ATTEMPTS = 10
_MOST_PEERS = 5
# Two ISPs use other servers if more than this share of their attempts goes to different ones.
_APART = 0.5


def is_sent_elsewhere(study: Study, where: Filter, route: Finding) -> bool | None:
    """None if the data cannot tell: it has no addresses, or every ISP gets its own."""
    uses = frames.queried(study.engine, _uses(study, where, route), dict.fromkeys(_KEYS, "string") | {"count": "int64"})
    isp, country, domain, address = (uses[key].cat.codes.to_numpy() for key in _KEYS)
    counts = uses["count"].to_numpy()
    own = counts * (uses["isp"] == route.isp).to_numpy() * 1.0
    if own.sum() < _LEAST_ATTEMPTS:
        return None
    peers = counts * (country == np.bincount(country + 1, own).argmax() - 1) * (own == 0) * 1.0
    largest = np.argsort(-np.bincount(isp, peers), kind="stable")[:_MOST_PEERS]
    prefix = np.unique(list(map(_prefix, uses["ip"].cat.categories)), return_inverse=True)[1][address]

    answers, domains = [], grouped(domain)
    for places in (grouped(domain, prefix), grouped(domain, address)):
        # How far the peers differ from each other says how far any ISP may.
        usual = [_distance(peers * (isp == each), peers * (isp != each), places, domains) for each in largest]
        allowed = _APART + np.median([each for each in usual if each is not None] or [0])
        distance = _distance(own, peers, places, domains)
        answers.append(None if distance is None or _APART <= distance <= allowed else bool(distance > allowed))
    return True if True in answers else answers[0]


def _uses(study: Study, where: Filter, route: Finding) -> str:
    """A query for how often each ISP used each address of the route's destination, while the trouble lasted."""
    names = {name: value for name, value in route.names.items() if name in ("hosting", "domain", "ip_version")}
    period = replace(where, since=route.since or where.since, until=route.until or where.until)
    rows, keys = selection.rows(study.engine, _KEYS, period.narrow(**names).excluding(kind="dns")), ", ".join(_KEYS)
    return f"SELECT {keys}, count(*) FROM ({rows}) AS uses WHERE ip IS NOT NULL AND isp IS NOT NULL GROUP BY {keys}"


def _prefix(address: str) -> str:
    packed = ipaddress.ip_address(address).packed
    return packed[: 3 if len(packed) == 4 else 6].hex()


def _distance(own: Floats, others: Floats, places: Groups, domains: Groups) -> float | None:
    """The share of `own` attempts that went elsewhere than the others' to the same domain did."""
    ours, theirs = (domains.total(each)[domains.of[places.row]] for each in (own, others))
    compared = places.total(own) * (theirs > 0)
    if compared.sum() < _LEAST_ATTEMPTS:
        return None
    return float(1 - np.minimum(compared, places.total(others) * ours / np.maximum(theirs, 1)).sum() / compared.sum())
