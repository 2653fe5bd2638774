"""The flat table's columns, and how a cell of each is read. A reader raises `ValueError` with what is wrong."""

import re
import socket
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from pingless.exchange.cells import is_missing
from pingless.record.columns import CHOICES, EXPORTED_COLUMNS
from pingless.record.fields import FIELDS, Field
from pingless.record.labels import FLAGS

REQUIRED = ("time", "device", "kind", "rtt_ms")
DURATIONS = tuple(name for name, field in FIELDS.items() if field.type == "duration")
UNKNOWN_RESOLVER = "unknown"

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
    """The app and the agent write each flag as a word, and an export has their sum."""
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
_TRUTH = _choice(
    dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(("false", "f", "no", "0"), False),
    "true or false",
    pa.bool_(),
)
# A spreadsheet saves 1.0 as 1, and may save 1.3 as 1,3.
_TLS_VERSIONS = {f"1{mark}{minor}": f"1.{minor}" for mark in ".," for minor in range(4)} | {"1": "1.0"}

# The columns that are not simply read by their type: other programs spell them in other ways, or have wider ranges.
_SPECIAL = {
    "domain": Column(pa.string(), _domain, is_name=True),
    "ip": Column(pa.binary(), _address),
    "network": _label(*CHOICES["network"], wlan="wifi", mobile="cellular"),
    "radio": _label(*CHOICES["radio"], gprs="2g", edge="2g", umts="3g", hspa="3g", lte="4g", nr="5g"),
    "country": Column(pa.string(), _country),
    "resolver": _label(*CHOICES["resolver"], UNKNOWN_RESOLVER),
    "source": Column(pa.string(), _source),
    "flags": Column(pa.int64(), _flags),
    "ip_version": _choice({"4": 4, "6": 6, "4.0": 4, "6.0": 6, "ipv4": 4, "ipv6": 6}, "4 or 6", pa.int64()),
    "tls_version": _choice(_TLS_VERSIONS, "a version from 1.0 to 1.3", pa.string()),
    "signal_dbm": _whole(-200, 200),
    "utc_offset_min": _whole(-1440, 1440),
}


def _by_type(field: Field) -> Column | None:
    if field.type in ("time", "duration"):
        return None
    if field.type == "enum":
        return _label(*field.labels)
    return {"text": _NAME, "boolean": _TRUTH}.get(field.type) or _whole(*field.range)


# Times and durations have None, since their readers look at the whole file.
COLUMNS = {name: _SPECIAL.get(name) or _by_type(FIELDS[name]) for name in EXPORTED_COLUMNS}
