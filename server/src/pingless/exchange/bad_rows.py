"""Reports a file's bad rows: the error for the first one, or how many were skipped for each cause."""

import shlex
from collections.abc import Iterable

from pingless.exchange.cells import SHOWN_CHARACTERS, Fault, File

_MOST_CAUSES = 10


def refusal(file: File, fault: Fault) -> str:
    way_on = "--skip-bad-rows leaves such rows out and counts them"
    if fault.cell and len(fault.cell) <= SHOWN_CHARACTERS and fault.cell.isprintable():
        way_on = f"If it stands for unknown, give --missing={shlex.quote(fault.cell.strip())}. Or {way_on}"
    return f"{file.place(fault.position)}{fault.text}. {way_on}"


class Skipped:
    def __init__(self) -> None:
        self._by_cause: dict[str, Fault] = {}

    @property
    def rows(self) -> int:
        return sum(fault.rows for fault in self._by_cause.values())

    def add(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            if first := self._by_cause.get(fault.cause):
                self._by_cause[fault.cause] = first._replace(rows=first.rows + fault.rows)
            elif fault.rows:
                self._by_cause[fault.cause] = fault

    def notes(self, file: File) -> list[str]:
        """A sentence for each cause, the commonest first, that names its first row."""
        faults = sorted(self._by_cause.values(), key=lambda fault: (-fault.rows, fault.position))
        notes = [
            f"skipped {fault.rows:,} for this cause: {file.place(fault.position)}{fault.text}."
            for fault in faults[:_MOST_CAUSES]
        ]
        if others := sum(fault.rows for fault in faults[_MOST_CAUSES:]):
            notes.append(f"skipped {others:,} for other causes.")
        return notes
