"""Finds a caller's address. It is used for look-ups and rates, and must reach no log, metric, error or table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import NamedTuple

IpAddress = IPv4Address | IPv6Address
IpNetwork = IPv4Network | IPv6Network

_HOPS = 16
_NAMING_THE_CALLER = ("x-real-ip", "cf-connecting-ip", "true-client-ip", "fastly-client-ip")
_OF_PROXIES = ("x-forwarded-for", "forwarded", "via", *_NAMING_THE_CALLER)
_WITH_PORT = re.compile(r"\[(.*)\](?::[0-9]+)?|([0-9.]+):[0-9]+")


class Caller(NamedTuple):
    # The key that a call's rates and memory count against. Behind a proxy that is not trusted, it is the proxy's.
    subscriber: bytes
    # The caller's own address. None if only a proxy's is known, which would give every device that proxy's ISP.
    address: IpAddress | None


@dataclass(frozen=True)
class Proxies:
    trusted: Sequence[IpNetwork] = ()
    # Whether devices are known to come through some proxy, even if it does not say so.
    is_in_front: bool = False

    def trusts(self, address: IpAddress | None) -> bool:
        return is_proxy(address, self.trusted)

    def caller(self, peer: IpAddress | None, headers: Mapping[str, str]) -> Caller:
        """Identifies a request's caller from its peer and its `headers`, whose names are in lower case."""
        if not self.trusts(peer):
            is_hidden = self.is_in_front or any(name in headers for name in _OF_PROXIES)
            return Caller(subscriber(peer), None if is_hidden else peer)
        address = forwarded_address(headers.get("x-forwarded-for", ""), self.trusted)
        # A CDN in front of the trusted proxy names the caller that it hides.
        named = (parse_address(headers[name]) for name in _NAMING_THE_CALLER if name in headers)
        is_hidden = self.trusts(address) or any(other != address and not self.trusts(other) for other in named)
        return Caller(subscriber(address), None if is_hidden else address)


def joined(headers: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    """Decodes headers, joining repeated ones with commas: a proxy may add to a list by repeating its header."""
    values: dict[str, str] = {}
    for raw_name, raw_value in headers:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        values[name] = f"{values[name]},{value}" if name in values else value
    return values


def is_proxy(address: IpAddress | None, proxies: Sequence[IpNetwork]) -> bool:
    return address is not None and any(address in network for network in proxies)


def forwarded_address(header: str, proxies: Sequence[IpNetwork]) -> IpAddress | None:
    """The rightmost address in X-Forwarded-For that is no trusted proxy's. The caller may have forged those before."""
    address = None
    for entry in reversed(header.split(",")[-_HOPS:]):
        address = parse_address(entry.strip())
        if not is_proxy(address, proxies):
            break
    return address


def subscriber(address: IpAddress | None) -> bytes:
    """The part of an address that one caller cannot vary: all of IPv4, or the /56 that an IPv6 customer often gets."""
    return address.packed[:7] if address else b""


def parse_address(text: str) -> IpAddress | None:
    if match := _WITH_PORT.fullmatch(text):
        text = match[1] or match[2] or ""
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
