"""Reads what `pingless-agent run --jsonl` writes: the flat table as JSON, with each flag as a field of its own."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from pingless.exchange.columns import COLUMNS
from pingless.exchange.json_files import JsonFile, Row
from pingless.exchange.layout import Layout
from pingless.record.labels import FLAGS


class AgentLines(JsonFile):
    expected = "a line of pingless-agent"

    def __init__(self, path: Path, layout: Layout) -> None:
        super().__init__(path)
        with closing(self.values()) as values:
            first = next((value for _, value in values if isinstance(value, dict)), {})
        # A line omits unknown fields, so the first cannot give the columns: only their units, and if a device is named.
        found = {name: list(first)[place] for name, place in layout.find(list(first)).items()}
        self.titles = {name: title for name in COLUMNS if (title := found.get(name, layout.columns.get(name, name)))}
        self._name_of = {title: name for name, title in self.titles.items()}
        self.own_device = None if "device" in first else "computer"

    def attempts(self, line: Row) -> Iterator[Row]:
        row = {self._name_of[title]: value for title, value in line.items() if title in self._name_of}
        if any(isinstance(value, list | dict) for value in row.values()):
            raise TypeError
        if flags := [flag for flag in FLAGS if line.get(flag) is True]:
            row["flags"] = " ".join(flags)
        yield {"device": self.own_device} | row
