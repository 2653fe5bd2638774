"""Copies a study into one file, and back.

The file is a ZIP archive with a manifest, each table in the text format of COPY, and the archive's files. Unlike a dump
of a hypertable, it needs no particular version of PostgreSQL or TimescaleDB. Tables are loaded by column name, so a
backup from an earlier release fits for as long as migrations only add; one that moves data must do the same here.
"""

from pingless.backup.daily import adopt_folder, expire_daily, keep_daily
from pingless.backup.loading import Restored, restore
from pingless.backup.manifest import DERIVED_TABLES, LOCAL_TABLES, TABLES, Manifest, Table, opened
from pingless.backup.writing import write

__all__ = [
    "DERIVED_TABLES",
    "LOCAL_TABLES",
    "TABLES",
    "Manifest",
    "Restored",
    "Table",
    "adopt_folder",
    "expire_daily",
    "keep_daily",
    "opened",
    "restore",
    "write",
]
