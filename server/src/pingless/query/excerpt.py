"""Reads some of a study's attempts once, so that many figures can be computed from them cheaply."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date

from pingless.query import selection
from pingless.query.engines import Engine
from pingless.query.engines.forwarding import Forwarding
from pingless.query.filter import Filter, Values, listed
from pingless.query.networks import claims, renaming
from pingless.query.study import Study


@contextmanager
def excerpt(study: Study, names: Sequence[str], where: Filter, *any_of: Mapping[str, Values]) -> Iterator[Study]:
    """A study of the selected attempts that also meet one of the conditions `any_of`, with only these columns.

    It keeps the other records too, and the columns that say which records are attempts and which times are samples.
    Each statistic gives the same figures on it as on the whole study with that filter. The engine holds the rows in
    its scratch space, and drops them on leaving.
    """
    names = list(dict.fromkeys([*names, "kind", "resolver_scope", "load"]))
    with study.instant():
        engine, conditions = study.engine, [listed(each) for each in any_of]
        tests = [" AND ".join(selection.is_among(engine, *pair) for pair in each.items()) for each in conditions]
        named = dict.fromkeys([*names, *(name for each in conditions for name in each)])
        wanted = {"wanted": " OR ".join(tests)}
        rows = selection.rows(engine, list(named), where, wanted, transfers=True, resolver_handshakes=True)
        query = f"SELECT {', '.join(selection.quoted(names))} FROM ({rows}) AS every WHERE wanted"
        with held(study, query, names) as part:
            yield part


@contextmanager
def held(study: Study, query: str, names: Sequence[str]) -> Iterator[Study]:
    """An excerpt of the records that a query gives, with these columns. Call it inside an instant."""
    with study.engine.holding(query) as table:
        yield Study(_Excerpt(study.engine, table, frozenset(names)))


class _Excerpt(Forwarding):
    def __init__(self, whole: Engine, table: str, names: frozenset[str]) -> None:
        super().__init__(whole)
        self._table, self.ready_made = table, names
        # The rows already have the names to show.
        for dimension in renaming.NAMED:
            claims.freeze(self, dimension, ())

    def measurements(self, since: date | None, until: date | None) -> str:
        return self._table

    def expression(self, name: str) -> str:
        return f'"{name}"' if name in self.ready_made else super().expression(name)

    def sources(self) -> dict[str, int]:
        """None to choose between, since the excerpt's own filter has chosen."""
        return {}
