"""The archive's catalogue: where the archive is, and which files the database lists. Migration 0012 has the tables."""

import hashlib
import io
import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

import psycopg

from pingless.errors import PinglessError
from pingless.storage.data_folder import DATA_DIRECTORY, folder_of
from pingless.storage.database import Database
from pingless.terms import LATE_UPLOAD_DAYS

if TYPE_CHECKING:
    from pingless.files.places import Place

# The file that identifies an archive. Spark and other Parquet readers skip names that begin with an underscore.
MARKER = "_pingless.json"
ARCHIVE_AFTER_DAYS = LATE_UPLOAD_DAYS
_FORMAT = 1
_INSIDE = "./"

# Gives a row if the archive's files still hold deleted rows, or unlisted files remain to be removed.
NEEDS_PURGING = "SELECT WHERE EXISTS (SELECT FROM archive_deletions) OR EXISTS (SELECT FROM archive_leftovers)"
# Counts the archived rows. A condition on `device_id` can be appended.
COUNT_ROWS = "SELECT coalesce(sum(rows), 0) FROM archive_holdings"

_Connection = psycopg.Connection[Any]


class File(NamedTuple):
    id: int
    day: date
    path: str
    rows: int
    sha256: str
    # The devices that have been deleted, but whose rows are still in the file.
    deleted: list[int]

    def read(self, place: "Place") -> bytes:
        content = place.read(self.path)
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise PinglessError(
                f"{self.path} in {place} is damaged: its checksum has changed. Restore it from a backup"
            )
        return content

    def is_intact(self, place: "Place") -> bool:
        try:
            self.read(place)
        except PinglessError:
            return False
        return True


class _Registered(NamedTuple):
    id: str
    url: str


def files(connection: _Connection) -> list[File]:
    found = connection.execute("""
        SELECT id, day, path, rows, sha256, ARRAY(SELECT device_id FROM archive_deletions WHERE file_id = id ORDER BY 1)
        FROM archive_files ORDER BY day, id
    """)
    return [File(*row) for row in found]


def has_files(connection: _Connection) -> bool:
    return bool(connection.execute("SELECT FROM archive_files LIMIT 1").rowcount)


def url(connection: _Connection) -> str | None:
    known = _registered(connection)
    return known.url if known else None


def default_url(connection: _Connection, database: Database) -> str | None:
    """The default archive of a private database that has none yet: a folder inside its own. Otherwise None."""
    return str(database.folder / "archive") if database.folder and not url(connection) else None


def place(connection: _Connection, given: str | None = None) -> "Place":
    """Opens the study's archive, or creates it at `given`, or follows it there if it has been copied there.

    An existing archive must have this database's marker, so an unmounted disk is never taken for an empty archive.
    """
    from pingless.files.places import Place

    known = _registered(connection)
    if not (wanted := given or (known and known.url)):
        raise PinglessError("the study has no archive yet: name a folder or an object store's URL for it")
    found = Place(wanted)
    marked = _marker_ids(found)
    if not marked and given and not (has_files(connection) or connection.execute(NEEDS_PURGING).rowcount):
        return _claim(connection, found)
    if not known or known.id not in marked:
        whose = "has an archive that is not this database's" if marked else "has no archive"
        hint = f"This study's was last in {known.url}" if known else "Name an empty place"
        raise PinglessError(f"{found} {whose}. {hint}")
    if found.resolved != Place(known.url).resolved:
        _follow(connection, known, found)
    return found


def place_to_write(connection: _Connection, given: str | None = None) -> "Place":
    """Opens the archive like `place`, but refuses to let a copied private database change the original's archive."""
    found = place(connection, given)
    if original := shared_with(connection):
        raise PinglessError(
            f"{found} is the archive of the study in {original}, of which this is a copy. Copy the archive too and "
            f"name that with `archive --to`, or remove {original} if this folder has replaced it"
        )
    connection.execute(f"UPDATE archive_place SET data_directory = coalesce(({DATA_DIRECTORY}), data_directory)")
    return found


