"""Tells a caller that a name is not in the study, and which name they may have meant."""

from collections.abc import Iterable
from difflib import get_close_matches

from pingless.errors import PinglessError
from pingless.query import selection
from pingless.query.filter import EVERYTHING, Filter
from pingless.query.networks import renaming
from pingless.query.study import Study

_NOUNS = {"isp": "ISP", "app_version": "version"}


def check_named(study: Study, dimension: str, names: Iterable[str], where: Filter = EVERYTHING) -> None:
    """Raises if a name is not among the selected attempts' values. Where they have none at all, nothing is mistyped.

    This reads every attempt, so call it only to explain an empty result.
    """
    with study.instant():
        rows = selection.rows(study.engine, [dimension], where.excluding(**{dimension: None}), every_source=True)
        known = sorted(name for (name,) in study.engine.fetch(f"SELECT DISTINCT * FROM ({rows}) AS named"))
        for name in names if known else ():
            if set(known).isdisjoint(renaming.meant_by(study.engine, dimension, [name])):
                closest = " or ".join(map(repr, get_close_matches(name, known)))
                hint = f". Did you mean {closest}?" if closest else ""
                raise PinglessError(f"the study has no {_NOUNS.get(dimension, dimension)} called {name!r}{hint}")
