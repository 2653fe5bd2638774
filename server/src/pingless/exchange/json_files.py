"""Reads a JSON file whose values each stand for some rows of the flat table."""

import io
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pingless.exchange.cells import BadRows, Rows
from pingless.exchange.columns import REQUIRED
from pingless.exchange.json_values import Broken, read_values

_BATCH_ROWS = 20_000

Row = dict[str, Any]


class JsonFile(ABC):
    is_text = False
    own_device: str | None = None
    # What each value should be, for a message.
    expected: str

    def __init__(self, path: Path) -> None:
        self._path = path
        self.titles: Mapping[str, str] = {}

    @abstractmethod
    def attempts(self, value: Row, /) -> Iterator[Row]:
        """Converts a JSON value to rows. A bad one raises `KeyError`, `AttributeError`, `TypeError` or `ValueError`."""

    def read(self) -> Iterator[Rows]:
        rows: list[tuple[int, Row]] = []
        bad_rows: list[BadRows] = []
        was_good = True
        for position, (_, value) in enumerate(self.values()):
            if isinstance(found := self._read(position, value), BadRows):
                bad_rows.append(found)
            else:
                rows += ((position, row) for row in found)
            # Yield the first bad row at once, since it may end the import.
            if len(rows) + len(bad_rows) >= _BATCH_ROWS or (bad_rows and was_good):
                yield _as_rows(rows, bad_rows)
                rows, bad_rows, was_good = [], [], was_good and not bad_rows
        yield _as_rows(rows, bad_rows)

    def place(self, position: int) -> str:
        line = next(islice(self.values(), position, None))[0]
        return f"line {line}" if line > position else f"line {line}, result {position + 1}"

    def values(self) -> Generator[tuple[int, Any]]:
        with io.TextIOWrapper(pa.input_stream(self._path), "utf-8-sig") as file:
            try:
                yield from read_values(file)
            except UnicodeError:
                raise ValueError("it is not UTF-8 text") from None

    def _read(self, position: int, value: Any) -> list[Row] | BadRows:
        if isinstance(value, Broken):
            return BadRows(position, f" {value.cause}", "not JSON")
        try:
            return list(self.attempts(value))
        except KeyError as error:
            text = f" is not {self.expected}: it has no {error}"
        except (AttributeError, TypeError):
            text = f" does not have the form of {self.expected}"
        except ValueError as error:
            text = f": {error}"
        return BadRows(position, text, text)


def _as_rows(rows: list[tuple[int, Row]], bad_rows: list[BadRows]) -> Rows:
    names = sorted(set(REQUIRED).union(*{tuple(row) for _, row in rows}))
    columns = {name: pa.array([_text(row.get(name)) for _, row in rows], pa.string()) for name in names}
    return Rows(columns, np.array([position for position, _ in rows], np.int64), bad_rows)


def _text(value: object) -> str | None:
    # Some tools write every number with a point, a probe's id too.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value).encode(errors="replace").decode()
