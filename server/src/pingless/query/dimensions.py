"""What measurements can be grouped and selected by."""

from pingless.query.counts import INFERRED
from pingless.record.columns import KINDS

# Unlike AT TIME ZONE, this needs no calendar look-up for each row.
UTC_TIME = "make_timestamp(epoch_us(time))"
# An address is text here, in its shortest form. Whatever "::" stands for is zeros, and at least two groups of them.
_PREFIX = r"""CASE WHEN contains(ip, ':')
    THEN regexp_replace(regexp_extract(ip, '^[0-9a-f]+(:[0-9a-f]+){0,2}'), '(:0)+$', '') || '::/48'
    ELSE regexp_replace(ip, '[0-9]+$', '0/24')
END"""

# Each dimension's SQL, over the table `measurements` with its row's session and device.
DIMENSIONS = {
    "app": "app",
    "domain": "domain",
    "hosting": "hosting",
    "isp": "isp",
    "country": "country",
    "network": "network",
    "radio": "radio",
    "day": f"{UTC_TIME}::date",
    "ip_version": "ip_version",
    "tls_version": "tls_version",
    "tls_resumed": "tls_resumed",
    "alpn": "alpn",
    "quic_version": "quic_version",
    "party": "party",
    "category": "category",
    "kind": "kind",
    "outcome": "outcome",
    "source": "source",
    "grade": "grade",
    "resolver": "resolver",
    "app_version": "app_version",
    "hosting_asn": "hosting_asn",
    "ip": "ip",
    "port": "port",
    "week": f"date_trunc('week', {UTC_TIME})::date",
    "month": f"date_trunc('month', {UTC_TIME})::date",
    "hour": f"extract(hour FROM {UTC_TIME})::integer",
    "local_hour": f"extract(hour FROM {UTC_TIME} + utc_offset_min * INTERVAL '1 minute')::integer",
    "local_weekday": f"extract(isodow FROM {UTC_TIME} + utc_offset_min * INTERVAL '1 minute')::integer",
    "asn": "asn",
    "isp_grade": "isp_grade",
    "roaming": "roaming",
    "metered": "metered",
    "signal_dbm": "signal_dbm",
    "hotspot": "(network = 'wifi' AND metered)",
    "weak_wifi": "(network = 'wifi' AND signal_dbm < -70)",
    "prefix": _PREFIX,
    "load": '"load"',
    "load_direction": "load_direction",
    "goodput_kbps": "goodput_kbps",
    "inferred": f"({INFERRED})",
    "device": "device",
}

# The dimensions that no row holds, with the columns from which the database works each out.
DERIVED = {"party": ("app", "domain"), "category": ("domain",)}

PERIODS = ("month", "week", "day")

# The SQL of each time that a kind of attempt has.
METRICS = {
    "rtt": dict.fromkeys(KINDS, "rtt_ms"),
    "handshake": dict.fromkeys(("tcp", "quic"), "tls_handshake_ms"),
    # QUIC's first packet holds the ClientHello, so its round trip is this time.
    "first-byte": {"tcp": "tls_first_byte_ms", "quic": "coalesce(tls_first_byte_ms, rtt_ms)"},
    # From the first packet until the client has its keys, less the app's own pause between the two handshakes.
    "setup": {"tcp": "rtt_ms + tls_handshake_ms", "quic": "tls_handshake_ms"},
    "wait": dict.fromkeys(("tcp", "dns", "quic", "stun"), "wait_ms"),
    # Large where a proxy answers the SYN and the server answers the ClientHello.
    "after-connect": {"tcp": "tls_first_byte_ms - rtt_ms"},
}


def check_metric(metric: str, kind: str | None) -> None:
    if metric not in METRICS:
        raise ValueError(f"the metric is one of {', '.join(METRICS)}, not {metric!r}")
    if kind and kind not in METRICS[metric]:
        raise ValueError(f"the metric {metric} needs the kind {' or '.join(METRICS[metric])}")


def parse_dimensions(text: str) -> tuple[str, ...]:
    """The dimensions in a list such as `app,day`."""
    names = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    for name in names:
        if name not in DIMENSIONS:
            raise ValueError(f"{name!r} is not one of {', '.join(DIMENSIONS)}")
    return names
