"""Stores the operator's corrections of parties, which override the rule in the database's `party_of`."""

from collections.abc import Sequence

from pingless.corrections.party_files import Correction
from pingless.storage.database import Database


def store(database: Database, corrections: Sequence[Correction]) -> None:
    """Stores corrections, each replacing any earlier one for the same app and domain."""
    columns = [[getattr(correction, name) for correction in corrections] for name in Correction._fields]
    with database.connect() as connection:
        connection.execute(
            "INSERT INTO party_corrections SELECT * FROM unnest(%s::text[], %s::text[], %s::text[]::party[]) "
            "ON CONFLICT (domain, app) DO UPDATE SET party = excluded.party",
            columns,
        )
        connection.execute("ANALYZE party_corrections")


def stored(database: Database) -> list[Correction]:
    with database.connect() as connection:
        rows = connection.execute("SELECT app, domain, party FROM party_corrections ORDER BY app, domain")
        return [Correction(*row) for row in rows]


def remove(database: Database, app: str, domain: str) -> int:
    with database.connect() as connection:
        return connection.execute(
            "DELETE FROM party_corrections WHERE (app, domain) = (%s, %s)", [app, domain]
        ).rowcount


def remove_all(database: Database) -> int:
    with database.connect() as connection:
        return connection.execute("DELETE FROM party_corrections").rowcount
