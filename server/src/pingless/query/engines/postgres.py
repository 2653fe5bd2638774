"""A study's database, for its small tables and the rules that it holds. Figures are computed elsewhere."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql

from pingless.record.columns import TABLES
from pingless.storage import lookup_sources, reading
from pingless.storage.database import Database

# MATERIALIZED and OFFSET keep each look-up below the joins, so that it is made once for each distinct input.
_LOOK_UPS = {
    "sessions": f"""
        SELECT found.* FROM {{asked}}, LATERAL (
            SELECT {", ".join(TABLES["sessions"])} FROM sessions
            WHERE (device_id, session_id) = (asked.device_id, asked.session_id) OFFSET 0
        ) AS found
    """,
    "party": """
        WITH pairs AS MATERIALIZED (SELECT * FROM {asked}),
        apps AS MATERIALIZED (SELECT app, app_words(app) AS words FROM pairs GROUP BY app),
        domains AS MATERIALIZED (SELECT domain, public_suffix_labels(domain) AS suffix FROM pairs GROUP BY domain)
        SELECT app, domain, party_from_parts(app, domain, words, (suffix).listed, (suffix).registry) AS party
        FROM pairs JOIN apps USING (app) JOIN domains USING (domain) OFFSET 0
    """,
    "category": "SELECT domain, category_of(domain) AS category FROM {asked}",
}


class Postgres:
    def __init__(self, database: Database) -> None:
        self.database = database
        # What has been worked out at this instant.
        self.facts: dict[Hashable, object] = {}
        self._connection: psycopg.Connection[Any] | None = None

    @contextmanager
    def instant(self) -> Iterator[psycopg.Connection[Any]]:
        """Outside an instant each query has a connection of its own, so an idle notebook holds no transaction open."""
        if self._connection:
            yield self._connection
            return
        with reading.at_one_instant(self.database) as self._connection:
            try:
                yield self._connection
            finally:
                self._connection = None
                self.facts.clear()

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        with self.instant() as connection:
            return connection.execute(query).fetchall()

    def look_up(self, name: str, keys: Sequence[str], asked: Sequence[Sequence[str | int]]) -> str:
        """A query for the `sessions`, `party` or `category` of each of these distinct values of the keys."""
        array_type = "bigint[]" if name == "sessions" else "text[]"
        arrays = (f"{sql.quote(list(each), self._connection)}::{array_type}" for each in zip(*asked, strict=True))
        return _LOOK_UPS[name].format(asked=f"unnest({', '.join(arrays)}) AS asked ({', '.join(keys)})")

    def credits(self) -> list[str]:
        with self.instant() as connection:
            return lookup_sources.attributions(connection)

    def has_trackers(self) -> bool:
        return bool(self.fetch("SELECT 1 FROM tracker_domains LIMIT 1"))

    def versions(self) -> dict[str, str]:
        return dict(
            self.fetch("""
                SELECT 'postgresql', current_setting('server_version')
                UNION ALL SELECT 'timescaledb', extversion FROM pg_extension WHERE extname = 'timescaledb'
                UNION ALL SELECT 'tables', version_num FROM pingless_version
                UNION ALL SELECT 'public_suffix_list', version FROM public_suffix_version
            """)
        )
