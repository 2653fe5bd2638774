"""Loads a file whole, or not at all, and each of its attempts only once."""

import stat
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
import pyarrow as pa

from pingless.deletion import tombstones
from pingless.deletion.finishing import purge_files
from pingless.errors import PinglessError, first_line
from pingless.exchange import catalogue
from pingless.exchange.agent_lines import AgentLines
from pingless.exchange.atlas import AtlasFile
from pingless.exchange.cells import File
from pingless.exchange.contents import Contents
from pingless.exchange.csv_files import CsvFile
from pingless.exchange.formats import format_of
from pingless.exchange.layout import Layout
from pingless.exchange.loading import Loader
from pingless.exchange.overlaps import deduplicate
from pingless.exchange.parquet_files import ParquetFile
from pingless.exchange.pending_erasure import PendingErasure
from pingless.exchange.recognition import Recognition
from pingless.exchange.uploaded import refuse_uploaded
from pingless.geoip import Lookup
from pingless.storage import lookup_sources
from pingless.storage.database import Database

_READ_BEFORE_UPGRADE = "an earlier release read this file. --replace reads it again, in place of those rows."


class Imported(NamedTuple):
    """The result of an import. With `is_repeat`, the study had all of the file's rows, and no figure has changed."""

    measurements: int
    devices: int
    withdrawn_measurements: int = 0
    is_repeat: bool = False
    # Sentences on what was skipped, or stored as the file has it and may have been meant otherwise.
    notes: tuple[str, ...] = ()
    # The file's rows that the study had already.
    held_measurements: int = 0
    # The rows that were deleted because this file replaced them.
    replaced_measurements: int = 0
    skipped_rows: int = 0


def import_file(
    database: Database,
    path: Path | str,
    file_format: str | None = None,
    layout: Layout | None = None,
    lookup: Lookup | None = None,
    progress: Callable[[int], None] = lambda _: None,
    *,
    skip_bad_rows: bool = False,
    replace: bool = False,
) -> Imported:
    """Imports a file atomically. `file_format` is csv, parquet, atlas or agent, and is detected by default.

    `progress` gets the rows so far. With `replace`, attempts that the study already has take this file's details.
    """
    path, layout, lookup = Path(path), layout or Layout(), lookup or Lookup([])
    if not stat.S_ISREG(path.stat().st_mode):
        raise PinglessError(f"{path} is not a file: a folder or a pipe cannot be imported")
    try:
        contents = Contents(_open(path, file_format, layout, lookup), layout, skip_bad_rows=skip_bad_rows)
        if contents.file.own_device:
            refuse_uploaded(database, contents)
        with database.connect() as aside, database.connect() as connection, connection.transaction():
            catalogue.begin(connection)
            known = Recognition(connection, path, contents.file, layout, lookup)
            if known.repeated and not replace:
                return Imported(0, 0, is_repeat=True, notes=() if known.repeated.reading else (_READ_BEFORE_UPGRADE,))
            known.refuse_a_part()
            imported = _load(
                connection, contents, known, lookup, progress, erasure=PendingErasure(aside), replace=replace
            )
    except (ValueError, OSError, pa.ArrowException) as error:
        raise PinglessError(f"{path}: {first_line(error).rstrip('.')}. Nothing of it was imported") from error
    if imported.replaced_measurements:
        purge_files(database)
    return imported


def _open(path: Path, file_format: str | None, layout: Layout, lookup: Lookup) -> File:
    match format_of(path, file_format):
        case "csv":
            return CsvFile(path, layout)
        case "parquet":
            return ParquetFile(path, layout)
        case "atlas":
            return AtlasFile(path, lookup)
        case "agent":
            return AgentLines(path, layout)
    raise ValueError(f"its format must be csv, parquet, atlas or agent, not {file_format}")


def _load(
    connection: psycopg.Connection[Any],
    contents: Contents,
    known: Recognition,
    lookup: Lookup,
    progress: Callable[[int], None],
    *,
    erasure: PendingErasure,
    replace: bool,
) -> Imported:
    contents.name_device(connection)
    number = catalogue.add(connection, known.name, known.reading)
    loader = Loader(connection, lookup, number, erasure)
    count = attempts_total = rows_total = 0
    with closing(contents.batches()) as batches:
        for columns, hashed in batches:
            loader.load(columns, hashed.attempts)
            count += len(hashed.attempts)
            attempts_total += hashed.attempts_total
            rows_total += hashed.rows_total
            progress(count)
    notes = contents.notes()
    if (original := known.add_rows(count, attempts_total, rows_total)) and not replace:
        # The file is a copy of an earlier one, and rolling back is far quicker than matching each of its rows.
        connection.execute("ROLLBACK AND CHAIN")
        catalogue.add_digests(connection, original.id, known.digests)
        return Imported(0, 0, is_repeat=True, skipped_rows=contents.skipped.rows)

    loader.note_attempts()
    catalogue.add_digests(connection, number, [*known.digests, *known.inherited_digests()])
    lookup_sources.record(connection, lookup.sources)
    # This also makes withdrawals wait, so that none misses a row that is being moved back from the archive.
    withdrawn = tombstones.delete_withdrawn(connection)
    outcome = deduplicate(
        connection,
        catalogue.rows_by_day(connection, known.earlier, number, loader.known_devices),
        known.earlier,
        number,
        period=None if known.earlier else loader.period,
        new_details_win=replace or bool(known.earlier),
        is_own=contents.file.own_device is not None,
    )
    catalogue.finish(connection, known.earlier, number, loader.device_ids.values(), outcome.sessions)
    erasure.cancel(connection)
    if outcome.differing:
        notes.append(
            f"the study has {outcome.differing:,} of these attempts with other details, such as the ISP, and keeps "
            "those. --replace takes this file's."
        )
    added = count - withdrawn.measurements - outcome.held
    return Imported(
        measurements=added,
        devices=len(loader.device_ids) - withdrawn.devices if added else 0,
        withdrawn_measurements=withdrawn.measurements,
        is_repeat=outcome.held > 0 and not added and not outcome.removed,
        notes=tuple(notes),
        held_measurements=outcome.held,
        replaced_measurements=outcome.removed,
        skipped_rows=contents.skipped.rows,
    )
