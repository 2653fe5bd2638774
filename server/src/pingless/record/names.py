"""Names as an operator writes them, turned into names as measurements hold them. A bad one raises `ValueError`."""

import re
import reprlib
from collections.abc import Container

import idna

TEXT_CHARACTERS = 255
DOMAIN_CHARACTERS = 253
# The last label has a letter, which an IPv4 address does not.
_DOMAIN = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{0,62}")

_brief = reprlib.Repr()
_brief.maxstring = 80
quote = _brief.repr


def is_storable(text: str) -> bool:
    """Whether a text that a device sent may be stored. PostgreSQL cannot hold a NUL."""
    return len(text) <= TEXT_CHARACTERS and "\0" not in text


def parse_domain(text: str) -> str:
    """Every domain here covers its subdomains, so a leading `*.` or `.` adds nothing."""
    name = text.strip().lower().removeprefix("*.").removeprefix(".").removesuffix(".")
    if not name.isascii() and len(name) <= DOMAIN_CHARACTERS:
        try:
            name = idna.encode(name, uts46=True).decode()
        except UnicodeError:
            name = ""
    if len(name) > DOMAIN_CHARACTERS or not _DOMAIN.fullmatch(name):
        raise ValueError(f"{quote(text)} is not a domain such as example.com")
    return name


def parse_name(text: str) -> str:
    """The name of an app, a category or a list."""
    name = text.strip()
    if not name or len(name) > TEXT_CHARACTERS or not name.isprintable():
        raise ValueError(f"{quote(text)} is not a name of 1 to {TEXT_CHARACTERS} printable characters")
    return name


def parse_app(text: str) -> str:
    name = parse_name(text)
    if "*" in name[:-1]:
        raise ValueError(f"{quote(text)} has a * before its end")
    return name


def parse_party(text: str) -> str:
    party = text.strip().lower()
    if party not in ("first", "third"):
        raise ValueError(f"{quote(text)} is not first or third")
    return party


def covering_domain(name: str, domains: Container[str]) -> str:
    """The longest of `domains` that equals the name or is a parent of it, or an empty string."""
    while name and name not in domains:
        name = name.partition(".")[2]
    return name
