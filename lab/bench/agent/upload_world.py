"""A made-up phone's apps, and the names and addresses they visit. Popularity follows Zipf's law throughout."""

import ipaddress
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from labnet.topology import Host

_Item = TypeVar("_Item")

_APPS, _NAMES_PER_APP, _SHARED_NAMES = 40, 10, 120
_LABELS = ("api", "www", "cdn", "static", "img", "login", "events", "config", "media", "push", "graph", "logs")


@dataclass(frozen=True)
class Site:
    name: str
    addresses: list[str]
    protocol: str
    """`tls13`, `tls12`, `quic` or `http`."""


@dataclass(frozen=True)
class World:
    resolver: str
    sites: dict[str, Site]
    visits: dict[str, list[str]]
    """For each app, the names that it connects to, in order."""


def make_world(scattered: Host, visit_count: int) -> World:
    chance = random.Random(1)

    def word() -> str:
        syllables = range(chance.randint(3, 5))
        return "".join(chance.choice("bcdfghklmnprstvwz") + chance.choice("aeiou") for _ in syllables)

    def address(ip_version: int) -> str:
        network = ipaddress.ip_network(scattered.address(ip_version))
        # A server's IPv6 address has a random network part, and little but zeros after it.
        offset = chance.getrandbits(16) if ip_version == 4 else chance.getrandbits(24) << 64 | chance.getrandbits(16)
        return str(network[offset])

    def site(owner: str) -> Site:
        label = chance.choice(_LABELS) if chance.random() < 0.7 else f"{chance.getrandbits(32):x}.{word()}"
        ip_version = chance.choices((4, 6), (65, 35))[0]
        addresses = [address(ip_version) for _ in range(chance.choice((1, 1, 2, 4)))]
        protocol = chance.choices(("tls13", "quic", "tls12", "http"), (55, 25, 15, 5))[0]
        return Site(f"{label}.{owner}", addresses, protocol)

    def popular(items: Sequence[_Item], count: int) -> list[_Item]:
        return chance.choices(items, [1 / rank for rank in range(1, len(items) + 1)], k=count)

    shared = [site(f"{word()}.{chance.choice(('com', 'net', 'io'))}") for _ in range(_SHARED_NAMES)]
    favourites = {}
    for maker in (word() for _ in range(_APPS)):
        sites = [site(f"{maker}.com") for _ in range(_NAMES_PER_APP)] + popular(shared, _NAMES_PER_APP)
        favourites[f"com.{maker}.{chance.choice(('android', 'app', word()))}"] = chance.sample(sites, len(sites))
    visits: dict[str, list[str]] = {}
    for app in popular(list(favourites), visit_count):
        visits.setdefault(app, []).append(popular(favourites[app], 1)[0].name)
    return World(address(4), {each.name: each for sites in favourites.values() for each in sites}, visits)
