"""Freezes a study as Parquet files with a manifest, and verifies them when they are read."""

import hashlib
import json
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from pingless.deletion.leavers import copy_without_leavers
from pingless.errors import PinglessError
from pingless.files.atomic import creating_folder
from pingless.files.places import Place
from pingless.files.tables import reporting, write_parquet
from pingless.query import counting, selection
from pingless.query.dimensions import DERIVED
from pingless.query.engines import Engine
from pingless.query.engines.duckdb import DuckDB
from pingless.query.engines.parquet import FileEngine, Part
from pingless.query.filter import EVERYTHING, Filter, listed
from pingless.query.networks import claims, renaming
from pingless.query.study import Study
from pingless.record.columns import MEASUREMENT_COLUMNS, TABLES, arrow_schema, type_of

_FORMAT = 1
_MANIFEST = "manifest.json"
_COLUMNS = TABLES | {f"{name}_values": (*inputs, name) for name, inputs in DERIVED.items()}
# The other names by which a filter finds a network. A snapshot without this table has the names as they were stored.
_ALIASES = "network_aliases"
_ALIAS_COLUMNS = ("dimension", "spelling", "name")
# An older snapshot is whole without these.
_LATER_TABLES = {_ALIASES, "uncounted"}


class _Table(BaseModel):
    rows: int
    bytes: int
    sha256: str


class _Manifest(BaseModel):
    format: int
    taken_at: datetime
    versions: dict[str, str]
    selection: dict[str, Any]
    synthetic: bool
    devices: dict[str, int]
    credits: list[str]
    has_trackers: bool
    tables: dict[str, _Table]


def write_snapshot(
    study: Study, folder: str | Path, where: Filter = EVERYTHING, progress: Callable[[int], None] = lambda _: None
) -> dict[str, Any]:
    """Freezes the selected attempts, as they are at one instant, in a new or empty folder. Returns the manifest.

    The folder appears whole or not at all, and only its owner can read it, since it holds volunteers' raw rows.
    """
    if study.engine.is_counting:
        raise PinglessError("a snapshot keeps every device, and which of them count: take it outside `counting()`")
    folder = Path(folder).expanduser().resolve()
    check_unused(folder)

    def write(unfinished: Path) -> _Manifest:
        manifest = _freeze(study.engine, unfinished, where, progress)
        with (unfinished / _MANIFEST).open("w", encoding="utf-8") as file:
            print(manifest.model_dump_json(indent=2), file=file, flush=True)
            os.fsync(file.fileno())
        return manifest

    manifest = copy_without_leavers(folder, creating_folder, write, instant=study.instant, fetch=study.engine.fetch)
    return manifest.model_dump(mode="json")


def check_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PinglessError(f"{folder} exists already, and a snapshot is never overwritten: name a new folder")


def _freeze(engine: Engine, folder: Path, where: Filter, progress: Callable[[int], None]) -> _Manifest:
    taken_at = datetime.now(UTC).replace(microsecond=0)
    tables = {}
    for name, query in _queries(engine, where).items():
        with closing(engine.stream(query, _typed(_COLUMNS[name]))) as batches:
            rows = reporting(batches, progress) if name == "measurements" else batches
            tables[name] = _write(rows, _COLUMNS[name], folder / f"{name}.parquet")
    with closing(DuckDB()) as written:
        _define(written, folder, "devices")
        devices = Study(written).sources()
        _define(written, folder, "measurements")
        tables[_ALIASES] = _write(_aliases(engine, written), _ALIAS_COLUMNS, folder / f"{_ALIASES}.parquet")
    versions = {name: version(name) for name in ("pingless", "pyarrow", "duckdb")} | engine.versions()
    return _Manifest(
        format=_FORMAT,
        taken_at=taken_at,
        versions=versions,
        selection=vars(where) | {"only": listed(where.only), "without": listed(where.without)},
        synthetic="synthetic" in devices,
        devices=devices,
        credits=engine.credits(),
        has_trackers=engine.has_trackers(),
        tables=tables,
    )


def _aliases(engine: Engine, written: Engine) -> Generator[pa.RecordBatch]:
    """Lists the other names of each network that the written rows have."""
    for dimension in renaming.NAMED:
        present = {name for (name,) in written.fetch(f"SELECT DISTINCT {dimension} FROM measurements")}
        aliases = sorted(alias for alias in claims.naming(engine, dimension).aliases if alias[1] in present)
        rows = [dict(zip(_ALIAS_COLUMNS, (dimension, *alias), strict=True)) for alias in aliases]
        yield pa.RecordBatch.from_pylist(rows, arrow_schema(_typed(_ALIAS_COLUMNS)))


