"""What a backup holds."""

from datetime import datetime
from typing import Any
from uuid import UUID

import psycopg
from psycopg import sql
from pydantic import BaseModel

# A table comes after those that it refers to.
TABLES = (
    "study_identity",
    "withdrawals",
    "consents",
    "study_settings",
    "lookup_sources",
    "devices",
    "imports",
    "import_files",
    "import_attempts",
    "enrolments",
    "batches",
    "sessions",
    "coverage",
    "measurements",
    "network_names",
    "network_surveys",
    "network_corrections",
    "party_corrections",
    "tracker_domains",
    "publications",
    "archive_files",
    "archive_holdings",
    "archive_deletions",
)
ROLLUPS = ("rollup_devices", "rollup_choices", "rollup_medians", "rollup_names", "rollup_periods")
# These are made again from the installed release or from the measurements.
DERIVED_TABLES = (
    *("pingless_version", "public_suffixes", "public_suffix_version"),
    *(*ROLLUPS, "rollup_state", "rollup_ranks"),
)
# A restore leaves these as they are, so that it cannot bring a revoked token back, or reach another's archive.
LOCAL_TABLES = ("api_tokens", "archive_place", "archive_leftovers")

# Every upload begins with `enrolments`, so none is half done once that is taken.
LOCK_ORDER = ("enrolments", *TABLES)
FORMAT = 1
FILES = "archive/"
MANIFEST = "manifest.json"
BLOCK_BYTES = 1 << 20
# The server's settings must not decide how times and numbers are spelt.
SPELLING = "SET LOCAL datestyle = 'ISO'; SET LOCAL intervalstyle = 'postgres'; SET LOCAL extra_float_digits = 3"

Connection = psycopg.Connection[Any]


class Table(BaseModel):
    columns: list[str]
    rows: int


class Manifest(BaseModel):
    format: int
    pingless: str
    database_version: str
    study: UUID
    taken_at: datetime
    tables: dict[str, Table]
    archived_rows: int = 0

    @property
    def measurements(self) -> int:
        return self.tables["measurements"].rows + self.archived_rows


def identifiers(names: tuple[str, ...] | list[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))
