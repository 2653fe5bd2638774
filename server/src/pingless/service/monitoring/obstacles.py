"""Why a database that answers cannot store uploads. Anyone may read these reasons, so they hold no details."""

import psycopg

from pingless.storage.disk import Room
from pingless.storage.pool import Connection

RESERVE = "the database's disk is down to its reserve"
FULL = "the database's disk is full"
READ_ONLY = "the database is read-only"
FAILING = "the database fails to write"
SIMULATION = "the study holds a simulation"

_MAY_WRITE = "SELECT current_setting('transaction_read_only') = 'off' AND has_table_privilege('measurements', 'INSERT')"
# Writes a megabyte of new pages, since changing an existing page still works on a full disk.
_WRITE = "CREATE TEMPORARY TABLE room ON COMMIT DROP AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)"


async def find(connection: Connection, room: Room | None, by_writing: bool) -> str | None:
    if await (await connection.execute(_MAY_WRITE)).fetchall() != [(True,)]:
        return READ_ONLY
    if obstacle := in_room(room):
        return obstacle
    try:
        if by_writing:
            await connection.execute(_WRITE)
    except psycopg.errors.InsufficientPrivilege:
        # A role that cannot create temporary tables may still store uploads. The next upload will show.
        return None
    except psycopg.Error as error:
        if obstacle := in_error(error):
            return obstacle
        raise
    return None


def in_room(room: Room | None) -> str | None:
    if room is None or room.for_uploads:
        return None
    return RESERVE if room.free else FULL


def in_error(error: psycopg.Error) -> str | None:
    if isinstance(error, psycopg.errors.DiskFull):
        return FULL
    if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
        return READ_ONLY
    # A lost connection is an outage, and a deadlock or a shutdown passes.
    return FAILING if error.sqlstate and not error.sqlstate.startswith(("08", "40", "57P")) else None
