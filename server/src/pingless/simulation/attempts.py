"""Draws a synthetic study's measurements, a block of rows at a time."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pingless.record.columns import CHOICES
from pingless.simulation import world
from pingless.simulation.catalogue import DOMAINS_PER_APP, THIRD_PARTIES, Catalogue
from pingless.simulation.load import IDLE, Load
from pingless.simulation.planting import Circumstances, Harm
from pingless.simulation.population import (
    APPS_PER_DEVICE,
    ISP,
    LOCAL,
    NETWORKS,
    PUBLIC,
    RADIOS,
    RESOLVERS,
    Population,
)
from pingless.simulation.scenario import Scenario
from pingless.v1 import record_pb2 as record

_BLOCK_ROWS = 100_000
_DAY_S = 86_400

_TCP, _DNS, _QUIC, _STUN, _TRANSFER = map(CHOICES["kind"].index, ("tcp", "dns", "quic", "stun", "transfer"))
_OK, _TIMEOUT, _UNREACHABLE, _ABORTED, _NXDOMAIN = map(
    CHOICES["outcome"].index, ("ok", "timeout", "unreachable", "aborted", "nxdomain")
)
# The share of each outcome, in the order of its labels.
_CONNECTION_OUTCOMES = (0.967, 0.004, 0.011, 0.003, 0.015, 0, 0)
_QUERY_OUTCOMES = (0.968, 0, 0.008, 0, 0, 0.02, 0.004)
_VERSIONS = [f"{major}.{minor}.0" for major in range(1, 10) for minor in range(3)]

# By local hour.
_ACTIVITY = np.array([3, 2, 1, 1, 1, 1, 3, 5, 6, 6, 6, 6, 7, 7, 6, 6, 7, 8, 9, 10, 10, 10, 8, 5])
_CONGESTION = 1 + (_ACTIVITY - 7) / 60

_Array = NDArray[Any]


def generate(scenario: Scenario) -> Iterator[pa.Table]:
    """The study's rows, in the columns of the table `measurements`. Devices are numbered from 1."""
    catalogue = Catalogue(scenario.devices)
    return blocks(scenario, catalogue, Population(scenario, catalogue))


def blocks(scenario: Scenario, catalogue: Catalogue, population: Population) -> Iterator[pa.Table]:
    ends = np.cumsum(population.rows)
    for number, first in enumerate(range(0, scenario.rows, _BLOCK_ROWS)):
        device = np.searchsorted(ends, np.arange(first, min(first + _BLOCK_ROWS, scenario.rows)), side="right")
        random = np.random.default_rng([scenario.seed, 1, number])
        yield _Block(scenario, catalogue, population, device, random).table()


