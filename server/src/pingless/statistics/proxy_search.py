"""Finds the networks where a proxy answers the SYN."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pingless.query.filter import EVERYTHING, Filter
from pingless.query.study import Study
from pingless.statistics.attempts import Attempts
from pingless.statistics.cells import CONNECTIONS, DNS, STRATUM, UNIT, Cells, comparable_sources
from pingless.statistics.estimates import Contrast, Estimates
from pingless.statistics.groups import Floats, Groups, Mask, grouped, only, others_medians
from pingless.statistics.proxy_rule import Tally, nearly_all, needs_comparing, shown_by_tls

_NETWORK = ("isp", "network")
# How much farther than a unit's nearest destination another must be, for other ISPs, to count as far.
_FAR_MS = 40
# A connect that takes at most this much longer than the ISP's own DNS has not left the ISP.
_INSIDE_MS = 5


class Proxy(NamedTuple):
    """A network where something near the device answers the SYN, so that connect times say nothing of the path."""

    isp: str
    network: str | None
    devices: int
    # "tls": servers' first bytes come much later than the connect. "flat": far servers connect as fast as near ones.
    evidence: str


def syn_proxies(study: Study, where: Filter = EVERYTHING) -> pd.DataFrame:
    """The networks to leave out of a ranking of connect times, with the fields of `Proxy` as columns."""
    with study.instant():
        proxies = find_proxies(Attempts.of(study, comparable_sources(study, where)[0]))
    return pd.DataFrame(proxies, columns=list(Proxy._fields))


def find_proxies(attempts: Attempts) -> list[Proxy]:
    timed = ~np.isnan(attempts.cells.ms) & (attempts.cells["foreign"] == 0)
    is_connection = timed & (attempts.cells["channel"] == CONNECTIONS)
    cells, dns = attempts.cells.take(is_connection), attempts.cells.take(timed & (attempts.cells["channel"] == DNS))
    networks, devices = cells.by(*_NETWORK), cells.by(*_NETWORK, "device")
    of_devices = Groups(networks.of[devices.row], networks.row)

    def count(wanted: Mask) -> list[int]:
        return [int(each) for each in of_devices.total(wanted)]

    tls, early = (
        devices.total(attempts.count(each)[is_connection]) for each in (attempts.has_first_byte, attempts.early)
    )
    isps = [cells.name("isp", row) for row in networks.row]
    tallies = list(map(Tally, isps, count(tls >= 0), count(tls > 0), count(2 * early > tls)))
    by_tls = np.array(shown_by_tls(tallies), bool)

    by_flatness = np.zeros(networks.size, bool)
    if needs_comparing(tallies):
        flatness = _flatness(cells)
        far, flat = devices.total(~np.isnan(flatness)), devices.total(flatness == 1)
        by_flatness = np.array(list(map(nearly_all, count(2 * flat > far), count(far > 0))))
        by_flatness |= _never_past_resolver(cells, dns)
        by_flatness &= [each.lacks_tls for each in tallies]

    proxies = [
        Proxy(isp, cells.name("network", networks.row[each]), tallies[each].devices, "tls" if by_tls[each] else "flat")
        for each in np.flatnonzero(by_tls | by_flatness)
        if (isp := isps[each])
    ]
    return sorted(proxies, key=lambda proxy: (proxy.isp, proxy.network or ""))


def _flatness(cells: Cells) -> Floats:
    """For each TCP cell that is far for two other ISPs: 1 if it connects as fast as its unit's near ones, else 0."""
    strata, members = cells.by(*STRATUM), cells.by(*STRATUM, "isp")
    isp_ms = members.ordered(only(cells.ms, cells.named("kind", "tcp") & cells.comparable))
    rows = np.arange(members.size)
    of_members = Groups(strata.of[members.row], strata.row)
    usual, isps = others_medians(of_members, Groups(rows, rows), only(isp_ms.medians(), isp_ms.counts >= 3))
    expected = only(usual, isps >= 2)[members.of]

    units = cells.by(*UNIT)
    nearest = units.ordered(expected).at(np.zeros(units.size, int))[units.of]
    near_ms = units.medians(only(cells.ms, expected < nearest + _FAR_MS / 2))[units.of]
    is_flat = (cells.ms < 1.25 * near_ms + 5) & (cells.ms < expected - _FAR_MS) & (cells.ms < nearest)
    return only(is_flat.astype(float), expected >= nearest + _FAR_MS)


def _never_past_resolver(cells: Cells, dns: Cells) -> Mask:
    """Marks the networks on which no site is farther than the ISP's own resolver, unlike on every other ISP.

    This shows a proxy even where all destinations are about equally far.
    """
    units = grouped(*(np.concatenate([dns[key], cells[key]]) for key in UNIT))
    resolver_ms = np.full(units.size, np.nan)
    resolver_ms[units.of[: len(dns.ms)]] = dns.ms
    connect = only(cells.ms, cells.named("kind", "tcp") & cells.comparable)
    beyond = connect - resolver_ms[units.of[len(dns.ms) :]]

    def estimated(values: Floats, *keys: str) -> Estimates:
        return Estimates(Contrast(cells, values, cells.ms), *_NETWORK, *keys)

    networks = estimated(beyond)
    found = networks.excess <= _INSIDE_MS
    if found.any():
        sites = estimated(beyond, "site")
        found[networks.subjects.of[sites.subjects.row[sites.bounds()[0] > _INSIDE_MS]]] = False
        # Other ISPs must be slower in connect time, which rules out a slow resolver here, and in time beyond their
        # resolver, which rules out slow first hops there.
        for values in (connect, beyond):
            found &= estimated(_least_of_others(cells, values) - values).bounds()[0] > 2 * _INSIDE_MS
    return found


def _least_of_others(cells: Cells, values: Floats) -> Floats:
    """For each cell, the lowest median among the other ISPs of its stratum, if there are two."""
    strata, members = cells.by(*STRATUM), cells.by(*STRATUM, "isp")
    devices = members.ordered(values)
    isp_ms, stratum = only(devices.medians(), devices.counts >= 3), strata.of[members.row]
    isps = Groups(stratum, strata.row).ordered(isp_ms)
    least, next_least = (isps.at(np.full(strata.size, place))[stratum] for place in (0, 1))
    # Ordering rounds to the microsecond.
    others = np.where(isp_ms < least + 0.001, next_least, least)
    return only(others, isps.counts[stratum] - ~np.isnan(isp_ms) >= 2)[members.of]


def behind(cells: Cells, proxies: list[Proxy]) -> Mask:
    proxied = np.zeros(len(cells), bool)
    for proxy in proxies:
        proxied |= cells.named("isp", proxy.isp) & cells.named("network", proxy.network)
    return proxied
