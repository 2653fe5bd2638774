"""Prints rows so that a device's text stays text, in a terminal and in a spreadsheet."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache

from pingless.files.spreadsheets import to_cell

FORMATS = ("table", "json", "csv")
_TEXT = (str, bool)
_REMEMBERED_CELLS = 1 << 16

Row = Sequence[object]


def write(output_format: str, keys: Sequence[str], figures: Sequence[str], rows: Iterable[Row]) -> None:
    """Each row has its keys, then its figures. Only a table holds all the rows in memory."""
    names = [*keys, *figures]
    if output_format == "json":
        _write_json(names, rows)
    elif output_format == "csv":
        _write_csv(names, rows)
    else:
        _write_table(keys, figures, rows)
    # A closed pipe is noticed here, where it is handled, and not at exit.
    sys.stdout.flush()


def _write_json(names: Sequence[str], rows: Iterable[Row]) -> None:
    # These separators indent a row as `indent` would, which takes five times as long.
    encode, before = json.JSONEncoder(separators=(",\n    ", ": "), default=str).encode, "["
    for row in rows:
        sys.stdout.write(f"{before}\n  {{\n    {encode(dict(zip(names, row, strict=True)))[1:-1]}\n  }}")
        before = ","
    print("[]" if before == "[" else "\n]")


def _write_csv(names: Sequence[str], rows: Iterable[Row]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(names)
    cell = lru_cache(_REMEMBERED_CELLS)(lambda value: to_cell(_text(value)))
    writer.writerows([cell(value) if isinstance(value, _TEXT) else value for value in row] for row in rows)


def _write_table(keys: Sequence[str], figures: Sequence[str], rows: Iterable[Row]) -> None:
    columns = []
    for place, (name, values) in enumerate(zip((*keys, *figures), zip(*rows, strict=True), strict=False)):
        is_key = place < len(keys)
        columns.append(_padded(name, list(map(_key_cell if is_key else _figure_cell, values)), is_key))
    sys.stdout.writelines(f"{'  '.join(line).rstrip()}\n" for line in zip(*columns, strict=True))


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
