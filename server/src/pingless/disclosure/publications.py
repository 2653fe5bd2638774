"""Reads the months that the operator has released. A server imports this, so it must not bring pandas.

Anyone can make a server run these queries, so none reads more than one month, or one subject's rows. Only `editions`
knows what has been retracted: ask the others about its months alone.
"""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from psycopg.rows import dict_row

from pingless.storage.pool import Connection

# A row of `public_tables`. A month has only the figures of the release that published it, so ask with `get`.
Row = dict[str, Any]

UNKNOWN_COUNTRY = "ZZ"
_QUERIES = {path.stem: path.read_text("utf-8") for path in Path(__file__).with_name("queries").glob("*.sql")}


class Edition(NamedTuple):
    month: str
    published_at: datetime
    # False if it holds weak Wi-Fi, hotspots, roaming and others' resolvers against ISPs, as earlier releases did.
    is_fair: bool
    credit: str | None
    # Both are None if the month has no data package.
    licence: str | None
    citation: str | None
    sources: list[str]
    countries: int
    isps: int
    apps: int
    rows: int


class Scope(NamedTuple):
    """Some of one table's rows. It never has those of an unknown ISP or app."""

    table: str
    months: list[str]
    country: str | None = None
    app: str | None = None
    # An ISP's name in each of the months.
    isps: list[str] | None = None


class File(NamedTuple):
    name: str
    size: int
    sha256: str


async def editions(connection: Connection) -> list[Edition]:
    """Lists the published months, oldest first. An edition's figures never change."""
    return [Edition(*row) for row in await _fetch(connection, _QUERIES["editions"])]


async def series(connection: Connection, scope: Scope) -> list[tuple[str, str]]:
    """Each source and kind that has rows."""
    return await _fetch(connection, f"SELECT DISTINCT source, kind FROM {_QUERIES['in_scope']}", **scope._asdict())


async def rows(connection: Connection, scope: Scope, source: str, kind: str, most: int) -> list[Row]:
    """The newest month's first, and within a month those with the most devices."""
    query = f"""
        SELECT month, figures FROM {_QUERIES["in_scope"]} AND source = %(source)s AND kind = %(kind)s
        ORDER BY month DESC, devices DESC, number LIMIT %(most)s
    """
    found = await _fetch(connection, query, **scope._asdict(), source=source, kind=kind, most=most)
    return [figures | {"month": month} for month, figures in found]


async def rows_as_json(connection: Connection, month: str, skipped: int, most: int) -> bytes:
    """A run of the month's rows, with a comma before each but the month's first."""
    query = """
        SELECT string_agg((figures - '{other_names,asns}'::text[])::text, ',' ORDER BY number) FROM published_rows
        WHERE month = %(month)s AND number > %(skipped)s AND number <= %(last)s
    """
    ((text,),) = await _fetch(connection, query, month=month, skipped=skipped, last=skipped + most)
    return f"{',' * bool(skipped)}{text}".encode()


async def rows_for_agents(connection: Connection, month: str, sources: Sequence[str]) -> list[Row]:
    """Apps' connect times by ISP: those of the first of the sources first, and then those with the most devices."""
    return [row for (row,) in await _fetch(connection, _QUERIES["for_agents"], month=month, sources=list(sources))]


async def country_ranges(connection: Connection, month: str, source: str, kind: str) -> list[Row]:
    """For each `country` and `network`: how many `isps` it has, and their `fastest_ms` and `slowest_ms`."""
    asked = {"month": month, "source": source, "kind": kind}
    return await (await connection.cursor(row_factory=dict_row).execute(_QUERIES["country_ranges"], asked)).fetchall()


async def months_of_country(connection: Connection, months: list[str], country: str) -> list[str]:
    query = """
        SELECT DISTINCT month FROM published_names
        WHERE "table" = 'isps' AND month = ANY(%(months)s) AND country = %(country)s ORDER BY month
    """
    return [month for (month,) in await _fetch(connection, query, months=months, country=country)]


async def names_of_isp(connection: Connection, months: list[str], country: str, isp: str) -> dict[str, str]:
    """The ISP's name in each of the months that has it, oldest first."""
    return dict(await _fetch(connection, _QUERIES["isp_names"], months=months, country=country, isp=isp))


async def names(connection: Connection, table: str, month: str, containing: str, skipped: int, most: int) -> list[Row]:
    """The `name`, `country` and `devices` of a month's `isps` or `apps`, those with the most devices first."""
    asked = {"table": table, "month": month, "containing": containing, "skipped": skipped, "most": most}
    return await (await connection.cursor(row_factory=dict_row).execute(_QUERIES["names"], asked)).fetchall()


async def files(connection: Connection, month: str) -> list[File]:
    query = "SELECT name, length(content), sha256 FROM publication_files WHERE month = %(month)s ORDER BY name"
    return [File(*row) for row in await _fetch(connection, query, month=month)]


async def piece_of_file(connection: Connection, month: str, name: str, skipped: int, most: int) -> bytes:
    query = "SELECT substr(content, %s, %s) FROM publication_files WHERE month = %s AND name = %s"
    ((piece,),) = await (await connection.execute(query, [skipped + 1, most, month, name], binary=True)).fetchall()
    return bytes(piece)


async def _fetch(connection: Connection, query: str, **values: object) -> list[Any]:
    return await (await connection.execute(query, values)).fetchall()
