"""Gathers what each page of figures shows. The amount has a limit, however much the study has published."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from fastapi import HTTPException
from pydantic import BaseModel, Field

from pingless.disclosure import notices, publications
from pingless.disclosure.dictionary import COLUMNS, columns_of
from pingless.disclosure.publications import Edition, Row, Scope
from pingless.service.web.results import addresses, wording
from pingless.service.web.results.ranking import ranked
from pingless.storage.pool import Connection

_PER_PAGE = 100
_MOST_ROWS = 1000
_MOST_RANKED = 50
_MOST_BARS = 10
_MOST_NOTICES = 3
_NO_FIGURES = dict.fromkeys(COLUMNS)


class Asked(BaseModel):
    """A page's query. What is left empty, or does not apply, is chosen for the reader."""

    month: Annotated[str, Field(max_length=7)] = ""
    source: Annotated[str, Field(max_length=20)] = ""
    kind: Annotated[str, Field(max_length=20)] = ""
    q: Annotated[str, Field(max_length=255)] = ""
    page: Annotated[int, Field(ge=1, le=100_000)] = 1


class Series(NamedTuple):
    """The one source and kind that a page shows, and those that it offers."""

    source: str
    kind: str
    sources: list[str]
    kinds: list[str]

    def link(self, path: str, **changes: object) -> str:
        """The address of the same series on another page, or of another series."""
        kept = {"source": len(self.sources) > 1 and self.source, "kind": self.kind != "tcp" and self.kind}
        return addresses.with_query(path, **kept | changes)


@dataclass(frozen=True)
class View:
    template: str
    values: dict[str, Any]
    # What it was made from, for the mark on synthetic data and the credits.
    sources: Collection[str] = ()
    credits: Collection[str | None] = ()
    # Its CSV file, if it has one.
    columns: Sequence[str] = ()
    rows: Sequence[Row] = ()


async def overview(connection: Connection, asked: Asked) -> View:
    editions = await publications.editions(connection)
    values: dict[str, Any] = {"notices": await notices.standing(connection, _MOST_NOTICES), "series": None}
    if editions:
        values |= await _glance(connection, editions[-1], asked)
    rows = [each._asdict() | {"source": "+".join(each.sources)} for each in editions]
    sources = {source for each in editions for source in each.sources}
    columns = ["month", "source", "countries", "isps", "apps", "rows", "licence", "citation"]
    return View("overview", values | {"months": rows}, sources, _credits(editions), columns, rows)


async def month(connection: Connection, asked: Asked, name: str) -> View:
    edition = edition_of(await publications.editions(connection), name)
    values = await _glance(connection, edition, asked)
    values["files"] = {each.name: each for each in await publications.files(connection, name)}
    columns = ["month", "source", "kind", "country", "network", "isps", "fastest_ms", "slowest_ms"]
    return View("month", values, edition.sources, [edition.credit], columns, values["ranges"])


async def country(connection: Connection, asked: Asked, code: str) -> View:
    editions = await publications.editions(connection)
    months = await publications.months_of_country(connection, [each.month for each in editions], code)
    if not months or (asked.month and asked.month not in months):
        raise HTTPException(404, f"Nothing is published for that country{' and month' * bool(months)}.")
    edition = edition_of(editions, asked.month or months[-1])
    scope = Scope("isps", [edition.month], code)
    series = await _series(connection, asked, scope)
    rows = await _rows(connection, scope, series)
    rankings = [(network, ranked(own[:_MOST_RANKED]), len(own)) for network, own in _by_network(rows).items()]
    radios = await _rows(connection, scope._replace(table="radios"), series)
    values: dict[str, Any] = {
        "code": code,
        "edition": edition,
        "months": months,
        "series": series,
        "rankings": rankings,
    }
    values["radios"] = [row for row in radios if row["radio"] and row["network"] == "cellular"]
    return View("country", values, [series.source], [edition.credit], columns_of("isps"), rows)


async def isp(connection: Connection, asked: Asked, code: str, name: str) -> View:
    editions = await publications.editions(connection)
    names = await publications.names_of_isp(connection, [each.month for each in editions], code, name)
    if not names:
        raise HTTPException(404, "Nothing is published for that ISP.")
    scope = Scope("isps", list(names), code, isps=list(names.values()))
    series = await _series(connection, asked, scope)
    rows = await _history(connection, scope, series, editions)
    latest = rows[-1]
    by_app = Scope("apps_by_isp", [latest["month"]], code, isps=[latest["isp"]])
    values = {
        "code": code,
        "series": series,
        "rows": rows,
        # Each name with the last month that had it, the present one last.
        "names": sorted({isp: month for month, isp in names.items()}.items(), key=lambda named: named[1]),
        "networks": sorted(_by_network(rows).items(), key=lambda each: -sum(row["devices"] for row in each[1])),
        "apps": await _rows(connection, by_app, series, _MOST_BARS),
        "notices": await notices.standing(connection, _MOST_NOTICES, isps=list(names.values()), country=code),
    }
    return View("isp", values, [series.source], _credits(editions, rows), columns_of("isps"), rows)


