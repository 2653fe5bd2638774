"""What measurements can be grouped and selected by."""

# Each dimension's SQL, over the table `measurements`.
DIMENSIONS = {
    "app": "app",
    "domain": "domain",
    "hosting": "hosting",
    "isp": "isp",
    "country": "country",
    "network": "network",
    "radio": "radio",
    "day": "(time AT TIME ZONE 'UTC')::date",
    "ip_version": "ip_version",
    "tls_version": "tls_version",
    "tls_resumed": "tls_resumed",
    "alpn": "alpn",
    "quic_version": "quic_version",
    "party": "party",
    "category": "category",
}

# The dimensions that no row holds: the columns that each follows from, and the database's function of them.
DERIVED = {
    "party": (("app", "domain"), "party_of"),
    "category": (("domain",), "category_of"),
}

KINDS = ("tcp", "dns", "quic", "ping")

# The SQL of each time that a kind of attempt has.
METRICS = {
    "rtt": dict.fromkeys(KINDS, "rtt_ms"),
    "handshake": dict.fromkeys(("tcp", "quic"), "tls_handshake_ms"),
    # QUIC's first packet holds the ClientHello, so its round trip is this time.
    "first-byte": {"tcp": "tls_first_byte_ms", "quic": "coalesce(tls_first_byte_ms, rtt_ms)"},
}


def parse_dimensions(text: str) -> tuple[str, ...]:
    """The dimensions in a list such as `app,day`."""
    names = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    for name in names:
        if name not in DIMENSIONS:
            raise ValueError(f"{name!r} is not one of {', '.join(DIMENSIONS)}")
    return names
