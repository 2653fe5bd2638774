"""Releases a month's public tables and their data package, once."""

from datetime import date
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

from pingless.disclosure.data_package import Release, files_of, sha256
from pingless.disclosure.dictionary import FURTHER
from pingless.disclosure.licences import USUAL_LICENCE
from pingless.disclosure.public_tables import public_tables
from pingless.disclosure.publications import Row
from pingless.disclosure.rules import LEAST_DEVICES
from pingless.errors import PinglessError
from pingless.query.filter import month_end
from pingless.query.networks.claims import naming
from pingless.query.networks.naming import Network
from pingless.query.study import Study
from pingless.storage.database import Database
from pingless.storage.terms import current_terms

_ADD = "INSERT INTO publications (month, credit, figures, is_fair) VALUES (%s, %s, %s, true) ON CONFLICT DO NOTHING"
_RELEASE = """
    UPDATE publications SET retracted = false WHERE month = %s RETURNING published_at, credit, figures, citation
"""


def publish(
    database: Database, month: date, licence: str = USUAL_LICENCE, origin: str | None = None
) -> tuple[int, bool]:
    """Publishes a month, or its earlier edition unchanged. Returns its number of rows, and whether they are new.

    The licence and `origin`, the study's public address, go into its data package if it has none yet.
    """
    name, terms = month.isoformat()[:7], database.run(current_terms)
    with database.connect() as connection:
        is_known = connection.execute("SELECT FROM publications WHERE month = %s", [name]).rowcount
        computed = None if is_known else _computed(database, month.replace(day=1))
        with connection.transaction():
            is_new = bool(computed and connection.execute(_ADD, [name, *computed]).rowcount)
            ((published_at, credit, rows, citation),) = connection.execute(_RELEASE, [name])
            # A restore leaves a month without figures if it was first published after the backup.
            if not rows:
                raise PinglessError(
                    f"{name} was published before the study was restored, and a second edition could reveal one device"
                )
            if not citation:
                _add_package(connection, Release(name, published_at, terms, licence, origin, credit, rows, is_new))
    return len(rows), is_new


def retract(database: Database, month: date) -> None:
    name = month.isoformat()[:7]
    with database.connect() as connection:
        if not connection.execute("UPDATE publications SET retracted = true WHERE month = %s", [name]).rowcount:
            raise PinglessError(f"{name} has not been published")


def _computed(database: Database, first: date) -> tuple[str | None, Jsonb]:
    """The month's credit and rows. Most rows have few of the further figures, so those that they lack take no room."""
    with Study.of(database) as study, study.instant():
        table = public_tables(study, first, month_end(first))
        isps = {network.name: network for network in naming(study.engine, "isp").networks}
    if not table.num_rows:
        raise PinglessError(f"no group has {LEAST_DEVICES} devices in {first:%Y-%m}, so there is nothing to publish")
    known_as = {isp: _known_as(isps[isp].witnessed()) for isp in isps.keys() & set(table["isp"].to_pylist())}
    rows = [
        {name: value for name, value in row.items() if value is not None or name not in FURTHER}
        | known_as.get(row["isp"], {})
        for row in table.drop_columns(["month", "credit"]).to_pylist()
    ]
    return table["credit"][0].as_py(), Jsonb(rows)


def _known_as(isp: Network) -> Row:
    """The other names and AS numbers by which an ISP is found. Those of under five devices are left out."""
    names = [name for name, devices in isp.spellings.items() if name != isp.name and devices >= LEAST_DEVICES]
    return {"other_names": names, "asns": [asn for asn, devices in isp.asns.items() if devices >= LEAST_DEVICES]}


def _add_package(connection: psycopg.Connection[Any], release: Release) -> None:
    connection.cursor().executemany(
        "INSERT INTO publication_files (month, name, sha256, content) VALUES (%s, %s, %s, %b)",
        [(release.month, name, sha256(content), content) for name, content in files_of(release).items()],
    )
    connection.execute(
        "UPDATE publications SET licence = %s, citation = %s WHERE month = %s",
        [release.licence, release.citation, release.month],
    )
