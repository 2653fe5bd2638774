"""Parses a CSV file of corrections. Any bad row refuses the file, with a `ValueError` that names its line."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pingless.record.names import parse_app, parse_domain, parse_party

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 20


class Correction(NamedTuple):
    app: str
    domain: str
    party: str


def parse_corrections(text: str) -> list[Correction]:
    header_line, delimiter, header = _find_header(text)
    positions = [header.index(name) for name in Correction._fields]
    found: dict[tuple[str, str], tuple[int, Correction]] = {}
    for line, cells in _rows(text, header_line, delimiter):
        if not "".join(cells).strip() or cells[0].startswith("#") or _names(cells) == header:
            continue
        try:
            if len(cells) <= max(positions) or not all(cells[position].strip() for position in positions):
                raise ValueError("it needs an app, a domain and a party")
            app, domain, party = (cells[position] for position in positions)
            correction = Correction(parse_app(app), parse_domain(domain), parse_party(party))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from error
        earlier_line, earlier = found.setdefault((correction.app, correction.domain), (line, correction))
        if earlier != correction:
            raise ValueError(f"line {line} contradicts line {earlier_line}")
    return [correction for _, correction in found.values()]


def _find_header(text: str) -> tuple[int, str, list[str]]:
    """Finds the header's line number, delimiter and names. Spreadsheets may add titles, and vary the delimiter."""
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN_LINES), 1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                names = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
                if all(names.count(name) == 1 for name in Correction._fields):
                    return number, delimiter, names
    raise ValueError("it has no header that names the columns app, domain and party, once each")


def _rows(text: str, after_line: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text), after_line, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield after_line + reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {after_line + reader.line_num} is not CSV: {error}") from error


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
