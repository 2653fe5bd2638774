"""Looks for a device in every table and every file, whichever there are."""

import io
import zipfile
import zlib
from contextlib import suppress

import psycopg
from phones import NOW_S, make_batch
from psycopg import sql
from pyarrow import ArrowException, parquet

from pingless.v1.batch_pb2 import App, Coverage
from pingless.v1.record_pb2 import OWNER_KIND_APP
from pingless.v1.session_pb2 import NETWORK_TYPE_WIFI, Isp, Session

# These have nothing of a study in them, and outlast a test.
HOUSEKEEPING = {"allowances", "disk_ballast", "backup_folders", "erasures", "withdrawn_codes", "hashing_key"}
# These are made again from the measurements or by uploads. `tables_with` looks into those that have names.
COPIES = {"copied_weeks", "column_copies", "changed_days", "device_names"}


def asn_of(mark):
    return 4_200_000_000 + zlib.crc32(mark.encode()) % 90_000_000


def marked_batch(mark, number=1, count=3, time_s=NOW_S, session=1):
    """Leaves a row in each table that uploads reach, and `mark` in each text."""
    return make_batch(
        count,
        number,
        {"time_delta_s": [time_s] + [0] * (count - 1), "session": [1] * count, "domain": [1] * count},
        apps=[App(name=f"org.{mark}", version=mark, kind=OWNER_KIND_APP)],
        strings=[f"{mark}.example.org"],
        sessions=[Session(id=session, network=NETWORK_TYPE_WIFI, isp=Isp(asn=asn_of(mark), name=mark, country="SG"))],
        coverage=[Coverage(session=1, start_s=time_s, duration_s=60)],
        agent_version=mark,
    )


def contents(url):
    """Each table's rows as text, without their nulls."""
    with psycopg.connect(url) as connection:
        names = [name for (name,) in connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
        # Beside its id, a study notes that it has been restored.
        query = sql.SQL("SELECT jsonb_strip_nulls(to_jsonb(t) - 'serial' - 'enrolments_lost_since')::text FROM {} AS t")
        return {
            name: sorted(row for (row,) in connection.execute(query.format(sql.Identifier(name))))
            for name in sorted(set(names) - HOUSEKEEPING - COPIES)
        }


def files_with(folder, *marks):
    """The files under a folder, hidden ones too, that hold a mark as it is or within Parquet or ZIP."""
    found = set()
    for path in folder.rglob("*"):
        # A running PostgreSQL removes files.
        with suppress(FileNotFoundError):
            if path.is_file() and _holds(path.read_bytes(), [mark.encode() for mark in marks]):
                found.add(path)
    return found


def _holds(content, marks):
    """A half-written ZIP or Parquet file cannot be read, so it counts as holding anything."""
    try:
        if content.startswith(b"PK\3\4"):
            with zipfile.ZipFile(io.BytesIO(content)) as zipped:
                return any(_holds(zipped.read(name), marks) for name in zipped.namelist())
        if content.startswith(b"PAR1"):
            content = str(parquet.ParquetFile(io.BytesIO(content)).read().to_pydict()).encode()
    except (zipfile.BadZipFile, ArrowException, OSError):
        return True
    return any(mark in content for mark in marks)


def tables_with(url, *marks):
    # The list of public suffixes has most words in it.
    tables = contents(url) | {"public_suffixes": []}
    found = {name for name, rows in tables.items() if any(mark in row for row in rows for mark in marks)}
    with psycopg.connect(url) as connection:
        copies = connection.execute("SELECT content FROM column_copies", binary=True)
        return found | {"column_copies" for (content,) in copies if _holds(content, [m.encode() for m in marks])}
