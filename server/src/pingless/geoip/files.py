"""Opens one look-up file, and checks that it is intact."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import maxminddb

from pingless.errors import PinglessError
from pingless.files.scratch import scratch_folder

Kind = Literal["asn", "country"]
KINDS: tuple[Kind, ...] = ("asn", "country")

# A word in the metadata's database type, as in "GeoLite2-ASN" and "DBIP-Country-Lite".
_KIND_OF_WORD: dict[str, Kind] = {"asn": "asn", "isp": "asn", "country": "country", "city": "country"}
# Other makers use the same file format and types, with fields of their own.
_FIELDS: dict[Kind, tuple[tuple[str, ...], ...]] = {
    "asn": (("autonomous_system_number",),),
    "country": (("country", "iso_code"), ("registered_country", "iso_code")),
}
_QUICK_CHECK_NETWORKS = 20_000
_FULL_CHECK_S = 600
# Windows cannot delete a file that is mapped.
_MODE = maxminddb.MODE_MEMORY if sys.platform == "win32" else maxminddb.MODE_AUTO
# What the reader raises for a damaged tree, record or metadata.
DAMAGE = (maxminddb.InvalidDatabaseError, ValueError, TypeError, OverflowError)


class Source(NamedTuple):
    """Describes a look-up file. `attribution` is the credit that its licence asks for, or empty."""

    path: Path
    kind: Kind
    edition: str
    built_at: datetime
    attribution: str

    @property
    def is_stale(self) -> bool:
        """Whether the file is overdue. GeoLite2's licence allows 30 days; DB-IP's come out monthly, at times late."""
        days = 30 if self.edition.lower().startswith("geolite") else 45
        return datetime.now(UTC) - self.built_at > timedelta(days=days)


class Opened(NamedTuple):
    source: Source
    reader: maxminddb.Reader


def link_name(kind: Kind) -> str:
    """What `pingless geoip update` calls the newest file of this kind in its folder, whoever made it."""
    return f"{kind}.mmdb"


def open_file(path: Path, *, in_full: bool = False) -> Opened:
    """Opens a file and checks its first networks or, with `in_full`, all of them, which takes seconds."""
    try:
        # Open a copy: the reader maps its file, and the process would be killed if that were overwritten in place.
        with scratch_folder() as scratch:
            copy = shutil.copyfile(path, scratch / "copy.mmdb")
            if in_full:
                _check_in_another_process(copy)
            reader = maxminddb.open_database(copy, _MODE)
    except OSError as error:
        raise PinglessError(f"cannot read the look-up file {path}: {error.strerror or error}") from error
    except DAMAGE as error:
        raise _damaged(path) from error
    try:
        source = _describe(path, reader)
        _check(reader, _QUICK_CHECK_NETWORKS)
        _check_fields(reader, source)
    except (*DAMAGE, OSError) as error:
        raise _damaged(path) from error
    return Opened(source, reader)


def _damaged(path: Path) -> PinglessError:
    advice = ": unpack it first" if path.suffix.lower() in (".gz", ".tgz", ".zip") else ""
    return PinglessError(f"{path} is damaged or is not a MaxMind DB (.mmdb) file{advice}")


def _describe(path: Path, reader: maxminddb.Reader) -> Source:
    metadata = reader.metadata()
    edition = metadata.database_type
    if not edition.isprintable():
        raise ValueError("the database type is not a name")
    kind = next((kind for word, kind in _KIND_OF_WORD.items() if word in edition.lower()), None)
    if kind is None:
        raise PinglessError(f"{path} is a database of the type {edition!r}, not an ASN or a country database")
    return Source(path, kind, edition, datetime.fromtimestamp(metadata.build_epoch, UTC), _attribution(edition.lower()))


def _attribution(edition: str) -> str:
    if edition.startswith("geolite"):
        return "This product includes GeoLite2 Data created by MaxMind, available from https://www.maxmind.com."
    if edition.startswith("dbip") and "lite" in edition.partition("(")[0]:
        return "IP Geolocation by DB-IP (https://db-ip.com), licensed under CC BY 4.0."
    return ""


def _check(reader: maxminddb.Reader, networks: int | None) -> None:
    # A run of zeros, as an unfinished download leaves, reads as empty records.
    if {isinstance(record, dict) and bool(record) for _, record in islice(reader, networks)} != {True}:
        raise ValueError("there is no record, or an empty one")


def _check_fields(reader: maxminddb.Reader, source: Source) -> None:
    fields = _FIELDS[source.kind]
    if not any(_has(record, field) for _, record in islice(reader, _QUICK_CHECK_NETWORKS) for field in fields):
        raise PinglessError(
            f"{source.path} has no field {'.'.join(fields[0])}, so it would name nothing: use MaxMind's or DB-IP's file"
        )


def _has(record: Any, field: tuple[str, ...]) -> bool:
    return not field or (isinstance(record, dict) and field[0] in record and _has(record[field[0]], field[1:]))


def _check_in_another_process(path: Path) -> None:
    """Checks every record in a subprocess, since a thread would compete with the server for the GIL."""
    program = "import sys, maxminddb, pingless.geoip.files as f; f._check(maxminddb.open_database(sys.argv[1]), None)"
    try:
        subprocess.run(
            [sys.executable, "-P", "-c", program, path], capture_output=True, check=True, timeout=_FULL_CHECK_S
        )
    except subprocess.SubprocessError as error:
        raise ValueError("not every record can be read") from error
