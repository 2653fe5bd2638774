"""Lists the network names in an upload, and fills in the ISP of earlier records when it arrives late."""

import time
from pathlib import Path

from pingless.record.rows import BatchRows, SessionRow
from pingless.storage.pool import Connection

_RENAME = Path(__file__).with_name("rename_records.sql").read_text("utf-8")
_FIELDS = ("dimension", "asn", "name", "country", "carrier_code", "day")
_DAY_S = 86_400
# A device can invent ISP names, and every query reads the list, so it is capped well above what a phone meets. Rows
# whose name is not listed keep that name.
_MOST_ISPS_IN_BATCH = 100
MOST_ISPS_OF_DEVICE = 500
# Caps the sessions renamed by one upload, as each is compared with each record. Real ones are all on one network.
_MOST_LATE_SESSIONS = 100


def names_in(batch: BatchRows) -> list[dict[str, object]]:
    """The batch's ISPs and hosting networks, for `network_names`."""
    last_day = batch.days[1] if batch.days else int(time.time()) // _DAY_S
    isps = dict.fromkeys(
        ("isp", row["asn"] or 0, row["isp"], row["country"] or "", _home_carrier(row), last_day)
        for row in batch.sessions
        if row["isp"]
    )
    hostings = [("hosting", each.asn, each.name, "", "", each.last_day) for each in batch.hostings]
    return [dict(zip(_FIELDS, row, strict=True)) for row in (*list(isps)[:_MOST_ISPS_IN_BATCH], *hostings)]


def _home_carrier(session: SessionRow) -> str:
    return "" if session["roaming"] else session["carrier_code"] or ""


async def rename_records(connection: Connection, device_id: int, session_ids: list[int]) -> int:
    """Gives the last week's records of these sessions the ISP that the sessions have now. Returns how many."""
    values = {"device_id": device_id, "named": session_ids, "latest": sorted(session_ids)[-_MOST_LATE_SESSIONS:]}
    return (await connection.execute(_RENAME, values)).rowcount
