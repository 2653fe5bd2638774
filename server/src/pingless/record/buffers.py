"""Makes Arrow arrays from their buffers. The first call of `pyarrow.array` would stall a server to import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def numbers(values: NDArray[Any], known: NDArray[np.bool_] | None = None) -> pa.Array:
    """An Arrow array that shares the values' memory. It is null where `known` is false or, without that, at zeros."""
    validity = np.packbits(values != 0 if known is None else known, bitorder="little")
    content = np.packbits(values, bitorder="little") if values.dtype == np.bool_ else values
    buffers = [pa.py_buffer(validity), pa.py_buffer(content.view(np.uint8))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def positions(values: NDArray[np.int64]) -> pa.Array:
    """Indices for `take`, of which none is null."""
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])


def binaries(entries: Sequence[bytes]) -> pa.Array:
    """An empty entry is null."""
    lengths = np.fromiter(map(len, entries), np.int32, len(entries))
    offsets = np.zeros(len(entries) + 1, np.int32)
    lengths.cumsum(out=offsets[1:])
    buffers = np.packbits(lengths, bitorder="little"), offsets, b"".join(entries)
    return pa.Array.from_buffers(pa.binary(), len(entries), list(map(pa.py_buffer, buffers)))


def strings(entries: Sequence[str | None]) -> pa.Array:
    """An empty entry is null."""
    return binaries([entry.encode() if entry else b"" for entry in entries]).view(pa.string())
