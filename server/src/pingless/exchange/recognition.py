"""Recognises a file that was imported before: by its bytes, or by its attempts if it was saved in another way."""

import hashlib
import json
import shlex
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import psycopg

from pingless.exchange import catalogue
from pingless.exchange.catalogue import Import
from pingless.exchange.cells import File
from pingless.exchange.layout import Layout
from pingless.geoip import Lookup

# A digest's first byte says what it is of: the file's bytes, those and how they were read, its attempts, or its rows.
_BYTES, _READ_BYTES, _ATTEMPTS, _ROWS = b"b", b"f", b"a", b"r"
_PAIRS = {"columns": "--column", "constants": "--set", "units": "--unit"}
_OLD_FIELDS = ("columns", "constants", "timezone", "date_order", "decimal", "encoding", "missing")
_BLOCK_BYTES = 1 << 20


class Recognition:
    """Matches one file with earlier imports: `repeated` read it in the same way, and it replaces those in `earlier`."""

    def __init__(
        self, connection: psycopg.Connection[Any], path: Path, file: File, layout: Layout, lookup: Lookup
    ) -> None:
        self._connection, self._has_lookup = connection, bool(lookup.sources)
        self.name = path.name.encode(errors="replace").decode()
        self.reading = {
            "flags": _flags(layout),
            "rtt_ms": file.titles.get("rtt_ms"),
            "constants": dict(layout.constants),
            "lookup": sorted(f"{source.edition} {source.built_at:%F %T}" for source in lookup.sources),
            "is_own": file.own_device is not None,
        }
        old_readings = list(_old_readings(layout)) if catalogue.has_old_files(connection) else []
        of_bytes, *old = _digests(path, ["", *old_readings])
        of_read_bytes = hashlib.sha256(of_bytes + json.dumps(self.reading).encode()).digest()
        self.digests = [_BYTES + of_bytes, _READ_BYTES + of_read_bytes]
        # The import that read the same bytes with the same flags. An earlier release had no --unit.
        repeated = catalogue.with_digests(connection, self.digests[1], *old[: not layout.units])
        self.repeated = repeated[0] if repeated else None
        self.earlier = self._corrected(catalogue.with_digests(connection, self.digests[0]))
        self.earlier += catalogue.with_digests(connection, *old)

    def refuse_a_part(self) -> None:
        for each in self.earlier:
            if len(each.old_files) > 1:
                raise ValueError(
                    f"it was imported before the upgrade, and its rows cannot be told from other files' of the same "
                    f"devices. `pingless imports undo {each.id}` takes all {len(each.old_files):,} out, to import anew"
                )

    def add_rows(self, count: int, attempts_total: int, rows_total: int) -> Import | None:
        """Adds the digests of the file's rows. Returns the import of which the file is only a copy, if there is one."""
        attempts, rows = (count.to_bytes(8) + (total % 2**64).to_bytes(8) for total in (attempts_total, rows_total))
        self.digests += [_ATTEMPTS + attempts, _ROWS + rows]
        alike = catalogue.with_digests(self._connection, _ATTEMPTS + attempts)
        self.earlier += [each for each in alike if each not in self.earlier]
        if len(self.earlier) != 1 or _ROWS + rows not in (only := self.earlier[0]).digests or not only.reading:
            return None
        # Importing again without --geoip must not lose the names that it gave the first time.
        return None if self._has_lookup and only.reading["lookup"] != self.reading["lookup"] else only

    def inherited_digests(self) -> list[bytes]:
        """The byte digests of the imports that this file replaces, kept so that those copies are still recognised."""
        return [digest for each in self.earlier if each.reading for digest in each.digests if digest[:1] == _BYTES]

    def _corrected(self, same_bytes: list[Import]) -> list[Import]:
        """Which imports of the same bytes this one replaces: not those of another column, such as DNS's times."""
        readings = [(each, each.reading or {}) for each in same_bytes]
        constants: Any = self.reading["constants"]
        same_column = [each for each, reading in readings if reading["rtt_ms"] == self.reading["rtt_ms"]]
        same_meaning = [
            each
            for each, reading in readings
            if all(constants.get(name, value).lower() == value.lower() for name, value in reading["constants"].items())
        ]
        return same_column or same_meaning[-1:]


def _flags(layout: Layout) -> str:
    """The command-line flags that give this layout."""
    words = []
    for name in (field.name for field in fields(layout)):
        value = getattr(layout, name)
        if name in _PAIRS:
            words += [word for key in sorted(value) for word in (_PAIRS[name], f"{key}={value[key]}")]
        elif value != getattr(Layout(), name):
            words += [f"--{name.replace('_', '-')}", value]
    return shlex.join(words)


def _old_readings(layout: Layout) -> Iterator[str]:
    """What an earlier release hashed before a file's bytes: for these flags, for none, and for each one left out."""
    fewer = [replace(layout, **{name: getattr(Layout(), name)}) for name in _OLD_FIELDS]
    for name in ("columns", "constants"):
        pairs = getattr(layout, name)
        changes: list[Any] = [{name: {key: pairs[key] for key in pairs if key != left_out}} for left_out in pairs]
        fewer += [replace(layout, **change) for change in changes]
    for each in (layout, Layout(), *fewer):
        yield f"Layout({', '.join(f'{name}={getattr(each, name)!r}' for name in _OLD_FIELDS)})"


def _digests(path: Path, prefixes: list[str]) -> list[bytes]:
    hashers = [hashlib.sha256(prefix.encode()) for prefix in dict.fromkeys(prefixes)]
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            for hasher in hashers:
                hasher.update(block)
    return [hasher.digest() for hasher in hashers]
