"""Spells the values of dimensions for a reader."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pingless.query.dimensions import DIMENSIONS

_LONGEST_LABEL = 44
_BOOLEANS = {"tls_resumed": ("full", "resumed")}
_LINKS = {"cellular": "cellular, with no known radio", "other": "other links"}
_SPELLINGS = {
    "network": {"wifi": "Wi-Fi", "cellular": "Cellular", "ethernet": "Ethernet", "other": "Other"},
    "resolver": {"local": "local resolver", "isp": "ISP's resolver", "public": "public resolver"},
    "load_direction": {"download": "Downloads", "upload": "Uploads", "both": "Both at once"},
    "party": {"first": "First party", "third": "Third party"},
}


def keys_of(frame: pd.DataFrame) -> list[str]:
    """The columns that name a row: its dimensions, or else the first."""
    named = (*DIMENSIONS, "comparison", "cause", "symptom")
    return [name for name in frame.columns if name in named] or list(frame.columns[:1])


def labels(frame: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    # Beside the first, a key that is unknown in every row tells none of them apart.
    keys = [name for place, name in enumerate(keys) if not place or frame[name].notna().any()]

    def is_shown(name: str, value: Any) -> bool:
        # A name that a finding lacks does not apply to it.
        if "cause" in keys:
            return not pd.isna(value) and (name, value) != ("symptom", "delay")
        # Only a cellular network has a radio.
        return name != "radio" or "network" not in keys or not pd.isna(value)

    rows = (zip(keys, row, strict=True) for row in frame[list(keys)].itertuples(index=False))
    return [", ".join(_shortened(label(*pair)) for pair in row if is_shown(*pair)) for row in rows]


def label(name: str, value: Any) -> str:
    if pd.isna(value):
        return "(unknown)"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if pd.api.types.is_bool(value):
        return _BOOLEANS.get(name, (f"not {name}", name))[bool(value)]
    if name in ("radio", "kind"):
        return str(value).upper()
    if name in _SPELLINGS:
        return _SPELLINGS[name].get(value, str(value))
    # In a column with gaps, it is a float.
    if name == "ip_version":
        return f"IPv{int(value)}"
    prefix = "TLS " if name == "tls_version" else ""
    return prefix + "".join(c if c.isprintable() else "\ufffd" for c in str(value))


def link_label(network: Any, radio: Any) -> str:
    """A sort of link, as it would be named within a sentence."""
    if pd.notna(radio):
        return label("radio", radio)
    return _LINKS.get(network) or label("network", network) if pd.notna(network) else "links of no known sort"


def letters(text: str) -> float:
    """A text's width in small letters."""
    return len(text) + sum(map(str.isupper, text)) / 2


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
