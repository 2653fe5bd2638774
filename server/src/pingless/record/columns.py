"""The type of each dimension and column, which is the same whichever engine holds it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


KINDS = ("tcp", "dns", "quic", "ping")

# The values of the closed dimensions, in their natural order.
CHOICES = {
    "kind": KINDS,
    "outcome": ("ok", "refused", "timeout", "unreachable", "aborted", "nxdomain", "servfail"),
    "network": ("wifi", "cellular", "ethernet", "other"),
    "radio": ("2g", "3g", "4g", "5g"),
    "tls_version": ("1.0", "1.1", "1.2", "1.3"),
    "party": ("first", "third"),
    "resolver": ("local", "isp", "public"),
    "source": ("agent", "import", "atlas", "synthetic"),
}

# Arrow's name for each type. All others are text.
_TYPES = {
    **dict.fromkeys(("day", "week", "month"), "date32"),
    **dict.fromkeys(("tls_resumed", "roaming", "metered", "hotspot", "weak_wifi", "clock_checked"), "bool"),
    **dict.fromkeys(("ip_version", "port", "hour", "local_hour", "signal_dbm", "utc_offset_min"), "int32"),
    **dict.fromkeys(("device_id", "id", "flags", "dns_type", "duration_s"), "int32"),
    **dict.fromkeys(("quic_version", "hosting_asn", "asn", "session_id"), "int64"),
    **dict.fromkeys(("rtt_ms", "wait_ms", "tls_first_byte_ms", "tls_handshake_ms"), "double"),
    **dict.fromkeys(("time", "start"), "timestamp"),
}

MEASUREMENT_COLUMNS = (
    *("time", "device_id", "session_id", "kind", "outcome", "flags", "rtt_ms", "wait_ms", "timing", "clock_checked"),
    *("app", "app_version", "owner_kind", "domain", "domain_source", "ip", "ip_version", "port"),
    *("hosting", "hosting_asn", "isp", "country", "network", "radio", "dns_type", "resolver", "resolver_scope"),
    *("tls_version", "tls_resumed", "tls_first_byte_ms", "tls_handshake_ms", "alpn", "quic_version"),
)
# What only a session has. An attempt holds its network, radio, ISP and country itself.
SESSION_COLUMNS = ("carrier_code", "signal_dbm", "roaming", "metered", "utc_offset_min", "private_dns", "asn")
# What the library reads of each table.
TABLES = {
    "measurements": MEASUREMENT_COLUMNS,
    "devices": ("id", "source", "name"),
    "sessions": ("device_id", "session_id", "network", "radio", "isp", "country", *SESSION_COLUMNS),
    "coverage": ("device_id", "session_id", "start", "duration_s"),
}


def type_of(name: str) -> str:
    return _TYPES.get(name, "string")


# Each column's name, and Arrow's name for its type.
Columns = Mapping[str, str]


def arrow_schema(columns: Columns) -> "pa.Schema":
    import pyarrow as pa

    return pa.schema(
        (name, pa.timestamp("us", "UTC") if alias == "timestamp" else pa.type_for_alias(alias))
        for name, alias in columns.items()
    )
