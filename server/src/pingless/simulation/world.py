"""The countries, ISPs and hosting networks of every synthetic study.

Names are invented. AS numbers (RFC 5398) and addresses (RFC 5737, RFC 3849) are those kept for documentation.
"""

from typing import NamedTuple


class Country(NamedTuple):
    code: str
    share: float
    utc_offset_min: int
    # The delay added on the way to every server.
    distance_ms: float


class Isp(NamedTuple):
    name: str
    country: str
    cellular: bool
    # Its market share among its country's cellular ISPs, or among its fixed ones.
    share: float
    # Its first hop's delay, as a multiple of what is usual for the radio.
    first_hop_factor: float = 1.0
    # The shares of its devices that have each trait.
    on_3g: float = 0.08
    weak_wifi: float = 0.08
    public_resolver: float = 0.12
    router_resolver: float = 0.25
    distant_apps: float = 0.0
    answers_syn: bool = False


class Hosting(NamedTuple):
    name: str
    share: float
    distance_ms: float


COUNTRIES = (
    Country("US", 0.40, -300, 0),
    Country("IN", 0.20, 330, 25),
    Country("GB", 0.20, 0, 0),
    Country("BR", 0.08, -180, 30),
    Country("NZ", 0.07, 720, 130),
    Country("IT", 0.015, 60, 8),
    Country("SG", 0.01, 480, 5),
    Country("DE", 0.008, 60, 2),
    Country("JP", 0.006, 540, 10),
    Country("KE", 0.005, 180, 90),
    Country("MX", 0.003, -360, 25),
    Country("ID", 0.003, 420, 35),
)

ISPS = (
    Isp("Avelorn Mobile", "US", True, 0.30, first_hop_factor=0.95),
    Isp("Brindlecom Wireless", "US", True, 0.28),
    Isp("Corvessa Mobile", "US", True, 0.22, first_hop_factor=1.05, distant_apps=1.0),
    Isp("Dunmarrow Wireless", "US", True, 0.20, on_3g=0.85),
    Isp("Elvantis Broadband", "US", False, 0.30),
    Isp("Fenwhistle Fibre", "US", False, 0.25, first_hop_factor=0.9),
    Isp("Galdermoor Cable", "US", False, 0.22, first_hop_factor=1.1, weak_wifi=0.65),
    Isp("Hollowmere Net", "US", False, 0.23, public_resolver=0.25, router_resolver=0.75),
    Isp("Jorvani Mobile", "IN", True, 0.44),
    Isp("Kestrava Mobile", "IN", True, 0.30, first_hop_factor=1.04),
    Isp("Lumbrisa Wireless", "IN", True, 0.26, first_hop_factor=0.96),
    Isp("Mirathel Broadband", "IN", False, 0.55),
    Isp("Nandervo Fibre", "IN", False, 0.45, public_resolver=0.7),
    Isp("Orrowick Mobile", "GB", True, 0.36),
    Isp("Pellandry Mobile", "GB", True, 0.34, first_hop_factor=0.96),
    Isp("Quarrendel Wireless", "GB", True, 0.30, first_hop_factor=1.04),
    Isp("Rushenby Broadband", "GB", False, 0.55),
    Isp("Sallowen Fibre", "GB", False, 0.45, first_hop_factor=0.9),
    Isp("Tessomar Mobile", "BR", True, 0.55, answers_syn=True),
    Isp("Ulvareda Mobile", "BR", True, 0.45),
    Isp("Verdolume Fibre", "BR", False, 1.0),
    Isp("Wairendo Mobile", "NZ", True, 0.55),
    Isp("Yarrowick Wireless", "NZ", True, 0.45),
    Isp("Zelmaru Fibre", "NZ", False, 1.0),
    *(
        Isp(f"{name} {'Mobile' if cellular else 'Broadband'}", country, cellular, 1.0)
        for name, country in (
            ("Ambrevio", "IT"),
            ("Belisunga", "SG"),
            ("Drachwald", "DE"),
            ("Emikaze", "JP"),
            ("Furahindi", "KE"),
            ("Girasolte", "MX"),
            ("Harumbaya", "ID"),
        )
        for cellular in (True, False)
    ),
)

HOSTINGS = (
    Hosting("Nimbrel Cloud", 0.26, 16),
    Hosting("Ostrelyne CDN", 0.20, 10),
    Hosting("Pyrellon Cloud", 0.16, 16),
    Hosting("Skerrivane Edge", 0.12, 12),
    Hosting("Thornaquill Compute", 0.10, 16),
    Hosting("Farrowgate Hosting", 0.06, 16),
    Hosting("Umberlath Servers", 0.05, 20),
    Hosting("Wexmoray Data", 0.05, 28),
)

# The hosting networks of the apps that some ISPs' users favour.
DISTANT_HOSTINGS = ("Farrowgate Hosting", "Wexmoray Data")

# The AS numbers for documentation run out, so the smallest ISPs have none, as when only a carrier code names one.
_ASNS = (*range(64496, 64512), *range(65536, 65552))
HOSTING_ASNS = _ASNS[: len(HOSTINGS)]
ISP_ASNS = (*_ASNS[len(HOSTINGS) :], *[None] * len(ISPS))[: len(ISPS)]

SERVERS_PER_HOSTING = 64
# Each hosting network has one site, of its own number. This one serves only an ISP that is sent far away.
FAR_SITE = len(HOSTINGS)
PUBLIC_RESOLVERS = ("203.0.113.53", "203.0.113.153")


def server_addresses() -> list[str]:
    """Each hosting network's IPv4 addresses in turn and then the far site's, then the IPv6 ones in the same order."""
    # The far site's addresses lie between those of the public resolvers.
    places = [(site, server) for site in (*range(FAR_SITE), FAR_SITE + 1) for server in range(SERVERS_PER_HOSTING)]
    blocks = ("192.0.2", "198.51.100", "203.0.113")
    return [
        *(f"{blocks[site // 4]}.{site % 4 * SERVERS_PER_HOSTING + server}" for site, server in places),
        *(f"2001:db8:{site + 1:x}::{server + 1:x}" for site, server in places),
    ]
