"""Reads a study's status from its database, with no need for a running server."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from psycopg.rows import dict_row

from pingless import archive
from pingless.service.monitoring import obstacles
from pingless.storage import lookup_sources
from pingless.storage.database import Database
from pingless.storage.disk import Disk
from pingless.storage.pool import Connection
from pingless.storage.terms import current_terms

_QUERY = Path(__file__).with_suffix(".sql").read_bytes()


async def quick_status(connection: Connection, consent_version: str) -> dict[str, Any]:
    """Reads the device counts and other figures that are cheap enough for every scrape of the metrics."""
    async with connection.cursor(row_factory=dict_row) as cursor:
        await cursor.execute(_QUERY, {"consent_version": consent_version})
        return (await cursor.fetchall())[0]


def study_status(database: Database, disk: Disk) -> dict[str, Any]:
    terms = database.run(current_terms)
    status = {
        "study": terms.name,
        "trial": terms.is_trial,
        "consent_version": terms.consent_version,
        "retention_days": terms.retention_days,
        "end_date": terms.end_date,
        "ended": terms.has_ended,
        **database.run(lambda connection: quick_status(connection, terms.consent_version)),
    }
    if status["last_upload"]:
        status["last_upload"] = f"{status['last_upload'].astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    with database.connect() as connection:
        status["records"], archived, status["records_rejected"], status["records_dropped"] = map(
            int,
            connection.execute(
                f"SELECT (SELECT count(*) FROM measurements) + ({archive.COUNT_ROWS}), ({archive.COUNT_ROWS}), "
                "coalesce(sum(rejected_records), 0), coalesce(sum(dropped_records), 0) FROM batches"
            ).fetchall()[0],
        )
        sources = lookup_sources.newest(connection)
        ((size,),) = connection.execute("SELECT coalesce(sum(bytes), 0)::bigint FROM archive_files")
        kept = {"archive": archive.url(connection), "records_archived": archived, "archive_bytes": size}
    for kind in ("asn", "country"):
        edition, built_at = sources.get(kind, (None, None))
        status[f"{kind}_database"] = edition
        status[f"{kind}_database_age_days"] = max(0, (datetime.now(UTC) - built_at).days) if built_at else None
    room = database.run(disk.of(database).room)
    obstacle = database.run(lambda connection: obstacles.find(connection, room, by_writing=True))
    return (
        status
        | kept
        | {
            "disk_free_bytes": database.folder and shutil.disk_usage(database.folder).free,
            "disk_reserve_bytes": room.reserve if room else None,
            "room_for_uploads_bytes": room.for_uploads if room else None,
            "uploads_refused": obstacles.SIMULATION if status["devices_synthetic"] else obstacle,
        }
    )
