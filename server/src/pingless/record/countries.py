"""Countries' names, for readers who would not know their codes."""

from babel import Locale


def country_name(code: str) -> str:
    """The name in English, or else the code."""
    return str(Locale("en").territories.get(code, code))
