"""Names a cellular network from its mobile country and network codes."""

import html
import re
from functools import cache
from statistics import mode

from stdnum import numdb

from pingless.geoip.lookup import Network

# The list spells these with a region for each of their codes.
_INDIAN_BRANDS = {"airtel": "Airtel", "jio": "Jio"}


def carrier(code: str) -> Network:
    """Looks up an MCC and MNC of 5 or 6 digits. The name is the brand, which a carrier's several codes share.

    A code that is not listed has no name, or any device could invent a carrier.
    """
    return _networks().get(code) or _networks().get(code[:3], Network())


@cache
def _networks() -> dict[str, Network]:
    """Indexes the carriers by MCC and MNC, and by MCC alone. The library's look-up would take 262-019 for 262-01."""
    networks = {}
    for _, mcc, _, _, entries in numdb.get("imsi").prefixes:
        listed = {mnc: facts for _, mnc, _, facts, _ in entries if facts}
        nation = mode(map(_country, listed.values())) if listed else None
        networks[mcc] = Network(country=nation)
        for mnc, facts in listed.items():
            # A code that also serves a territory is listed under that alone, as "Territory (State)".
            country = nation if "(" in facts.get("country", "") else _country(facts)
            networks[mcc + mnc] = Network(None, _brand(facts, country) or None, country)
    return networks


def _country(facts: dict[str, str]) -> str | None:
    return "AU" if facts.get("country", "").startswith("Australia - ") else facts.get("cc", "").upper() or None


def _brand(facts: dict[str, str], country: str | None) -> str:
    # The list is made from Wikipedia's tables, and keeps some of their mark-up.
    words = html.unescape(re.sub(r"<[^>]*>", "", facts.get("brand") or facts.get("operator", ""))).split()
    if country == "IN" and words and words[0].lower() in _INDIAN_BRANDS:
        return _INDIAN_BRANDS[words[0].lower()]
    return " ".join(words)