async def app(connection: Connection, asked: Asked, name: str) -> View:
    editions = await publications.editions(connection)
    scope = Scope("apps", [each.month for each in editions], app=name)
    series = await _series(connection, asked, scope)
    if not (rows := await _history(connection, scope, series, editions)):
        raise HTTPException(404, "Nothing is published for that app.")
    values = {
        "name": name,
        "series": series,
        "rows": rows,
        "isps": await _rows(connection, Scope("apps_by_isp", [rows[-1]["month"]], app=name), series, _MOST_BARS),
        "notices": await notices.standing(connection, _MOST_NOTICES, app=name),
    }
    return View("app", values, [series.source], _credits(editions, rows), columns_of("apps"), rows)


async def directory(connection: Connection, asked: Asked, table: str) -> View:
    """A month's `isps` or `apps`, a page at a time."""
    editions = await publications.editions(connection)
    edition = edition_of(editions, asked.month or (editions[-1].month if editions else ""))
    wanted, skipped = asked.q.strip().replace("\0", "\ufffd"), (asked.page - 1) * _PER_PAGE
    found = await publications.names(connection, table, edition.month, wanted, skipped, _PER_PAGE + 1)
    values: dict[str, Any] = {"table": table, "edition": edition, "months": [each.month for each in editions]}
    values |= {"names": found[:_PER_PAGE], "has_more": len(found) > _PER_PAGE}
    return View("directory", values, edition.sources, [edition.credit])


async def about(*_: object) -> View:
    return View("about", {})


def edition_of(editions: Sequence[Edition], name: str) -> Edition:
    for edition in editions:
        if edition.month == name:
            return edition
    raise HTTPException(404, "That month is not published." if name else "The study has published no month yet.")


async def _glance(connection: Connection, edition: Edition, asked: Asked) -> dict[str, Any]:
    """A month's countries and most used apps."""
    apps = Scope("apps", [edition.month])
    series = await _series(connection, asked, apps, apps._replace(table="isps"))
    shared = {"month": edition.month, "source": series.source, "kind": series.kind}
    ranges = [row | shared for row in await publications.country_ranges(connection, **shared)]
    return {
        "edition": edition,
        "series": series,
        "ranges": ranges,
        "countries": sorted({row["country"] for row in ranges}, key=wording.country),
        "largest": {network: own[:_MOST_BARS] for network, own in _by_network(ranges).items()},
        "apps": await _rows(connection, apps, series, _MOST_BARS),
    }


async def _series(connection: Connection, asked: Asked, *scopes: Scope) -> Series:
    found = {pair for scope in scopes for pair in await publications.series(connection, scope)}
    sources = [each for each in wording.SOURCES if any(source == each for source, _ in found)]
    source = asked.source if asked.source in sources else next(iter(sources), "")
    kinds = [each for each in wording.KINDS if (source, each) in found]
    return Series(source, asked.kind if asked.kind in kinds else next(iter(kinds), "tcp"), sources, kinds)


async def _rows(connection: Connection, scope: Scope, series: Series, most: int = _MOST_ROWS) -> list[Row]:
    return [_NO_FIGURES | row for row in await publications.rows(connection, scope, series.source, series.kind, most)]


async def _history(connection: Connection, scope: Scope, series: Series, editions: Sequence[Edition]) -> list[Row]:
    """The rows in order of month, each with its month's `is_fair`."""
    is_fair = {each.month: each.is_fair for each in editions}
    return [row | {"is_fair": is_fair[row["month"]]} for row in reversed(await _rows(connection, scope, series))]


def _by_network(rows: Sequence[Row]) -> dict[str | None, list[Row]]:
    groups = {network: [row for row in rows if row["network"] == network] for network in wording.NETWORKS}
    return {network: own for network, own in groups.items() if own}


def _credits(editions: Sequence[Edition], rows: Sequence[Row] | None = None) -> list[str | None]:
    months = rows and {row["month"] for row in rows}
    return [each.credit for each in editions if not months or each.month in months]
