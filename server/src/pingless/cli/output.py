"""Prints rows so that a device's text stays text, in a terminal and in a spreadsheet."""

import csv
import json
import sys
from collections.abc import Sequence

from pingless.files.spreadsheets import to_cell

FORMATS = ("table", "json", "csv")

Row = Sequence[object]


def write(output_format: str, keys: Sequence[str], figures: Sequence[str], rows: Sequence[Row]) -> None:
    """Each row has its keys, then its figures."""
    names = [*keys, *figures]
    if output_format == "json":
        print(json.dumps([dict(zip(names, row, strict=True)) for row in rows], indent=2, default=str))
    elif output_format == "csv":
        _write_csv(names, rows)
    elif rows:
        _write_table(keys, figures, rows)
    # A closed pipe is noticed here, where it is handled, and not at exit.
    sys.stdout.flush()


def _write_csv(names: Sequence[str], rows: Sequence[Row]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(names)
    for row in rows:
        writer.writerow([to_cell(_text(value)) if isinstance(value, str | bool) else value for value in row])


def _write_table(keys: Sequence[str], figures: Sequence[str], rows: Sequence[Row]) -> None:
    from tabulate import tabulate

    cells = [[*map(_key_cell, row[: len(keys)]), *map(_figure_cell, row[len(keys) :])] for row in rows]
    alignment = ["left"] * len(keys) + ["right"] * len(figures)
    print(tabulate(cells, headers=[*keys, *figures], colalign=alignment, disable_numparse=True))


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
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
