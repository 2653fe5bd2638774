"""Reports a file's bad rows: the error for the first one, or how many were skipped for each cause."""

import shlex
from collections.abc import Iterable

from pingless.exchange.cells import SHOWN_CHARACTERS, BadRows, File

_MOST_CAUSES = 10


def refusal(file: File, bad: BadRows) -> str:
    advice = "--skip-bad-rows leaves such rows out and counts them"
    if bad.cell and len(bad.cell) <= SHOWN_CHARACTERS and bad.cell.isprintable():
        advice = f"If it stands for unknown, give --missing={shlex.quote(bad.cell.strip())}. Or {advice}"
    return f"{file.place(bad.position)}{bad.text}. {advice}"


class Skipped:
    def __init__(self) -> None:
        self._by_cause: dict[str, BadRows] = {}

    @property
    def rows(self) -> int:
        return sum(bad.rows for bad in self._by_cause.values())

    def add(self, bad_rows: Iterable[BadRows]) -> None:
        for bad in bad_rows:
            if first := self._by_cause.get(bad.cause):
                self._by_cause[bad.cause] = first._replace(rows=first.rows + bad.rows)
            elif bad.rows:
                self._by_cause[bad.cause] = bad

    def notes(self, file: File) -> list[str]:
        """A sentence for each cause, the commonest first, that names its first row."""
        bad_rows = sorted(self._by_cause.values(), key=lambda bad: (-bad.rows, bad.position))
        notes = [
            f"skipped {bad.rows:,} for this cause: {file.place(bad.position)}{bad.text}."
            for bad in bad_rows[:_MOST_CAUSES]
        ]
        if others := sum(bad.rows for bad in bad_rows[_MOST_CAUSES:]):
            notes.append(f"skipped {others:,} for other causes.")
        return notes
