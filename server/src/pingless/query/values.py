"""Reads the dimensions and values that a caller names, and orders them."""

import ipaddress
from collections.abc import Iterable, Sequence
from datetime import date, datetime

from pingless.errors import PinglessError
from pingless.query.dimensions import DIMENSIONS
from pingless.record.columns import CHOICES, type_of

Value = str | int | bool | date | None


def checked(by: str | Iterable[str]) -> tuple[str, ...]:
    """The dimensions that a caller named, each once."""
    names = tuple(dict.fromkeys([by] if isinstance(by, str) else by))
    for name in names:
        if name not in DIMENSIONS:
            raise PinglessError(f"{name!r} is not one of {', '.join(DIMENSIONS)}")
    return names


def parsed(name: str, value: object) -> Value:
    """A dimension's value in its stored form, from that form or from text."""
    if value is None:
        return None
    text = str(value.date() if isinstance(value, datetime) else value)
    if name in CHOICES or type_of(name) == "bool":
        choices = CHOICES.get(name, ("true", "false"))
        if text.lower() not in choices:
            raise PinglessError(f"{name} is one of {', '.join(choices)}, not {text!r}")
        return text.lower() if name in CHOICES else text.lower() == "true"
    try:
        if type_of(name) == "date32":
            return date.fromisoformat(text)
        if type_of(name) != "string":
            return int(text)
        if name == "ip":
            return str(ipaddress.ip_address(ipaddress.ip_address(text).packed))
        if b"\0" not in text.encode():
            return text.upper() if name == "country" else text
    except ValueError:
        pass
    raise PinglessError(f"{text!r} is not a value of {name}")


def sort_key(names: Sequence[str], values: Sequence[Value]) -> list[tuple[bool, Value]]:
    """Natural order, with the unknown last."""
    return [
        (value is None, f"{CHOICES[name].index(value)}" if value in CHOICES.get(name, ()) else value)
        for name, value in zip(names, values, strict=True)
    ]