def _queries(engine: Engine, where: Filter) -> dict[str, str]:
    """The query for each table. Nothing is kept of a device, session or name that no selected attempt has."""

    def chosen(*columns: str) -> str:
        return f"({selection.records(engine, columns, where)}) AS chosen"

    def table(name: str, *conditions: str) -> str:
        columns = ", ".join(renaming.expression(engine, column) for column in _COLUMNS[name])
        joins = renaming.joins(engine, "isp") if "isp" in _COLUMNS[name] else []
        return f"SELECT {columns} FROM {' '.join([name, *joins])} WHERE {' AND '.join(conditions)}"

    devices = f"(SELECT DISTINCT device_id FROM {chosen('device_id')})"
    sessions = f"(SELECT DISTINCT device_id, session_id FROM {chosen('device_id', 'session_id')}) AS used"
    is_used = "used.device_id = sessions.device_id AND used.session_id = sessions.session_id"
    return {
        "measurements": selection.records(engine, MEASUREMENT_COLUMNS, where),
        "devices": table("devices", f"id IN {devices}"),
        # Devices that count as one that is not selected take the number of their first instead.
        "uncounted": f"""
            SELECT device_id, reason, CASE WHEN counts_as IS NULL OR counts_as IN {devices} THEN counts_as
                ELSE min(device_id) OVER (PARTITION BY counts_as) END AS counts_as
            FROM uncounted WHERE device_id IN {devices}
        """,
        "sessions": table("sessions", f"EXISTS (SELECT 1 FROM {sessions} WHERE {is_used})"),
        "coverage": table("coverage", f"device_id IN {devices}", *selection.period(engine, "start", where)),
        **{
            f"{name}_values": f"SELECT DISTINCT * FROM {chosen(*inputs, name)} WHERE {name} IS NOT NULL"
            for name, inputs in DERIVED.items()
        },
    }


def _typed(names: Sequence[str]) -> dict[str, str]:
    return {name: type_of(name) for name in names}


def _write(batches: Iterable[pa.RecordBatch], names: Sequence[str], path: Path) -> _Table:
    with path.open("wb") as file:
        rows = write_parquet(file, arrow_schema(_typed(names)), batches)
        file.flush()
        os.fsync(file.fileno())
    return _Table(rows=rows, bytes=path.stat().st_size, sha256=_checksum(path))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _define(engine: FileEngine, folder: Path, table: str) -> None:
    engine.define(table, _COLUMNS.get(table, _ALIAS_COLUMNS), [Part(Place(folder), [f"{table}.parquet"])])


def read_snapshot(folder: Path, engine: FileEngine) -> None:
    """Verifies the files, and gives them to the engine."""
    manifest = _read_manifest(folder)
    lacking = _LATER_TABLES - manifest.tables.keys()
    paths = {name: folder / f"{name}.parquet" for name in (*_COLUMNS, _ALIASES) if name not in lacking}
    for name, path in paths.items():
        if name not in manifest.tables or not path.is_file():
            raise PinglessError(f"the snapshot in {folder} is incomplete: it lacks {path.name}")
        if _checksum(path) != manifest.tables[name].sha256:
            raise PinglessError(f"{path} has changed since the snapshot was taken: its checksum is not the manifest's")
    for name, path in paths.items():
        _define(engine, folder, name)
        ((rows,),) = engine.fetch(f"SELECT count(*) FROM {name}")
        if rows != manifest.tables[name].rows:
            raise PinglessError(f"{path} has {rows:,} rows, and the manifest says {manifest.tables[name].rows:,}")
    if _ALIASES in paths:
        aliases = engine.fetch(f"SELECT * FROM {_ALIASES}")
        for dimension in renaming.NAMED:
            claims.freeze(engine, dimension, [(spelling, name) for of, spelling, name in aliases if of == dimension])
    if "uncounted" in lacking:
        counting.freeze_all_as_counted(engine)
    engine.known_credits, engine.knows_trackers = manifest.credits, manifest.has_trackers


def _read_manifest(folder: Path) -> _Manifest:
    path = folder / _MANIFEST
    if not path.is_file():
        raise PinglessError(f"{folder} is not a snapshot: it has no {_MANIFEST}")
    try:
        fields = json.loads(path.read_bytes())
        if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > _FORMAT:
            raise PinglessError(f"the snapshot in {folder} is newer than this program: upgrade Pingless")
        return _Manifest.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise PinglessError(f"{path} is damaged: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise PinglessError(f"{path} is damaged: it is not JSON") from error
