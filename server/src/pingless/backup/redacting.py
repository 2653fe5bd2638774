"""Rewrites a backup without the devices that have withdrawn since it was taken."""

import hashlib
import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path

from pingless.backup.manifest import BLOCK_BYTES, FILES, MANIFEST, Connection, Manifest, new_zip, opened, write_table
from pingless.files.atomic import replacing

# A row's cells by column, in COPY's text format.
_Row = dict[str, bytes]


def tombstones_to_redact(connection: Connection, path: Path) -> dict[bytes, bytes] | None:
    """The tombstones to give `redact`, or None if the backup holds nothing that has been deleted."""
    with opened(path) as (zipped, manifest):
        old = _Contents(zipped, manifest)
        tombstones = _withdrawn(connection, old)
        return tombstones if tombstones or old.rows("archive_deletions") else None


def redact(path: Path, tombstones: dict[bytes, bytes]) -> None:
    """Rewrites a backup without these devices. The old file stays until the new one is complete."""
    with replacing(path) as file, opened(path) as (zipped, manifest), new_zip(file) as new:
        _copy_without(_Contents(zipped, manifest), tombstones, new)


class _Contents:
    def __init__(self, zipped: zipfile.ZipFile, manifest: Manifest) -> None:
        self.zipped = zipped
        self.manifest = manifest

    def lines(self, table: str) -> Iterator[bytes]:
        """Yields a table's rows, one to a line: COPY escapes the tabs and line breaks within a cell."""
        with io.BufferedReader(self.zipped.open(f"{table}.tsv"), BLOCK_BYTES) as member:  # type: ignore[type-var]
            yield from member

    def rows(self, table: str) -> list[_Row]:
        columns = self.manifest.tables[table].columns
        return [dict(zip(columns, line[:-1].split(b"\t"), strict=True)) for line in self.lines(table)]

    def cells(self, table: str, column: str) -> Iterator[tuple[bytes, bytes]]:
        """Yields (the cell of `column`, the whole line) for each row."""
        place = self.manifest.tables[table].columns.index(column)
        return ((line.split(b"\t", place + 1)[place].rstrip(b"\n"), line) for line in self.lines(table))

    def without(self, table: str, column: str, values: Iterable[bytes]) -> Iterator[bytes]:
        unwanted = set(values)
        return (line for cell, line in self.cells(table, column) if cell not in unwanted)


def _withdrawn(connection: Connection, old: _Contents) -> dict[bytes, bytes]:
    """The tombstone of each of the backup's devices that has one, by the device's number in the backup."""
    with connection.transaction():
        connection.execute("CREATE TEMPORARY TABLE backed_up (id integer, source text, name text) ON COMMIT DROP")
        with connection.cursor().copy("COPY backed_up FROM STDIN") as copy:
            copy.write(b"".join(_line(row[name] for name in ("id", "source", "name")) for row in old.rows("devices")))
        found = connection.execute(
            "SELECT id, key_hash FROM backed_up JOIN withdrawals ON key_hash = tombstone_of(source, name)"
        )
        return {b"%d" % device_id: tombstone for device_id, tombstone in found}


def _copy_without(old: _Contents, tombstones: dict[bytes, bytes], new: zipfile.ZipFile) -> None:
    """Copies the tables without the devices, doing by hand what foreign keys and triggers do in a database."""
    manifest = old.manifest.model_copy(deep=True)
    holdings = old.rows("archive_holdings")
    manifest.archived_rows = sum(int(row["rows"]) for row in holdings if row["device_id"] not in tombstones)
    deleted = [*old.rows("archive_deletions"), *(row for row in holdings if row["device_id"] in tombstones)]
    imports = zip(old.cells("import_attempts", "import_id"), old.cells("import_attempts", "device_id"), strict=True)
    kept_imports = {import_id for (import_id, _), (device_id, _) in imports if device_id not in tombstones}
    emptied_imports = {import_id for import_id, _ in old.cells("import_attempts", "import_id")} - kept_imports
    changed: dict[str, Iterable[bytes]] = {
        name: old.without(name, "device_id", tombstones)
        for name, table in manifest.tables.items()
        if "device_id" in table.columns
    }
    changed |= {
        "devices": old.without("devices", "id", tombstones),
        "withdrawals": {
            *old.lines("withdrawals"),
            *(rb"\\x%s" % each.hex().encode() + b"\n" for each in tombstones.values()),
        },
        "import_files": old.without("import_files", "id", emptied_imports),
        "archive_files": _copy_files(old, deleted, new),
        "archive_deletions": [],
    }
    for name, table in manifest.tables.items():
        table.rows = write_table(new, name, changed[name] if name in changed else old.lines(name))
    new.writestr(MANIFEST, manifest.model_dump_json(indent=2))


def _copy_files(old: _Contents, deleted: list[_Row], new: zipfile.ZipFile) -> list[bytes]:
    """Copies the archive's files less the deleted rows, and returns the lines that list them."""
    from pingless.archive.writing import new_path
    from pingless.columnar.encoding import encoded, without_devices

    devices_of = defaultdict(list)
    for row in deleted:
        devices_of[row["file_id"]].append(int(row["device_id"]))
    lines = []
    for file in old.rows("archive_files"):
        content = old.zipped.read(FILES + file["path"].decode())
        if file["id"] in devices_of:
            kept = without_devices(content, devices_of[file["id"]])
            if not kept.num_rows:
                continue
            content = encoded(kept)
            path, sha256 = new_path(date.fromisoformat(file["day"].decode())), hashlib.sha256(content).hexdigest()
            listed = {"path": path, "rows": kept.num_rows, "bytes": len(content), "sha256": sha256}
            file.update({name: str(value).encode() for name, value in listed.items()})
        new.writestr(FILES + file["path"].decode(), content, zipfile.ZIP_STORED)
        lines.append(_line(file.values()))
    return lines


def _line(cells: Iterable[bytes]) -> bytes:
    return b"\t".join(cells) + b"\n"
