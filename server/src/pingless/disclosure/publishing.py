"""Releases a month's public tables, once."""

from datetime import date

from psycopg.types.json import Jsonb

from pingless.disclosure.public_tables import public_tables
from pingless.disclosure.rules import LEAST_DEVICES
from pingless.errors import PinglessError
from pingless.query.filter import month_end
from pingless.query.networks.claims import naming
from pingless.query.networks.naming import Network
from pingless.query.study import Study
from pingless.storage.database import Database

# A restore leaves a month without figures if it was first published after the backup. That one stays retracted.
_RELEASE_AGAIN = """
    UPDATE publications SET retracted = (figures = '[]') WHERE month = %s RETURNING jsonb_array_length(figures)
"""


def publish(database: Database, month: date) -> tuple[int, bool]:
    """Publishes a month, or its earlier edition unchanged. Returns its number of rows, and whether they are new."""
    first = month.replace(day=1)
    name = first.isoformat()[:7]
    with database.connect() as connection:
        if earlier := connection.execute(_RELEASE_AGAIN, [name]).fetchone():
            if not earlier[0]:
                raise PinglessError(
                    f"{name} was published before the study was restored, and a second edition could reveal one device"
                )
            return earlier[0], False
        with Study.of(database) as study, study.instant():
            table = public_tables(study, first, month_end(first))
            isps = {network.name: network for network in naming(study.engine, "isp").networks}
        if not table.num_rows:
            raise PinglessError(f"no group has {LEAST_DEVICES} devices in {name}, so there is nothing to publish")
        rows = table.drop_columns(["month", "credit"]).to_pylist()
        known_as = {isp: _known_as(isps[isp]) for isp in isps.keys() & {row["isp"] for row in rows}}
        figures = Jsonb([row | (known_as.get(row["isp"], {}) if row["table"] == "apps_by_isp" else {}) for row in rows])
        added = connection.execute(
            "INSERT INTO publications (month, credit, figures) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
            [name, table["credit"][0].as_py(), figures],
        )
    return (table.num_rows, True) if added.rowcount else publish(database, month)


def _known_as(isp: Network) -> dict[str, object]:
    """The other names and AS numbers by which a phone can find its ISP. Those of under five devices are left out."""
    names = [name for name, devices in isp.spellings.items() if name != isp.name and devices >= LEAST_DEVICES]
    return {"other_names": names, "asns": [asn for asn, devices in isp.asns.items() if devices >= LEAST_DEVICES]}


def retract(database: Database, month: date) -> None:
    name = month.isoformat()[:7]
    with database.connect() as connection:
        if not connection.execute("UPDATE publications SET retracted = true WHERE month = %s", [name]).rowcount:
            raise PinglessError(f"{name} has not been published")
