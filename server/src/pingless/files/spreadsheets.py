"""Writes a name into a CSV cell so that a spreadsheet shows it as text, and reads it back unchanged.

An apostrophe goes before whatever could start a formula. It also marks a name that reading would otherwise tidy. A
control character is written as its number, such as \\u{1b}. schema/cases/spreadsheets.toml holds the app to the
same rule.
"""

import re
import unicodedata

# A spreadsheet that is set to split at another separator ignores quotes that do not begin a cell.
_INNER_CELL = r"(?<=[;\t\r\n])"
_FORMULA = r"""['" ]*[=+\-@\uff1d\uff0b\uff0d\uff20]"""
_STARTS_FORMULA = re.compile(_FORMULA)
_BEFORE_INNER_FORMULA = re.compile(f"{_INNER_CELL}(?={_FORMULA})")
_INNER_MARK = re.compile(f"{_INNER_CELL}'(?={_FORMULA})")
# What a terminal would obey or would reorder the line by: controls but tab and newline, and direction marks.
_CONTROL = re.compile(r"[\x01-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_TO_ESCAPE = re.compile(rf"{_CONTROL.pattern}|\\(?=u\{{)")
_ESCAPE = re.compile(r"\\u\{([0-9a-f]{1,4})\}")


def to_cell(name: str) -> str:
    cell = _BEFORE_INNER_FORMULA.sub("'", _TO_ESCAPE.sub(lambda found: f"\\u{{{ord(found[0]):x}}}", name))
    return "'" + cell if _needs_mark(cell) else cell


def from_cell(cell: str) -> str:
    # Some programs put a space after each separator.
    marked = cell.lstrip(" ")
    is_marked = marked.startswith("'") and _needs_mark(marked[1:])
    return _ESCAPE.sub(_unescaped, _INNER_MARK.sub("", marked[1:] if is_marked else _tidy(cell)))


def _unescaped(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if character == "\\" or _CONTROL.match(character) else escape[0]


def _needs_mark(cell: str) -> bool:
    bare = cell.lstrip("'")
    return bool(_STARTS_FORMULA.match(cell)) or _tidy(bare) != bare


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
