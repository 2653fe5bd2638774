"""Reads the flat table from a CSV file, as programs write it and as spreadsheets save it."""

import codecs
import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from pingless.exchange.cells import BadRows, Rows
from pingless.exchange.columns import COLUMNS
from pingless.exchange.layout import Layout

_SEPARATORS = ",;\t|"
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LINES_ABOVE_HEADER = 100
_LINE_CHARACTERS = 1 << 20
_BLOCK_BYTES = 1 << 22
_CAREFUL_ROWS = 20_000
# The app's export has all of the first three, and a study's has the other two as well.
_APP_COLUMNS = {"domain_source", "resolver_scope", "flags"}
_STUDY_COLUMNS = {"source", "hosting"}


class CsvFile:
    """Reads a CSV file with Arrow, which is fast, and from the first irregular row with `csv`, which counts lines."""

    is_text = True

    def __init__(self, path: Path, layout: Layout) -> None:
        self._path = path
        with pa.input_stream(path) as stream:
            # A spreadsheet's "Unicode text" is UTF-16, and says so.
            self._encoding = "utf-16" if stream.read(2) in _UTF16_MARKS else layout.encoding
        candidates = [
            (number, separator, _split(line, separator))
            for number, line in enumerate(islice(self._lines(), _LINES_ABOVE_HEADER), 1)
            for separator in _SEPARATORS
        ]
        if not any(cell.strip() for *_, cells in candidates for cell in cells):
            raise ValueError("it is empty")

        def likeness(cells: list[str]) -> tuple[bool, int, int]:
            found = layout.find(cells)
            return not layout.lacking(found), len(found), len(cells)

        self._header_line, self._separator, self._header = max(candidates, key=lambda each: likeness(each[2]))
        self._places = layout.require(self._header)
        self.titles: Mapping[str, str] = {name: self._header[place].strip() for name, place in self._places.items()}
        is_apps = Layout().find(self._header).keys() & (_APP_COLUMNS | _STUDY_COLUMNS) == _APP_COLUMNS
        self.own_device = "phone" if is_apps else None

    def read(self) -> Iterator[Rows]:
        done = 0
        with suppress(pa.ArrowInvalid, UnicodeError):
            for batch in self._regular_batches():
                cells = [batch.column(str(place)) for place in self._places.values()]
                yield self._rows(cells, np.arange(done, done + batch.num_rows))
                done += batch.num_rows
            return
        records = enumerate((cells for _, cells in islice(self._records(), done, None)), done)
        while batch := list(islice(records, _CAREFUL_ROWS)):
            yield self._careful_rows(batch)

    def place(self, position: int) -> str:
        line, _ = next(islice(self._records(), position, None))
        return f"line {line}"

    def _regular_batches(self) -> Iterator[pa.RecordBatch]:
        """Reads batches with Arrow. Raises `ArrowInvalid` before any batch that Arrow may have misread."""
        coded = pa.dictionary(pa.int32(), pa.string())
        names = [str(place) for place in range(len(self._header))]
        types = {names[-1]: coded} | {
            str(p): coded if COLUMNS[name] else pa.string() for name, p in self._places.items()
        }
        is_utf8 = codecs.lookup(self._encoding).name.startswith("utf-8")
        with pa.input_stream(self._path) as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    block_size=_BLOCK_BYTES,
                    skip_rows=self._header_line,
                    column_names=names,
                    encoding="utf8" if is_utf8 else self._encoding,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types)),
            ):
                texts = [column.dictionary if column.type == coded else column for column in batch.columns]
                # Arrow lets a quote that is never closed swallow the file's rest, and keeps a quote after a space.
                if pc.match_substring(texts[0], "\n").true_count or any(
                    pc.starts_with(t, ' "').true_count for t in texts
                ):
                    raise pa.ArrowInvalid
                yield batch

    def _careful_rows(self, records: list[tuple[int, list[str]]]) -> Rows:
        width = len(self._header)
        named = max(place for place, title in enumerate(self._header) if title.strip()) + 1
        rows, bad_rows = {}, []
        for position, cells in records:
            if len(cells) != width and any(map(str.strip, cells[width:] if len(cells) >= named else cells)):
                count = f"{len(cells)} cells" if len(cells) > 1 else "one cell"
                bad_rows.append(BadRows(position, f" has {count} where the header has {width}", "cells"))
            else:
                rows[position] = cells + [""] * (width - len(cells))
        columns = [pa.array([cells[place] for cells in rows.values()], pa.string()) for place in self._places.values()]
        return self._rows(columns, np.array(list(rows), np.int64))._replace(bad_rows=bad_rows)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Yields each record with its first line's number. Like Arrow, it skips empty lines."""
        lines = islice(self._lines(), self._header_line, None)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        line = self._header_line + 1
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = self._header_line + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"line {line} has a quote that is not closed, or text after one: {error}") from error

    def _lines(self) -> Iterator[str]:
        with io.TextIOWrapper(pa.input_stream(self._path), self._encoding, newline="") as text:
            try:
                while line := text.readline(_LINE_CHARACTERS):
                    if len(line) == _LINE_CHARACTERS:
                        raise ValueError(f"it has a line of more than {_LINE_CHARACTERS:,} characters")
                    yield line
            except UnicodeError:
                name = self._encoding.removesuffix("-sig").upper()
                raise ValueError(
                    f"it is not {name} text: save it as CSV UTF-8, or give its --encoding, such as cp1252"
                ) from None

    def _rows(self, cells: list[pa.Array], positions: NDArray[np.int64]) -> Rows:
        """Builds `Rows`, dropping empty rows and the repeated headers of files that were joined end to end."""
        void = None
        for place, column in zip(self._places.values(), cells, strict=True):
            bare = pc.utf8_trim(column.cast(pa.string()), " \t\xa0\ufeff")
            is_void = pc.is_in(bare, pa.array(["", self._header[place].strip()]))
            void = is_void if void is None else pc.and_(void, is_void)
            if not void.true_count:
                return Rows(dict(zip(self._places, cells, strict=True)), positions)
        kept = pc.invert(void)
        columns = {name: column.filter(kept) for name, column in zip(self._places, cells, strict=True)}
        return Rows(columns, positions[kept.to_numpy(zero_copy_only=False)])


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return []
