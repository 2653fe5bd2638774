"""Reads durations as milliseconds, with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from pingless.exchange.cells import AmbiguousError, is_missing, read_each, refuse_any
from pingless.exchange.units import MILLISECONDS, UNITS, Unit

_LONGEST_MS = 86_400_000
_EXPONENT = r"(e[+-]?\d+)?"
_WITH_MARK = {
    ".": re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}"),
    ",": re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}"),
}


class Durations:
    """Reads one column of durations. Whether 1,234 has a decimal comma is inferred from its other cells."""

    def __init__(
        self, unit: Unit, mark: str | None, all_cells: Callable[[], Iterable[str]], missing: str | None
    ) -> None:
        self._unit = unit
        self._mark = mark
        self._all_cells = all_cells
        self._missing = missing

    def read(self, cells: pa.Array) -> pa.Array:
        numbers = self._numbers(cells)
        numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
        refuse_any(pc.less(numbers, 0), cells, "is negative")
        if self._unit != MILLISECONDS:
            # Rounding to whole nanoseconds makes 0.01452 s the same number as 14.52 ms.
            nanoseconds = pc.round(pc.multiply(numbers, float(self._unit.nanoseconds)))
            numbers = pc.divide(nanoseconds, float(MILLISECONDS.nanoseconds))
        refuse_any(pc.greater(numbers, _LONGEST_MS), cells, f"is more {self._unit.name} than a day has")
        return numbers

    def _numbers(self, cells: pa.Array) -> pa.Array:
        is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        if cells.type == pa.float64() and self._missing is None:
            return cells
        # Converting through text keeps a 32-bit 12.3 at 12.3.
        cells = cells.cast(pa.string())
        if self._missing is not None:
            cells = pc.if_else(pc.equal(pc.utf8_trim_whitespace(cells), self._missing), None, cells)
        if is_number:
            return cells.cast(pa.float64())
        if self._mark != ",":
            with suppress(pa.ArrowInvalid):
                numbers = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64())
                if self._mark is None and pc.match_substring(cells, ".").true_count:
                    self._mark = "."
                return numbers
        return read_each(cells, self._number, pa.float64()).dictionary_decode()

    def _number(self, cell: str) -> float | None:
        if is_missing(cell):
            return None
        text = self._bare(cell)
        marks = _marks(text)
        # A row of units under the header must not be skipped as one more bad row.
        if not marks and (unit := UNITS.get(text.strip("()[] "), self._unit)) != self._unit:
            raise AmbiguousError(f"says that the column is in {unit.name}: give its --unit, and --skip-bad-rows")
        if not marks:
            raise ValueError(f"is not a number of {self._unit.name}")
        if "," in text or "." in text:
            self._mark = self._mark or self._find_mark()
            if self._mark is None:
                raise AmbiguousError("can be read in two ways: give --decimal . or --decimal ,")
            if self._mark not in marks:
                raise ValueError(f"does not have the decimal mark {self._mark} that the file has elsewhere")
        return float(text.replace(".", "").replace(",", ".") if self._mark == "," else text.replace(",", ""))

    def _find_mark(self) -> str | None:
        has_commas = False
        for text in map(self._bare, self._all_cells()):
            if len(marks := _marks(text)) == 1:
                return marks[0]
            has_commas = has_commas or "," in text
        return None if has_commas else "."

    def _bare(self, cell: str) -> str:
        text = re.sub(r"(?<=\d)[ '\u2019](?=\d{3})", "", unicodedata.normalize("NFKC", cell).lower()).strip()
        number = re.sub(r"[^\W\d]+$", "", text)
        return number.strip() if text[len(number) :] in self._unit.spellings else text


def _marks(text: str) -> list[str]:
    return [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
