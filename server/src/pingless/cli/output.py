"""Prints rows so that a device's text stays text, in a terminal and in a spreadsheet."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import TypeVar

from pingless.files.spreadsheets import to_cell

FORMATS = ("table", "json", "csv")
_ROWS_AT_ONCE = 2048

Row = Sequence[object]
_T = TypeVar("_T")


def write(output_format: str, keys: Sequence[str], figures: Sequence[str], rows: Iterable[Row]) -> None:
    """Each row has its keys, then its figures. Only a table holds all the rows in memory."""
    for text in {"json": _as_json, "csv": _as_csv, "table": _as_table}[output_format](keys, figures, rows):
        sys.stdout.write(text)
    # A closed pipe is noticed here, where it is handled, and not at exit.
    sys.stdout.flush()


def _batches(rows: Iterable[_T]) -> Iterator[list[_T]]:
    remaining = iter(rows)
    return iter(lambda: list(islice(remaining, _ROWS_AT_ONCE)), [])


def _as_json(keys: Sequence[str], figures: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    # These separators indent a row as `indent` would, which takes five times as long.
    encode, names = json.JSONEncoder(separators=(",\n    ", ": "), default=str).encode, [*keys, *figures]
    before = "["
    for batch in _batches(rows):
        objects = (encode(dict(zip(names, row, strict=True)))[1:-1] for row in batch)
        yield before + ",".join(f"\n  {{\n    {members}\n  }}" for members in objects)
        before = ","
    yield "[]\n" if before == "[" else "\n]\n"


def _as_csv(keys: Sequence[str], figures: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    for batch in _batches(chain([[*keys, *figures]], rows)):
        lines = io.StringIO()
        columns = map(_csv_cells, zip(*batch, strict=True))
        csv.writer(lines, lineterminator="\n").writerows(zip(*columns, strict=True))
        yield lines.getvalue()


def _csv_cells(values: Row) -> Row:
    if {str, bool}.isdisjoint(map(type, values)):
        return values
    return [_csv_text(value) if isinstance(value, str | bool) else value for value in values]


@lru_cache(_ROWS_AT_ONCE)
def _csv_text(value: str | bool) -> str:
    return to_cell(_text(value))


def _as_table(keys: Sequence[str], figures: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    columns = []
    for place, (name, values) in enumerate(zip((*keys, *figures), zip(*rows, strict=True), strict=False)):
        is_key = place < len(keys)
        columns.append(_padded(name, list(map(_key_cell if is_key else _figure_cell, values)), is_key))
    for lines in _batches(zip(*columns, strict=True)):
        yield "".join(f"{'  '.join(cells).rstrip()}\n" for cells in lines)


def _padded(name: str, cells: list[str], to_left: bool) -> list[str]:
    """A column of a table, under its name and a rule."""
    widths = {cell: _width(cell) for cell in {name, *cells}}
    widest = max(len(name) + 2, *widths.values())
    pad = str.ljust if to_left else str.rjust
    padded = {cell: pad(cell, len(cell) + widest - width) for cell, width in widths.items()}
    return [padded[name], "-" * widest, *map(padded.__getitem__, cells)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)

    from wcwidth import wcswidth

    return int(wcswidth(text))


def _key_cell(value: object) -> str:
    return "(unknown)" if value is None else visible(_text(value))


def _text(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _figure_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def visible(text: str) -> str:
    """Writes out control characters, line breaks and direction marks as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
