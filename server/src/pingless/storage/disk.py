"""The database's free space. PostgreSQL does not report it, so it comes from the disk or from a given size."""

import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from pingless.record.addresses import is_this_machine
from pingless.storage.data_folder import DATA_DIRECTORY
from pingless.storage.database import Database
from pingless.storage.pool import Connection

_RESERVE_PART = 1 / 5
_LEAST_RESERVE = 64 << 20
_MOST_RESERVE = 2 * 10**9
_log = logging.getLogger(__name__)


class Room(NamedTuple):
    free: int
    # Kept for deletions, retention and PostgreSQL's own log, all of which write before they free anything.
    reserve: int

    @property
    def for_uploads(self) -> int:
        return max(0, self.free - self.reserve)


@dataclass(frozen=True)
class Disk:
    # A folder on the database's file system, or the size that the database may grow to. None if neither is known.
    place: Path | int | None = None
    # The bytes that uploads may not use. If None, it is derived from the disk's size.
    reserve: int | None = None

    def of(self, database: Database) -> Self:
        """A copy whose `place`, if none was given, is the database's own folder when that is on this machine."""
        place = self.place if self.place is not None else database.folder or _data_directory(database)
        return type(self)(place, self.reserve)

    def room_in_folder(self) -> Room | None:
        """Reads the free space if `place` is a folder. It is cheap enough to call for each upload."""
        if not isinstance(self.place, Path):
            return None
        try:
            total, _, free = shutil.disk_usage(self.place)
        except OSError as error:
            _log.warning("Cannot tell how much room the database has: %s", error)
            return None
        return self._room(total, free)

    async def room(self, connection: Connection) -> Room | None:
        if not isinstance(self.place, int):
            return self.room_in_folder()
        ((used,),) = await (await connection.execute("SELECT pg_database_size(current_database())")).fetchall()
        return self._room(self.place, max(0, self.place - used))

    def _room(self, total: int, free: int) -> Room:
        usual = min(max(_LEAST_RESERVE, int(total * _RESERVE_PART)), _MOST_RESERVE)
        return Room(free, usual if self.reserve is None else self.reserve)


def _data_directory(database: Database) -> Path | None:
    with database.connect() as connection:
        row = connection.execute(DATA_DIRECTORY).fetchone()
        host = connection.info.host
    is_here = row and (host.startswith("/") or is_this_machine(host)) and os.access(row[0], os.F_OK)
    return Path(row[0]) if row and is_here else None
