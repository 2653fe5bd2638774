"""Finds the unit that a column's title names, as in RTT (us), latency_s or delayMicros."""

import re
import unicodedata
from typing import NamedTuple


class Unit(NamedTuple):
    name: str
    nanoseconds: int
    # In lower case, and with the Greek mu that the micro sign is normalised to.
    spellings: tuple[str, ...]


def _unit(prefix: str, nanoseconds: int, *letters: str) -> Unit:
    short = [letter + ending for letter in letters for ending in ("s", "sec", "secs", "second", "seconds")]
    long = [prefix + ending for ending in ("s", "sec", "secs", "second", "seconds")]
    return Unit(f"{prefix}seconds", nanoseconds, (*short, *long))


MILLISECONDS = _unit("milli", 10**6, "m")
_ALL = (
    MILLISECONDS,
    _unit("micro", 10**3, "u", "\u03bc"),
    _unit("nano", 1, "n"),
    _unit("", 10**9),
    # Not "min", which in a title such as "RTT min" means the minimum.
    Unit("minutes", 60 * 10**9, ("minutes", "mins")),
)
UNITS = {spelling: unit for unit in _ALL for spelling in unit.spellings}

# Unless they end the title, these words may mean something else: a country, a name server or a count.
_DOUBTFUL = ("s", "us", "ns", "second")
_UNCONVERTED = ("ticks", "jiffies", "cycles", "cs", "centiseconds", "ps", "picoseconds", "hours", "days")
_RUN_TOGETHER = re.compile(r"^(rtt|latency|delay|duration|time|wait|ping)(?=[mun\u03bc]|sec)")


def unit_in(title: str) -> Unit | None:
    """The unit that a title names, if any. Raises `ValueError` if that unit is unclear or unsupported."""
    text = re.sub(r"['\u2019]s\b", "", unicodedata.normalize("NFKC", title))
    brackets = " ".join(re.findall(r"[(\[]([^)\]]*)", text))
    in_brackets = _words(brackets)
    words = in_brackets if UNITS.keys() & in_brackets else _words(text)
    named = [word for word in words if word in UNITS or word in _UNCONVERTED]
    if not named:
        return None
    sure = {word for word in named if word not in _DOUBTFUL or word == words[-1]} or (
        set(named) if words is in_brackets else set()
    )
    # A scaled unit, as in "RTT (0.1 ms)".
    is_scaled = words is in_brackets and any(re.fullmatch(r"x?\d+(e\d*)?", word) for word in words)
    if is_scaled or not sure <= UNITS.keys() or len({UNITS[word] for word in sure}) != 1:
        raise ValueError(f'its column "{title}" may be in another unit than milliseconds ({named[-1]})')
    return UNITS[sure.pop()]


def _words(text: str) -> list[str]:
    words = []
    for word in re.findall(r"[^\W_]+", text):
        # A capital begins a word, but not in uSec or mS.
        parts = [word] if word.lower() in UNITS else re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", word).split()
        for part in parts:
            words += re.sub(r"^(\d+)(?=[mun\u03bc]s$)", r"\1 ", _RUN_TOGETHER.sub(r"\1 ", part.lower())).split()
    return re.sub(r"\b(milli|micro|nano) (?=sec)", r"\1", " ".join(words)).split()