def shared_with(connection: _Connection) -> Path | None:
    """The folder that this private database was copied from, if it still exists and both have the same archive."""
    row = connection.execute("SELECT data_directory FROM archive_place WHERE NOT starts_with(url, %s)", [_INSIDE])
    (last_writer,) = row.fetchone() or (None,)
    ours, original = _private_folder(connection), folder_of(Path(last_writer)) if last_writer else None
    return original if ours and original and not original.samefile(ours) else None


def has_marker(where: str) -> bool:
    from pingless.files.places import Place

    with suppress(PinglessError):
        return bool(Place(where).has(MARKER))
    return False


def _registered(connection: _Connection) -> _Registered | None:
    row = connection.execute("SELECT id::text, url FROM archive_place").fetchone()
    if row and row[1].startswith(_INSIDE) and (folder := _private_folder(connection)):
        return _Registered(row[0], str(folder / row[1]))
    return _Registered(*row) if row else None


def _register(connection: _Connection, identity: str, found: "Place") -> None:
    """Stores the archive's URL. One within a private database's folder is relative, so the folder can be copied."""
    kept, folder = found.url, _private_folder(connection)
    if folder and not found.scheme and Path(found.resolved).is_relative_to(folder):
        kept = f"{_INSIDE}{Path(found.resolved).relative_to(folder)}"
    connection.execute(
        f"INSERT INTO archive_place (id, url, data_directory) VALUES (%s, %s, ({DATA_DIRECTORY})) ON CONFLICT "
        "(is_only) DO UPDATE SET (id, url, data_directory) = (excluded.id, excluded.url, excluded.data_directory)",
        [identity, kept],
    )


def _private_folder(connection: _Connection) -> Path | None:
    """Asks PostgreSQL for the private database's folder, since a server's subprocesses are given only a URL."""
    row = connection.execute(DATA_DIRECTORY).fetchone()
    return folder_of(Path(row[0])) if row else None


def _marker_ids(found: "Place") -> set[str]:
    """Reads the ids in a place's marker: the archive's own and, after a move, the one that it had before."""
    if not found.has(MARKER):
        return set()
    try:
        marker = json.loads(found.read(MARKER))
        if marker["format"] > _FORMAT:
            raise PinglessError(f"the archive in {found} is newer than this program: upgrade Pingless")
        return {marker["id"], marker.get("was", marker["id"])}
    except (ValueError, KeyError, TypeError) as error:
        raise PinglessError(f"{MARKER} in {found} is damaged") from error


def _write_marker(found: "Place", **ids: str) -> None:
    found.write(MARKER, io.BytesIO(json.dumps({"format": _FORMAT, **ids}).encode()))


def _claim(connection: _Connection, found: "Place") -> "Place":
    if names := found.names():
        raise PinglessError(f"{found} is not empty, as a new archive must be: it has {names[0]}")
    identity = str(uuid4())
    # Store the row first: a place without its marker can be claimed again, but a marker without its row cannot.
    _register(connection, identity, found)
    _write_marker(found, id=identity)
    return found


def _follow(connection: _Connection, known: _Registered, found: "Place") -> None:
    """Checks a copy of the archive and switches to it. Its new id stops other servers from switching back."""
    from pingless.files.places import Place

    listed = files(connection)
    if missing := {file.path for file in listed} - set(found.names()):
        raise PinglessError(f"{found} is not a whole copy of the archive: it lacks {min(missing)}")
    for file in listed:
        # Accept a damaged file if the original is no better, or it would keep the other files out of reach.
        if not file.is_intact(found) and has_marker(known.url) and file.is_intact(Place(known.url)):
            raise PinglessError(f"{found} is not a whole copy of the archive: its {file.path} differs")
    identity = str(uuid4())
    _write_marker(found, id=identity, was=known.id)
    _register(connection, identity, found)


def note_leftovers(connection: _Connection, paths: Iterable[str]) -> None:
    """Marks files for removal by the next purge, unless they get listed. Commit this before writing a file."""
    connection.execute("INSERT INTO archive_leftovers SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING", [list(paths)])


def forget_leftover(connection: _Connection, path: str) -> None:
    connection.execute("DELETE FROM archive_leftovers WHERE path = %s", [path])
