"""Engines that pass their queries on to another."""

import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import date
from typing import TYPE_CHECKING, Any

from pingless.query.engines import Engine
from pingless.record.columns import Columns

if TYPE_CHECKING:
    import pyarrow as pa

    from pingless.query.engines.postgres import Postgres


class Forwarding(Engine):
    def __init__(self, inner: Engine) -> None:
        self._inner = inner

    def iterate(self, query: str) -> Generator[tuple[Any, ...]]:
        return self._inner.iterate(query)

    def stream(self, query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
        return self._inner.stream(query, columns)

    def holding(self, query: str) -> AbstractContextManager[str]:
        return self._inner.holding(query)

    def instant(self) -> AbstractContextManager[object]:
        return self._inner.instant()

    def expression(self, name: str) -> str:
        return self._inner.expression(name)

    def derived(self, name: str, rows: str) -> str:
        return self._inner.derived(name, rows)

    def percentiles(self, value: str, fractions: Sequence[float]) -> str:
        return self._inner.percentiles(value, fractions)

    def credits(self) -> list[str]:
        return self.remembered("credits", self._inner.credits)

    def has_trackers(self) -> bool:
        return self._inner.has_trackers()


class TakingTurns(Forwarding):
    """Lets threads share an engine, a query at a time, inside an instant that one of them holds throughout.

    The first stream may be of any size, and other threads must wait for `has_streamed` before they begin. Later
    results are read whole, so that a reader who stops halfway holds nobody up.
    """

    def __init__(self, inner: Engine) -> None:
        super().__init__(inner)
        self._turn = threading.RLock()
        self.facts, self.is_counting = inner.facts, inner.is_counting
        self.has_streamed = threading.Event()

    def iterate(self, query: str) -> Generator[tuple[Any, ...]]:
        with self._turn:
            rows = list(super().iterate(query))
        yield from rows

    def stream(self, query: str, columns: Columns) -> Generator["pa.RecordBatch"]:
        if not self.has_streamed.is_set():
            yield from super().stream(query, columns)
            self.has_streamed.set()
            return
        with self._turn:
            batches = list(super().stream(query, columns))
        yield from batches

    @contextmanager
    def holding(self, query: str) -> Iterator[str]:
        with ExitStack() as held:
            with self._turn:
                table = held.enter_context(super().holding(query))
            yield table

    def measurements(self, since: date | None, until: date | None) -> str:
        with self._turn:
            return self._inner.measurements(since, until)

    def sessions(self, since: date | None, until: date | None) -> str:
        with self._turn:
            return self._inner.sessions(since, until)

    def credits(self) -> list[str]:
        with self._turn:
            return super().credits()

    def live(self) -> "Postgres | None":
        return self._inner.live()