class _Block:
    def __init__(
        self, scenario: Scenario, catalogue: Catalogue, people: Population, device: _Array, random: np.random.Generator
    ) -> None:
        self.scenario, self.catalogue, self.people, self.device, self.random = (
            scenario,
            catalogue,
            people,
            device,
            random,
        )
        self.size = size = len(device)

        self.day = people.first_day[device] + random.integers(0, people.days[device])
        self.hour = self._pick(_ACTIVITY)
        self.session = (random.random((size, 1)) > people.cumulative_use[device]).sum(axis=1)
        self.on = (device, self.session)
        self.isp, self.cellular, self.resolver = people.isp[self.on], people.cellular[self.on], people.resolver[self.on]

        self.app = people.apps[device, self._pick(1 / np.arange(2, APPS_PER_DEVICE + 2))].astype(np.int64)
        own = self.app * DOMAINS_PER_APP + self._pick(np.array([5, 3, 1.5, 0.5]))
        # Each app embeds three third parties, and the first few are in most apps.
        embedded = ((self.app * 0.618 + random.integers(0, 3, size) * 0.29) % 1) ** 2 * THIRD_PARTIES
        self.domain = np.where(self._chance(0.27), catalogue.first_third_party + embedded.astype(np.int64), own)
        self.hosting = catalogue.hosting[self.domain]

        self.dns = self._chance(0.32)
        # Faults draw from a stream of their own, so that they change nothing else in a study. So do these kinds.
        of_faults, of_load = random.spawn(2)
        self.stun = ~self.dns & catalogue.makes_calls[self.app] & (of_load.random(size) < 0.05)
        self.transfer = ~self.dns & ~self.stun & (of_load.random(size) < 0.02)
        self.quic = catalogue.has_quic[self.domain] & self._chance(0.35) & ~(self.dns | self.stun | self.transfer)
        self.kind = np.select([self.dns, self.quic, self.stun, self.transfer], [_DNS, _QUIC, _STUN, _TRANSFER], _TCP)
        self.tcp = self.kind == _TCP
        self.encrypted = self.dns & people.has_private_dns[self.on]
        self.load = Load(people, self.on, self.transfer, of_load)
        self.ipv6 = ~self.dns & people.has_ipv6[self.on] & catalogue.has_ipv6[self.domain] & self._chance(0.8)
        outcome = np.where(self.dns, self._pick(np.array(_QUERY_OUTCOMES)), self._pick(np.array(_CONNECTION_OUTCOMES)))
        self.second = (self.hour * 3600 + random.integers(0, 3600, size) - people.utc_offset_min[device] * 60) % _DAY_S
        # Each app has two updates, which reach devices over some days.
        self.version = self.app % 9 * 3 + np.clip((self.day - device % 4) * 3 // scenario.days, 0, 2)

        self.harm = Harm(scenario, self._exposure(), of_faults)
        # An encrypted answer hides its error, and a call's server does not refuse.
        is_answer = ~np.isin(outcome, (_TIMEOUT, _UNREACHABLE, _ABORTED))
        outcome = np.where((self.encrypted | self.stun) & is_answer, _OK, outcome)
        self.outcome = np.select([self.transfer, self.harm.failed], [_OK, _TIMEOUT], outcome)

    def _exposure(self) -> Circumstances:
        named: dict[str, tuple[Sequence[object], _Array]] = {
            "isp": ([isp.name for isp in world.ISPS], self.isp),
            "country": ([country.code for country in world.COUNTRIES], self.people.country[self.device]),
            "hosting": ([hosting.name for hosting in world.HOSTINGS], self.hosting),
            "domain": (self.catalogue.domains, self.domain),
            "app": (self.catalogue.apps, self.app),
            "app_version": (_VERSIONS, self.version),
            "kind": (CHOICES["kind"], self.kind),
            "load_direction": (CHOICES["load_direction"], self.load.direction),
            "ip_version": ((4, 6), self.ipv6),
        }
        hour = self.day * 24 + self.second // 3600
        return Circumstances(named, self.device, self.dns, self.resolver, hour, self.hour, self.load.fullness)

    def table(self) -> pa.Table:
        return pa.table({**self._circumstances(), **self._names(), **self._times()})

    def _circumstances(self) -> dict[str, Any]:
        people = self.people
        day = (self.scenario.first_day - date(1970, 1, 1)).days + self.day
        return {
            "time": pa.array(day * _DAY_S + self.second, pa.timestamp("s", "UTC")),
            "clock_checked": np.ones(self.size, bool),
            "device_id": (self.device + 1).astype(np.int32),
            "session_id": self.session + 1,
            "kind": _labels(CHOICES["kind"], self.kind),
            "outcome": _labels(CHOICES["outcome"], self.outcome),
            "network": _labels(NETWORKS, self.cellular),
            "radio": _labels(RADIOS, people.radio[self.on], self.cellular),
            "isp": _labels([isp.name for isp in world.ISPS], self.isp),
            "country": _labels([country.code for country in world.COUNTRIES], people.country[self.device]),
            "resolver": _labels(RESOLVERS, self.resolver, self.dns),
            "resolver_scope": _labels(
                CHOICES["resolver_scope"],
                np.where((self.resolver == ISP) & ~self.cellular, PUBLIC, self.resolver),
                self.dns,
            ),
            "dns_type": pa.array(np.where(self._chance(0.35), 28, 1), mask=~self.dns | self.encrypted),
            "load": _labels(CHOICES["load"], self.load.level, ~self.transfer),
            "load_direction": _labels(CHOICES["load_direction"], self.load.direction, self.load.level != IDLE),
            "goodput_kbps": pa.array(self.load.goodput_kbps, mask=~self.transfer),
        }

    def _names(self) -> dict[str, Any]:
        """As on a phone, only the timing is known of a browser's traffic and the system resolver's."""
        catalogue = self.catalogue
        owner = np.where(self.dns, 2 * (self._chance(0.6) | self.encrypted), self._chance(0.06))
        named = owner == 0
        served = named & ~self.dns
        servers = world.server_addresses()
        server = (self.domain * 7 + self.random.integers(0, 3, self.size)) % world.SERVERS_PER_HOSTING
        site = np.where(self.harm.sent_far, world.FAR_SITE, self.hosting)
        address = np.where(
            self.dns,
            len(servers) + self.device % len(world.PUBLIC_RESOLVERS),
            site * world.SERVERS_PER_HOSTING + server + self.ipv6 * (len(servers) // 2),
        )
        has_domain = named & (self.outcome != _NXDOMAIN)
        source = np.where(
            self.dns, 0, np.where(catalogue.is_plain[self.domain] | self.stun | (self.outcome != _OK), 2, 1)
        )
        return {
            "owner_kind": _labels(CHOICES["owner_kind"], owner),
            "app": _labels(catalogue.apps, self.app, named),
            "app_version": _labels(_VERSIONS, self.version, named),
            "domain": _labels(catalogue.domains, self.domain, has_domain),
            "domain_source": _labels(CHOICES["domain_source"], source, has_domain),
            "hosting": _labels([hosting.name for hosting in world.HOSTINGS], self.hosting, served),
            "hosting_asn": pa.array(np.array(world.HOSTING_ASNS)[self.hosting], mask=~served),
            "ip": _labels([*servers, *world.PUBLIC_RESOLVERS], address, served | self.dns & (self.resolver == PUBLIC)),
            "port": np.select(
                [self.encrypted, self.dns, self.stun, catalogue.is_plain[self.domain]], [853, 53, 3478, 80], 443
            ),
            "ip_version": np.where(self.ipv6, 6, 4),
        }

    def _times(self) -> dict[str, Any]:
        random, size = self.random, self.size
        first_hop = self.people.first_hop_ms[self.on] * _CONGESTION[self.hour]
        abroad = np.array([country.distance_ms for country in world.COUNTRIES])[self.people.country[self.device]]
        to_server = first_hop + abroad + self.catalogue.distance_ms[self.domain] - 2 * self.ipv6
        cached = self._chance(0.75)
        to_resolver = np.select(
            [(self.resolver == LOCAL) & cached, self.resolver == PUBLIC],
            [np.maximum(first_hop - 16, 2), first_hop + 70 + abroad],
            first_hop + 2,
        ) + np.where(cached, 0, random.exponential(45, size))
        # A router answers from its cache before a query has met the queue.
        own_queue = self.load.queue_ms * ~(self.dns & (self.resolver == LOCAL) & cached)

        def round_trip(typical: _Array) -> _Array:
            queued = np.where(self._chance(0.08), random.lognormal(4.6, 1.1, size), 0)
            return np.asarray(typical * random.lognormal(0, 0.13, size) + queued + own_queue + self.harm.path_ms)

        proxied = (self.tcp | self.transfer) & np.array([isp.answers_syn for isp in world.ISPS])[self.isp]
        rtt = round_trip(np.select([self.dns, proxied], [to_resolver, first_hop + 2], to_server))
        woke, resent, slept = self.cellular & self._chance(0.03), self._chance(0.012), self._chance(0.002)
        moved = self._chance(0.002)
        woke &= self.load.level == IDLE
        slept, moved, resent = (
            each & ~self.transfer for each in (slept, moved, resent | self.harm.resent | self.load.dropped)
        )
        # Within TLS, a query that is sent again is only seen to be slow.
        rtt += (resent & self.encrypted) * 300
        resent &= ~self.encrypted
        rtt += woke * random.uniform(40, 260, size) + (slept | moved) * random.uniform(500, 9000, size)
        answered = ~np.isin(self.outcome, (_TIMEOUT, _UNREACHABLE, _ABORTED))
        ambiguous = resent & answered & ~self.tcp
        timed = answered & ~ambiguous & (~self.transfer | self.load.has_round_trip)
        unanswered_wait = np.where(self.outcome == _TIMEOUT, random.uniform(2000, 15000, size), rtt / 2)

        secure = (self.tcp | self.quic) & (self.outcome == _OK) & ~self.catalogue.is_plain[self.domain]
        modern = self.quic | (random.random(size) < self.catalogue.tls_1_3_share[self.domain])
        resumed = self._chance(0.4)
        first_byte = np.where(self.quic, rtt, round_trip(to_server) + np.where(resumed, 0.6, 2.5))
        first_byte += self.harm.tls_ms
        handshake = first_byte + np.where(resumed, 0.8, 4) + np.where(modern | resumed, 0, round_trip(to_server))
        return {
            "rtt_ms": _milliseconds(rtt, timed),
            "wait_ms": _milliseconds(np.where(answered, rtt + 0.2 + 1000 * resent, unanswered_wait), ~self.transfer),
            "timing": _labels(
                ("kernel_receive", "kernel_tcp", "event_loop"), (self.tcp | self.transfer) + 2 * self.encrypted, timed
            ),
            "flags": (
                resent * record.FLAG_RETRANSMITTED
                + ambiguous * record.FLAG_AMBIGUOUS
                + moved * record.FLAG_NETWORK_CHANGED
                + slept * record.FLAG_SLEPT
                + woke * record.FLAG_RADIO_WAKE_UP
                + self.encrypted * (record.FLAG_INFERRED | record.FLAG_DNS_OVER_TLS)
            ),
            "tls_version": _labels(("1.2", "1.3"), modern, secure),
            "tls_resumed": pa.array(resumed, mask=~secure),
            # TLS 1.3 encrypts the server's choice.
            "alpn": _labels(("h2", "h3"), self.quic, secure & (self.quic | ~modern)),
            "tls_first_byte_ms": _milliseconds(first_byte, secure & self.tcp),
            "tls_handshake_ms": _milliseconds(handshake, secure),
            "quic_version": pa.array(np.ones(size, np.int64), mask=~self.quic),
        }

    def _chance(self, probability: float) -> _Array:
        return self.random.random(self.size) < probability

    def _pick(self, weights: _Array) -> _Array:
        return self.random.choice(len(weights), self.size, p=weights / weights.sum())


def _labels(names: Sequence[str], places: _Array, known: _Array | None = None) -> Any:
    indices = pa.array(places.astype(np.int32), mask=None if known is None else ~known)
    return pa.DictionaryArray.from_arrays(indices, pa.array(names))


def _milliseconds(times: _Array, known: _Array | None = None) -> Any:
    return pa.array(times.round(3), mask=None if known is None else ~known)
