"""Streams the values of a JSON file: those in an array, or one after another as in JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

_VALUE_CHARACTERS = 1 << 20
_BETWEEN = re.compile(r"[\s,]*")
# The decoder reads its whole text again for each error.
_MOST_BROKEN_LINES = 1000


class Broken(NamedTuple):
    """Stands for a line that is not JSON, such as the last of a program that was killed."""

    cause: str


def read_values(file: TextIO) -> Iterator[tuple[int, Any]]:
    """Yields each value with the number of its first line. Raises `ValueError` with the line and the cause."""
    decoder = json.JSONDecoder()
    text, at, line, in_array, broken = "", 0, 1, False, 0
    while True:
        if len(text) - at < _VALUE_CHARACTERS and (more := file.read(2 * _VALUE_CHARACTERS)):
            text, at = text[at:] + more, 0
        if at == len(text):
            break
        start = at
        if (gap := _BETWEEN.match(text, at)) and gap.end() > at:
            at = gap.end()
        elif text[at] == ("]" if in_array else "["):
            at, in_array = at + 1, not in_array
        else:
            try:
                value, at = decoder.raw_decode(text, at)
            except (ValueError, RecursionError) as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too large"
                value = Broken(f"is not JSON, is cut short, or has a result over 1 MB: {cause}")
                at = text.find("\n", start) if "\n" in text[start : start + _VALUE_CHARACTERS] else len(text)
                broken += 1
                if in_array or at - start >= _VALUE_CHARACTERS:
                    raise ValueError(f"line {line} {value.cause}") from error
                if broken > _MOST_BROKEN_LINES:
                    raise ValueError(f"more than {_MOST_BROKEN_LINES:,} of its lines are not JSON") from error
            yield line, value
        line += text.count("\n", start, at)
    if in_array:
        raise ValueError(f"it is cut short at line {line}: the array is not closed")
