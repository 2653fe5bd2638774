"""What the server takes from a caller's address: its network, and a coarse mark of its block."""

from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from pingless.geoip import Lookup
from pingless.geoip.lookup import Network
from pingless.ingest.keys import StudyKeys
from pingless.record.addresses import unwrapped
from pingless.record.rows import Block

MARK_BYTES = 2
_HIDDEN = -1


class Origin(NamedTuple):
    network: Network
    mark: int

    @property
    def block(self) -> Block:
        return Block(self.network.asn or 0, self.mark)


def origin_of(address: IPv4Address | IPv6Address | None, lookup: Lookup, keys: StudyKeys) -> Origin:
    """A hidden address is in no block. Anyone can pose as a proxy, which must not be a way to count once more."""
    if address is None:
        return Origin(Network(), _HIDDEN)
    return Origin(lookup.network(address.packed), int.from_bytes(keys.digest(b"block", _block(address), MARK_BYTES)))


def _block(address: IPv4Address | IPv6Address) -> bytes:
    """The /24 or /48. A tunnel gives each IPv4 address a /48 of its own, so there the IPv4 address counts."""
    if isinstance(address, IPv6Address):
        address = address.sixtofour or (address.teredo[1] if address.teredo else address)
    packed = unwrapped(address.packed)
    return packed[:3] if len(packed) == 4 else packed[:6]
