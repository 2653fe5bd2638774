"""What the library needs of a query engine. All SQL outside an engine's own module is DuckDB's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import AbstractContextManager
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pingless.query.values import Value
from pingless.record.columns import Columns

if TYPE_CHECKING:
    import pyarrow as pa

    from pingless.query.engines.postgres import Postgres

_T = TypeVar("_T")


class Engine(ABC):
    """Holds the tables of `record.columns.TABLES`. Its failures are `PinglessError`."""

    # The dimensions that its measurements hold as columns, so that nothing need be joined for them.
    ready_made: frozenset[str] = frozenset()
    # Whether a selection keeps to the devices that count, as inside `Study.counting`.
    is_counting = False

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        """A small result, whole."""
        return list(self.iterate(query))

    @abstractmethod
    def iterate(self, query: str) -> Generator[tuple[Any, ...]]:
        """A result of any size, in its order, a row at a time."""

    @abstractmethod
    def stream(self, query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
        """A result of any size, in no order, as Arrow batches."""

    @abstractmethod
    def holding(self, query: str) -> AbstractContextManager[str]:
        """Keeps a result while inside, and gives what to select it FROM."""

    @abstractmethod
    def instant(self) -> AbstractContextManager[object]:
        """Every query inside sees the same data. It may be nested."""

    @abstractmethod
    def expression(self, name: str) -> str:
        """The SQL of a dimension or a column."""

    @abstractmethod
    def derived(self, name: str, rows: str) -> str:
        """A query that gives `party` or `category`, after its inputs, for at least the given rows."""

    @abstractmethod
    def percentiles(self, value: str, fractions: Sequence[float]) -> str:
        """An aggregate that gives an array, as `percentile_cont` does."""

    @abstractmethod
    def credits(self) -> list[str]:
        """The attributions that looked-up names need."""

    @abstractmethod
    def has_trackers(self) -> bool: ...

    def live(self) -> "Postgres | None":
        """The study's database at the same instant, unless the study is frozen in files."""
        return None

    def remembered(self, key: Hashable, compute: Callable[[], _T], *, of_every_device: bool = False) -> _T:
        """Computes a fact about the study once for as long as the data cannot change.

        It is computed again for the devices that count, unless it is `of_every_device` in either case.
        """
        with self.instant():
            facts, key = (self.live() or self).facts, (key, self.is_counting and not of_every_device)
            if key not in facts:
                facts[key] = compute()
            return cast("_T", facts[key])

    @cached_property
    def facts(self) -> dict[Hashable, object]:
        return {}

    def sources(self) -> dict[str, int]:
        """How many devices there are from each source."""
        query = "SELECT source, count(*) FROM devices GROUP BY source"
        return self.remembered(
            "sources", lambda: dict(sorted((self.live() or self).fetch(query))), of_every_device=True
        )

    def measurements(self, since: date | None, until: date | None) -> str:
        """The name of a table with the attempts of at least these days."""
        return "measurements"

    def sessions(self, since: date | None, until: date | None) -> str:
        """The name of a table with at least the sessions of those attempts."""
        return "sessions"

    def versions(self) -> dict[str, str]:
        """What a snapshot's figures depend on, beside its rows."""
        return {}

    def quoted(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def literal(self, value: Value) -> str:
        if isinstance(value, datetime):
            return f"TIMESTAMPTZ '{value.isoformat()}'"
        if isinstance(value, date):
            return f"DATE '{value.isoformat()}'"
        return self.quoted(value) if isinstance(value, str) else str(value)
