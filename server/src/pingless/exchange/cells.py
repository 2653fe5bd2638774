"""The types and functions that all readers of files and of cells share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_MISSING = frozenset(("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"))
SHOWN_CHARACTERS = 60

# Rows that have been checked. All but times and durations are dictionary arrays.
Columns = dict[str, pa.Array]


class BadRows(NamedTuple):
    """The rows that are bad for one cause."""

    # The position of the first such row.
    position: int
    # What follows that row's place in a message, such as " has 3 cells".
    text: str
    # The same for all rows that are bad in this way, so it quotes no cell.
    cause: str
    rows: int = 1
    # The bad cell's text, if the column may be empty, so that --missing could help.
    cell: str | None = None


class Rows(NamedTuple):
    """A batch of a file's rows, as unchecked cells under the flat table's column names."""

    columns: dict[str, pa.Array]
    positions: NDArray[np.int64]
    # The rows of this batch that could not be split into cells.
    bad_rows: Sequence[BadRows] = ()


class File(Protocol):
    # Whether a person may have typed in it, or a spreadsheet saved it.
    is_text: bool
    # The file's own name for each column, which may give a unit.
    titles: Mapping[str, str]
    # If Pingless's app or agent wrote the file, the name that every such file gives its device.
    own_device: str | None

    def read(self) -> Iterator[Rows]:
        """Reads the file from its start. Raises `ValueError` with the cause if the rest cannot be read."""

    def place(self, position: int) -> str:
        """Where a row is, such as "line 7"."""


class AmbiguousError(ValueError):
    """A cell is good, and only the user can say how to read it. Skipping its row would lose a measurement."""


class BadCellsError(Exception):
    def __init__(self, is_bad: pa.Array, cells: pa.Array, complaint: str, *, is_ambiguous: bool = False) -> None:
        self.rows = np.flatnonzero(is_bad.fill_null(False).to_numpy(zero_copy_only=False))
        first = cells[int(self.rows[0])].as_py()
        self.cell = "" if first is None else str(first)
        self.complaint = complaint
        self.is_ambiguous = is_ambiguous
        text = self.cell.replace("\n", "\\n")
        super().__init__(f'"{text[:SHOWN_CHARACTERS]}{"..." * (len(text) > SHOWN_CHARACTERS)}" {complaint}')


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def read_each(cells: pa.Array, read: Callable[[str], Any], arrow_type: pa.DataType) -> pa.DictionaryArray:
    """Reads each distinct cell once. A null is read as an empty text, so the result's nulls are in its dictionary."""
    if not pa.types.is_dictionary(cells.type) or cells.null_count:
        cells = cells.cast(pa.string()).fill_null("").dictionary_encode()
    # The dictionary keeps the cells of rows that have been left out.
    is_used = np.bincount(cells.indices.to_numpy(), minlength=len(cells.dictionary)).tolist()
    values: list[Any] = [None] * len(is_used)
    bad: dict[str, list[int]] = {}
    for code, text in enumerate(cells.dictionary.cast(pa.string()).to_pylist()):
        try:
            if is_used[code]:
                values[code] = read(text)
        except AmbiguousError as error:
            raise BadCellsError(pc.equal(cells.indices, code), cells, str(error), is_ambiguous=True) from error
        except ValueError as error:
            bad.setdefault(str(error), []).append(code)
    for complaint, codes in bad.items():
        refuse_any(pc.is_in(cells.indices, pa.array(codes, cells.indices.type)), cells, complaint)
    return pa.DictionaryArray.from_arrays(cells.indices, pa.array(values, arrow_type))


def refuse_any(is_bad: pa.Array, cells: pa.Array, complaint: str) -> None:
    if is_bad.true_count:
        raise BadCellsError(is_bad, cells, complaint)


def coded(values: pa.Array) -> pa.DictionaryArray:
    """Dictionary-encodes values as `read_each` does, with nulls in the dictionary."""
    return values.dictionary_encode(null_encoding="encode")


def plain(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def is_known(cells: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(plain(cells).is_valid())
