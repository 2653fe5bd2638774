"""Reads an operator's file."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pingless.errors import PinglessError

_T = TypeVar("_T")

_MAX_MIB = 128


def read(path: Path, parse: Callable[[str], _T]) -> _T:
    """Reads a text file and parses it. `parse` gets lines that end in \\n, and refuses with `ValueError`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_MIB * 2**20 + 1)
        if len(text) > _MAX_MIB * 2**20:
            raise ValueError(f"it is larger than {_MAX_MIB} MiB")
        return parse(text)
    except UnicodeDecodeError:
        raise PinglessError(f"{path}: it is not UTF-8 text: unpack it, or save it as UTF-8") from None
    except ValueError as error:
        raise PinglessError(f"{path}: {error}") from error
