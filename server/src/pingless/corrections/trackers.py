"""The stored tracker lists, which the database's `category_of` reads."""

from collections.abc import Iterable

from pingless.storage.database import Database


def store(database: Database, name: str, entries: Iterable[tuple[str, str]]) -> bool:
    """Stores a list atomically, and returns whether it replaced one of that name."""
    with database.connect() as connection, connection.transaction(), connection.cursor() as cursor:
        # Two loads at once would otherwise mix their lists.
        cursor.execute("LOCK tracker_domains IN EXCLUSIVE MODE")
        replaced = cursor.execute("DELETE FROM tracker_domains WHERE list = %s", [name]).rowcount > 0
        with cursor.copy("COPY tracker_domains (list, domain, category) FROM STDIN") as copy:
            for entry in sorted(entries):
                copy.write_row((name, *entry))
        cursor.execute("ANALYZE tracker_domains")
        return replaced


def stored(database: Database) -> list[tuple[str, str, int]]:
    """How many domains each list has in each category."""
    with database.connect() as connection:
        query = "SELECT list, category, count(*) FROM tracker_domains GROUP BY list, category ORDER BY list, category"
        return connection.execute(query).fetchall()


def remove(database: Database, name: str) -> bool:
    with database.connect() as connection:
        return connection.execute("DELETE FROM tracker_domains WHERE list = %s", [name]).rowcount > 0
