"""Encodes an upload's columns for PostgreSQL's binary COPY, in which each value is a cell: a length, then its bytes.

Each number and each of a table's entries is encoded once, and one call into Arrow lines the cells up in rows. Making an
Arrow column of each, as an import does, costs a millisecond however few the rows are.
"""

import struct
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pingless.record.fields import FIELDS
from pingless.record.rows import Coded, Column

_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_LENGTH = struct.Struct(">i")
_NULL = _LENGTH.pack(-1)
_EPOCH_US = 946_684_800 * 10**6
_WIDTHS = {"time": 8, "duration": 8, "int64": 8, "int32": 4, "flags": 4, "int16": 2}
# Room for the widest number's cell. A narrower one leaves the end unused.
_SLOT = np.dtype([("length", ">i4"), ("value", ">i8")])
# PostgreSQL's binary inet begins with the family, the prefix length, a zero and the address's length.
_INET_HEADS = {4: bytes([2, 32, 0, 4]), 16: bytes([3, 128, 0, 16])}


def inet(packed: bytes) -> bytes:
    return _INET_HEADS[len(packed)] + packed


_ENCODERS: dict[str, Callable[[Any], bytes]] = {"address": inet, "boolean": struct.Struct("?").pack}


def encode(columns: Mapping[str, Column]) -> tuple[list[str], memoryview]:
    """Returns the columns' names in the order in which they were written, and all of COPY's data."""
    coded = {name: column for name, column in columns.items() if isinstance(column, Coded)}
    numbers = {name: column for name, column in columns.items() if not isinstance(column, Coded)}
    slots, slot_bounds = _number_cells(numbers)
    cells, starts = _table_cells(coded)
    # A row begins with the number of its cells.
    pieces = [_HEADER, _TRAILER, len(columns).to_bytes(2), *cells]
    header, trailer, row_head, first_cell = range(len(slot_bounds), len(slot_bounds) + 4)
    bounds = np.fromiter(accumulate(map(len, pieces), initial=slots.nbytes), np.int32, len(pieces) + 1)

    order = np.empty(len(slots) * (1 + len(columns)) + 2, np.int32)
    order[0], order[-1] = header, trailer
    rows = order[1:-1].reshape(len(slots), -1)
    rows[:, 0] = row_head
    rows[:, 1 : 1 + len(numbers)] = np.arange(0, len(slot_bounds), 2, dtype=np.int32).reshape(slots.shape)
    references = np.array([column.references for column in coded.values()], np.int32)
    np.add(references.T, np.array(starts, np.int32) + first_cell, out=rows[:, 1 + len(numbers) :])
    data = b"".join([slots.view(np.uint8).data, *pieces])
    return [*numbers, *coded], _gathered(data, np.concatenate([slot_bounds, bounds]), order)


def _number_cells(columns: Mapping[str, NDArray[Any]]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """A slot for each number, row by row, and where each cell begins and ends."""
    types = [FIELDS[name].type for name in columns]
    widths = np.array([_WIDTHS[each] for each in types], np.int32)
    values = np.array([column.view(np.int64) for column in columns.values()]).T
    is_known = (values != 0) | [each == "flags" for each in types]
    values[:, types.index("time")] -= _EPOCH_US
    slots = np.empty(values.shape, _SLOT)
    slots["length"] = np.where(is_known, widths, -1)
    values <<= 64 - 8 * widths
    slots["value"] = values
    bounds = np.arange(0, slots.nbytes, _SLOT.itemsize, dtype=np.int32).repeat(2)
    bounds[1::2] += (_LENGTH.size + widths * is_known).ravel()
    return slots, bounds


def _table_cells(columns: Mapping[str, Coded]) -> tuple[list[bytes], list[int]]:
    """A null and a cell for each entry of each table, and where each column's table starts among them."""
    cells: list[bytes] = []
    # Columns may share a table.
    starts: dict[int, int] = {}
    for name, (_, entries) in columns.items():
        if id(entries) not in starts:
            starts[id(entries)] = len(cells)
            encoder = _ENCODERS.get(FIELDS[name].type, str.encode)
            cells.append(_NULL)
            for entry in entries:
                is_known = entry or entry is False
                cells.append(_LENGTH.pack(len(value := encoder(entry))) + value if is_known else _NULL)
    return cells, [starts[id(column.entries)] for column in columns.values()]


def _gathered(data: bytes, bounds: NDArray[np.int32], order: NDArray[np.int32]) -> memoryview:
    """Joins the pieces of `data` that `order` names. Piece i lies between bounds i and i + 1."""
    # The first call of `pyarrow.array` would stall a server to import pandas.
    pieces = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(data)])
    taken = pieces.take(pa.Array.from_buffers(pa.int32(), len(order), [None, pa.py_buffer(order)]))
    return memoryview(taken.buffers()[2])
