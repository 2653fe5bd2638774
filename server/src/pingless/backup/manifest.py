"""What a backup holds."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO
from uuid import UUID

import psycopg
from psycopg import sql
from pydantic import BaseModel, ValidationError

from pingless.errors import PinglessError, first_line

# A table comes after those that it refers to.
TABLES = (
    "study_identity",
    "sealing_key",
    "withdrawals",
    "consents",
    "study_settings",
    "invitations",
    "lookup_sources",
    "devices",
    "imports",
    "import_files",
    "import_attempts",
    "enrolments",
    "device_blocks",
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
    "publication_files",
    "notices",
    "incidents",
    "archive_files",
    "archive_holdings",
    "archive_deletions",
)
ROLLUPS = (
    *("rollup_changes", "rollup_devices", "rollup_names"),
    *("rollup_periods", "rollup_parts", "rollup_choices", "rollup_medians"),
)
INCIDENT_WORK = ("incident_weeks", "incident_state")
PUBLISHED_PIECES = ("published_months", "published_rows", "published_names")
# These hold keyed hashes for a few weeks, which a backup must not prolong. A restore empties them.
SHORT_LIVED = ("attestation_keys", "device_names")
# These are made again from the installed release, the measurements or the publications, or by later calls.
DERIVED_TABLES = (
    *("pingless_version", "public_suffixes", "public_suffix_version"),
    *("copied_weeks", "column_copies", "changed_days"),
    *(*ROLLUPS, "rollup_state", "rollup_ranks"),
    *INCIDENT_WORK,
    *PUBLISHED_PIECES,
    *SHORT_LIVED,
)
# A restore leaves these alone, so that it cannot bring back a revoked token or point to another study's archive.
LOCAL_TABLES = (
    "allowances",
    "api_tokens",
    "archive_place",
    "archive_leftovers",
    "backup_folders",
    "erasures",
    "hashing_key",
    "withdrawn_codes",
    "disk_ballast",
)

# Every upload begins with `enrolments`, so once that is locked no upload is half done.
LOCK_ORDER = ("enrolments", *TABLES)
FORMAT = 1
FILES = "archive/"
MANIFEST = "manifest.json"
BLOCK_BYTES = 1 << 20
_MANIFEST_BYTES = 1 << 20
_ENCRYPTED = 1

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


@contextmanager
def opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    try:
        with zipfile.ZipFile(path) as zipped:
            if any(member.flag_bits & _ENCRYPTED for member in zipped.infolist()):
                raise zipfile.BadZipFile("it is encrypted with a password")
            with zipped.open(MANIFEST) as member:
                manifest = Manifest.model_validate_json(member.read(_MANIFEST_BYTES))
            yield zipped, manifest
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, ValidationError) as error:
        raise PinglessError(f"{path} is not a Pingless backup, or is damaged: {first_line(error)}") from error


def new_zip(file: BinaryIO) -> zipfile.ZipFile:
    return zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)


def write_table(zipped: zipfile.ZipFile, name: str, lines: Iterable[bytes | bytearray | memoryview]) -> int:
    """Writes a table's COPY lines into the ZIP file, and returns how many there were."""
    rows, block = 0, bytearray()
    with zipped.open(f"{name}.tsv", "w", force_zip64=True) as member:
        for line in lines:
            rows += 1
            block += line
            if len(block) >= BLOCK_BYTES:
                member.write(block)
                block.clear()
        member.write(block)
    return rows


def identifiers(names: tuple[str, ...] | list[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))
