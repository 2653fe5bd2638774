"""What the server takes from a caller's address: its network, and a coarse mark of its block."""

from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from pingless.geoip import Lookup
from pingless.geoip.lookup import Network
from pingless.ingest.keys import StudyKeys
from pingless.record.addresses import unwrapped
from pingless.record.rows import Block

MARK_BYTES = 2


class Origin(NamedTuple):
    network: Network
    mark: int

    @property
    def block(self) -> Block:
        return Block(self.network.asn or 0, self.mark)


def origin_of(address: IPv4Address | IPv6Address | None, lookup: Lookup, keys: StudyKeys) -> Origin:
    """Callers whose address a proxy hides are all in one block, or hiding would be a way to count more than once."""
    mark = keys.digest(b"block", _block(address) if address else b"", MARK_BYTES)
    return Origin(lookup.network(address.packed) if address else Network(), int.from_bytes(mark))


def _block(address: IPv4Address | IPv6Address) -> bytes:
    """The /24 or /48. A tunnel gives each IPv4 address a /48 of its own, so there the IPv4 address counts."""
    if isinstance(address, IPv6Address):
        address = address.sixtofour or (address.teredo[1] if address.teredo else address)
    packed = unwrapped(address.packed)
    return packed[:3] if len(packed) == 4 else packed[:6]
