"""The flat table's columns, and how a cell of each is read. A reader raises `ValueError` with what is wrong."""

import re
import socket
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from pingless.exchange.cells import is_missing
from pingless.record.columns import CHOICES
from pingless.v1.record_pb2 import Flag

REQUIRED = ("time", "device", "kind", "rtt_ms")
DURATIONS = ("rtt_ms", "wait_ms", "tls_first_byte_ms", "tls_handshake_ms")
UNKNOWN_RESOLVER = "unknown"
# The app and the agent write each flag as a word.
FLAGS = {name.removeprefix("FLAG_").lower(): bit for name, bit in Flag.items() if bit}

_NAME_CHARACTERS = 1000
_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)+\.?", re.ASCII)
# A dual-stack socket reports an IPv4 peer behind this prefix.
_MAPPED_IPV4 = bytes(10) + b"\xff\xff"


class Column(NamedTuple):
    type: pa.DataType
    read: Callable[[str], Any]
    # A name is taken as it is. In any other column, spellings such as N/A mean that the value is unknown.
    is_name: bool = False


def _name(text: str) -> str | None:
    if "\0" in text:
        raise ValueError("has a NUL character")
    if len(text) > _NAME_CHARACTERS:
        raise ValueError(f"is longer than {_NAME_CHARACTERS:,} characters")
    return text or None


def _domain(text: str) -> str | None:
    return _name(text.lower().removesuffix(".") if _HOST_NAME.fullmatch(text) else text)


def _source(text: str) -> str:
    """Another study's table may mean anything by a column of this name."""
    return text.strip().lower() if text.strip().lower() in CHOICES["source"] else "import"


def _address(text: str) -> bytes | None:
    if is_missing(text):
        return None
    bare = text.strip().strip("[]")
    try:
        if ":" in bare:
            return socket.inet_pton(socket.AF_INET6, bare.partition("%")[0]).removeprefix(_MAPPED_IPV4)
        return socket.inet_pton(socket.AF_INET, bare)
    except (OSError, ValueError):
        raise ValueError("is not an IP address") from None


def _country(text: str) -> str | None:
    code = unicodedata.normalize("NFKC", text).strip().upper()
    # NA is Namibia.
    if re.fullmatch("[A-Z]{2}", code):
        return code
    if is_missing(text):
        return None
    raise ValueError("is not a two-letter country code")


def _choice(value_of: dict[str, Any], expected: str, arrow_type: pa.DataType) -> Column:
    def read(text: str) -> Any:
        key = re.sub(r"[\s_-]|\.$", "", unicodedata.normalize("NFKC", text).lower())
        if key in value_of:
            return value_of[key]
        if is_missing(text):
            return None
        raise ValueError(f"is not {expected}")

    return Column(arrow_type, read)


def _label(*labels: str, **other_spellings: str | None) -> Column:
    value_of = {"unknown": None} | {label.replace("_", ""): label for label in labels} | other_spellings
    return _choice(value_of, f"one of {', '.join(labels)}", pa.string())


def _whole(lowest: int, highest: int) -> Column:
    def read(text: str) -> int | None:
        if is_missing(text):
            return None
        digits = re.fullmatch(r"\s*([+-]?\d{1,12})([.,]0{1,2})?\s*", text)
        if not digits or not lowest <= int(digits[1]) <= highest:
            raise ValueError(f"is not a whole number from {lowest} to {highest}")
        return int(digits[1])

    return Column(pa.int64(), read)


def _flags(text: str) -> int | None:
    words = set(re.findall(r"[^\s,;|]+", text.lower()))
    if words and words <= FLAGS.keys():
        return sum(FLAGS[word] for word in words)
    try:
        number: int | None = _FLAG_SUM.read(text)
    except ValueError:
        raise ValueError("is neither flags such as retransmitted nor the sum of their numbers") from None
    return number


_FLAG_SUM = _whole(0, 2**31 - 1)
_NAME = Column(pa.string(), _name, is_name=True)
_UNSIGNED_32 = _whole(0, 2**32 - 1)
_TRUTH = _choice(
    dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(("false", "f", "no", "0"), False),
    "true or false",
    pa.bool_(),
)
# A spreadsheet saves 1.0 as 1, and may save 1.3 as 1,3.
_TLS_VERSIONS = {f"1{mark}{minor}": f"1.{minor}" for mark in ".," for minor in range(4)} | {"1": "1.0"}

# In the order of an export. Times and durations have readers of their own, which look at the whole file.
COLUMNS: dict[str, Column | None] = {
    "time": None,
    "device": _NAME,
    "kind": _label("tcp", "dns", "quic", "ping"),
    "app": _NAME,
    "domain": Column(pa.string(), _domain, is_name=True),
    "ip": Column(pa.binary(), _address),
    "port": _whole(0, 65535),
    "hosting": _NAME,
    "network": _label("wifi", "cellular", "ethernet", "other", wlan="wifi", mobile="cellular"),
    "radio": _label("2g", "3g", "4g", "5g", gprs="2g", edge="2g", umts="3g", hspa="3g", lte="4g", nr="5g"),
    "isp": _NAME,
    "country": Column(pa.string(), _country),
    "outcome": _label(*CHOICES["outcome"]),
    "rtt_ms": None,
    "resolver": _label("isp", "public", "local", UNKNOWN_RESOLVER),
    "source": Column(pa.string(), _source),
    "flags": Column(pa.int64(), _flags),
    "timing": _label("kernel_tcp", "kernel_receive", "event_loop"),
    "clock_checked": _TRUTH,
    "wait_ms": None,
    "app_version": _NAME,
    "owner_kind": _label("app", "browser", "system_resolver"),
    "domain_source": _label("question", "sni", "own_dns", "shared_dns", "unverified_sni"),
    "ip_version": _choice({"4": 4, "6": 6, "4.0": 4, "6.0": 6, "ipv4": 4, "ipv6": 6}, "4 or 6", pa.int64()),
    "hosting_asn": _UNSIGNED_32,
    "dns_type": _whole(0, 65535),
    "resolver_scope": _label("link", "private", "public"),
    "tls_version": _choice(_TLS_VERSIONS, "a version from 1.0 to 1.3", pa.string()),
    "tls_resumed": _TRUTH,
    "alpn": _NAME,
    "tls_first_byte_ms": None,
    "tls_handshake_ms": None,
    "quic_version": _UNSIGNED_32,
    "asn": _UNSIGNED_32,
    "carrier_code": _NAME,
    "signal_dbm": _whole(-200, 200),
    "roaming": _TRUTH,
    "metered": _TRUTH,
    "utc_offset_min": _whole(-1440, 1440),
    "private_dns": _label("off", "opportunistic", "strict"),
}
