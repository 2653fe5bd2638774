"""What an address's own bytes tell. schema/cases/privacy.toml holds the agent to the same ranges."""

from ipaddress import ip_address

# ::ffff:0:0/96 (IPv4-mapped), and NAT64's 64:ff9b::/96 (RFC 6052) and 64:ff9b:1::/48 (RFC 8215).
_AROUND_IPV4 = tuple(map(bytes.fromhex, ("00000000000000000000ffff", "0064ff9b0000000000000000", "0064ff9b0001")))
_DOCUMENTATION_4 = (bytes([192, 0, 2]), bytes([198, 51, 100]), bytes([203, 0, 113]))
_DOCUMENTATION_6 = ip_address("2001:db8::").packed[:4]


def unwrapped(packed: bytes) -> bytes:
    """The IPv4 address that an IPv6 address only stands for, or else the address itself."""
    return packed[12:] if packed.startswith(_AROUND_IPV4) else packed


def is_lan(packed: bytes) -> bool:
    """RFC 1918, loopback, link-local, site-local, unique-local, multicast, broadcast or unspecified."""
    first, second = packed[:2]
    if len(packed) == 16:
        return first in (0xFC, 0xFD, 0xFF) or (first == 0xFE and second >= 0x80) or int.from_bytes(packed) <= 1
    return (
        first in (10, 127)
        or (first == 172 and 16 <= second < 32)
        or (first == 192 and second == 168)
        or (first == 169 and second == 254)
        or 224 <= first < 240
        or packed in (b"\0\0\0\0", b"\xff\xff\xff\xff")
    )


def is_shared(packed: bytes) -> bool:
    """100.64.0.0/10, which carriers and overlay networks use inside."""
    return len(packed) == 4 and packed[0] == 100 and 64 <= packed[1] < 128


def is_documentation(packed: bytes) -> bool:
    return packed.startswith(_DOCUMENTATION_4 if len(packed) == 4 else _DOCUMENTATION_6)


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return f".{host}".lower().rstrip(".").endswith(".localhost")
