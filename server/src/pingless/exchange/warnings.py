"""Warns of what a file's author may not have meant, such as Mail beside MAIL. The rows are stored unchanged."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from pingless.exchange.cells import Columns, is_missing

_NAMES = ("app", "hosting", "isp")
_MOST_NAMES = 100_000
_MOST_NOTES = 10
_UNANSWERED = pa.array(["timeout", "aborted"])


class ImportWarnings:
    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()
        self._spelling_of: dict[tuple[str, str], str] = {}
        self._about_names: list[str] = []
        self._timed_without_answer = 0

    def watch(self, columns: Columns) -> None:
        for column in filter(columns.__contains__, _NAMES):
            for name in columns[column].dictionary.take(columns[column].indices.unique()).to_pylist():
                if name and (column, name) not in self._seen and len(self._seen) < _MOST_NAMES:
                    self._seen.add((column, name))
                    self._watch_name(column, name)
        outcomes = columns["outcome"]
        is_unanswered = pc.is_in(outcomes.dictionary, _UNANSWERED).take(outcomes.indices)
        self._timed_without_answer += pc.and_(is_unanswered, columns["rtt_ms"].is_valid()).true_count

    def notes(self) -> list[str]:
        notes = self._about_names[:_MOST_NOTES]
        if self._timed_without_answer:
            notes.append(
                f"rtt_ms is given for {self._timed_without_answer:,} of the timed-out or aborted attempts, which so "
                "count as samples. If it is only the wait, use --without outcome=timeout --without outcome=aborted."
            )
        return notes

    def _watch_name(self, column: str, name: str) -> None:
        folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        first = self._spelling_of.setdefault((column, folded), name)
        # ISPs and hosting networks count as one however they are spelt.
        if first != name and column == "app":
            self._about_names.append(f'{column} "{first}" and "{name}" are spelt differently, so they count as two.')
        elif is_missing(name):
            self._about_names.append(f'{column} "{name}" counts as a name. --missing {name} would read it as unknown.')
