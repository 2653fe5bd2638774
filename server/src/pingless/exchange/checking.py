"""Turns a file's cells into typed columns. The first bad row is named, or all are left out and counted."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pingless.errors import PinglessError, first_line
from pingless.exchange.bad_rows import Skipped, refusal
from pingless.exchange.cells import BadCellsError, BadRows, Columns, File, read_each, refuse_any
from pingless.exchange.columns import COLUMNS, Column
from pingless.exchange.durations import Durations
from pingless.exchange.layout import Layout
from pingless.exchange.times import Times
from pingless.files.spreadsheets import from_cell

_REMEMBERED_CELLS = 1 << 16
_DEFAULTS = {"outcome": "ok", "source": "import"}
_NEVER_EMPTY = ("time", "device", "kind")

_Reader = Callable[[pa.Array], pa.Array]


def checked_rows(file: File, layout: Layout, skipped: Skipped | None = None) -> Iterator[Columns]:
    """Yields a file's rows as typed columns. Bad rows are counted in `skipped`, or else raise `ValueError`."""
    readers = {name: _reader(name, column, file, layout) for name, column in COLUMNS.items()}
    constants = dict.fromkeys(_DEFAULTS, "") | dict(layout.constants)
    for given, positions, unsplit in file.read():
        cells = {name: pa.repeat(text, len(positions)) for name, text in constants.items()}
        cells |= {name: column for name, column in given.items() if name not in layout.constants}
        bad_rows = list(unsplit)
        columns, errors = _read(cells, readers)
        while errors:
            is_good = np.ones(len(positions), bool)
            for name, error in errors.items():
                position, title = int(positions[error.rows[0]]), layout.columns.get(name) or file.titles.get(name, name)
                if name in layout.constants:
                    raise ValueError(f"--set: {name} {error}")
                if error.is_ambiguous:
                    raise ValueError(f"{file.place(position)}: {title} {error}")
                # A row with two bad cells counts once.
                rows, cell = int(is_good[error.rows].sum()), None if name in _NEVER_EMPTY else error.cell
                bad_rows.append(BadRows(position, f": {title} {error}", f"{name} {error.complaint}", rows, cell))
                is_good[error.rows] = False
            cells, positions = {name: column.filter(is_good) for name, column in cells.items()}, positions[is_good]
            columns, errors = _read(cells, readers)
        if skipped is not None:
            skipped.add(bad_rows)
        elif bad_rows:
            raise ValueError(refusal(file, min(bad_rows, key=lambda bad: bad.position)))
        if len(positions):
            yield columns


def _read(cells: Mapping[str, pa.Array], readers: Mapping[str, _Reader]) -> tuple[Columns, dict[str, BadCellsError]]:
    columns, errors = {}, {}
    for name, column in cells.items():
        if not len(column):
            continue
        try:
            columns[name] = readers[name](column)
            if name in ("device", "kind"):
                refuse_any(columns[name].dictionary_decode().is_null(), column, "is needed in every row")
        except BadCellsError as error:
            errors[name] = error
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise ValueError(f"its column {name} cannot be read: {first_line(error)}") from error
    return columns, errors


def _reader(name: str, column: Column | None, file: File, layout: Layout) -> _Reader:
    def all_cells() -> Iterator[str]:
        for rows in file.read():
            if name in rows.columns:
                yield from pc.unique(rows.columns[name].cast(pa.string())).drop_null().to_pylist()

    if name == "time":
        return Times(_zone(layout.timezone), layout.date_order, all_cells).read
    if column is None:
        return Durations(layout.unit(name, file.titles), layout.decimal, all_cells, layout.missing).read

    @lru_cache(_REMEMBERED_CELLS)
    def read(cell: str) -> Any:
        cell = "" if cell.strip() == layout.missing else cell
        value = column.read(from_cell(cell) if column.is_name and file.is_text else cell)
        return _DEFAULTS.get(name) if value is None else value

    return partial(read_each, read=read, arrow_type=column.type)


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise PinglessError(f"{name} is not a time zone such as UTC or Asia/Singapore") from None
