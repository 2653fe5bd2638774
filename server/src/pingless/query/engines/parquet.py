"""What the engines that read Parquet files share. They take DuckDB's SQL."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Self

from pingless.files.places import Place
from pingless.query.dimensions import DIMENSIONS
from pingless.query.engines import Engine


class Part(NamedTuple):
    """Some files, less some devices' rows."""

    place: Place
    names: Sequence[str]
    without_devices: Sequence[int] = ()

    @classmethod
    def grouped(cls, place: Place, files: Iterable[tuple[str, Sequence[int]]]) -> list[Self]:
        """Makes as few parts as it can from files, each with the devices to leave out of it."""
        alike = defaultdict(list)
        for name, without_devices in files:
            alike[tuple(without_devices)].append(name)
        return [cls(place, names, without_devices) for without_devices, names in alike.items()]

    @property
    def condition(self) -> str:
        return f"device_id NOT IN ({', '.join(map(str, self.without_devices))})" if self.without_devices else "true"


class FileEngine(Engine):
    """An engine whose tables are defined over files. A snapshot adds `party_values` and `category_values`."""

    # A folder that the engine can read, which `close` removes.
    scratch: Place
    known_credits: Sequence[str] = ()
    knows_trackers = False

    @abstractmethod
    def define(self, table: str, columns: Sequence[str], parts: Sequence[Part]) -> None:
        """Makes the table, or makes it anew, from at least one file. A column that a file lacks is null."""

    @abstractmethod
    def close(self) -> None: ...

    def instant(self) -> AbstractContextManager[object]:
        return nullcontext()

    def expression(self, name: str) -> str:
        return DIMENSIONS.get(name, name)

    def derived(self, name: str, rows: str) -> str:
        return f"SELECT * FROM {name}_values"

    def credits(self) -> list[str]:
        return list(self.known_credits)

    def has_trackers(self) -> bool:
        return self.knows_trackers
