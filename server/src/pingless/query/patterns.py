"""Values of a filter that stand for several: a domain with its subdomains, and a range of hours."""

import re
from collections.abc import Iterable

from pingless.errors import PinglessError
from pingless.query.values import Value, parsed

_HOURS = re.compile(r"([01]?[0-9]|2[0-3])(?:(?:-|\.\.)([01]?[0-9]|2[0-3]))?")
_ANY_SUBDOMAIN = "*."


def read(name: str, value: object) -> list[Value]:
    """The values that a caller means by one. A range becomes its hours, so that nothing else need know of ranges."""
    if name in ("hour", "local_hour") and value is not None:
        return list(_hours(name, str(value)))
    stored = parsed(name, value)
    return [str(stored).lower().removesuffix(".") if parent(name, stored) else stored]


def parent(name: str, value: Value) -> str | None:
    """`example.com` for the domain `*.example.com`, and None for any other value."""
    if name == "domain" and isinstance(value, str) and value.startswith(_ANY_SUBDOMAIN):
        return value.removeprefix(_ANY_SUBDOMAIN) or None
    return None


def covers(name: str, wider: Value, value: Value) -> bool:
    """Whether `wider` selects all that `value` does. As in the study's lists, a pattern covers its own parent."""
    above = parent(name, wider)
    return wider == value or bool(above and isinstance(value, str) and f".{value}".endswith(f".{above}"))


def in_both(name: str, some: Iterable[Value], others: Iterable[Value]) -> tuple[Value, ...]:
    """The values that select what both lists do."""
    some, others = list(some), list(others)
    return tuple(dict.fromkeys([*_within(name, some, others), *_within(name, others, some)]))


def _within(name: str, values: list[Value], wider: list[Value]) -> list[Value]:
    named, patterns = set(wider), [each for each in wider if parent(name, each)]
    return [value for value in values if value in named or any(covers(name, each, value) for each in patterns)]


def _hours(name: str, text: str) -> list[int]:
    if not (found := _HOURS.fullmatch(text.strip())):
        raise PinglessError(f"{text!r} is not a value of {name}: give an hour from 0 to 23, or a range such as 22-2")
    first, last = int(found[1]), int(found[2] or found[1])
    return [(first + later) % 24 for later in range((last - first) % 24 + 1)]
