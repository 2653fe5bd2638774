"""Lists the network names in an upload, and fills in the ISP of earlier records when it arrives late."""

import time
from pathlib import Path

from pingless.record.rows import BatchRows, SessionRow
from pingless.storage.pool import Connection

_RENAME = Path(__file__).with_name("rename_records.sql").read_text("utf-8")
_FIELDS = ("dimension", "asn", "name", "country", "carrier_code", "day", "by_carrier_code")
_DAY_S = 86_400
# A device can claim any carrier, and every query reads the list, so it is capped well above what a phone meets.
# Rows whose name is not listed keep that name.
_MOST_ISPS_IN_BATCH = 100
MOST_ISPS_OF_DEVICE = 500
# Caps the sessions renamed by one upload, as each is compared with each record. Real ones are all on one network.
_MOST_LATE_SESSIONS = 100


def names_in(batch: BatchRows) -> list[dict[str, object]]:
    """The batch's ISPs and hosting networks, for `network_names`."""
    last_day = batch.days[1] if batch.days else int(time.time()) // _DAY_S
    isps = dict.fromkeys(
        ("isp", row["asn"] or 0, row["isp"], row["country"] or "", _home_carrier(row), last_day, _is_coded(row))
        for row in batch.sessions
        if row["isp"]
    )
    hostings = [("hosting", each.asn, each.name, "", "", each.last_day, False) for each in batch.hostings]
    return [dict(zip(_FIELDS, row, strict=True)) for row in (*list(isps)[:_MOST_ISPS_IN_BATCH], *hostings)]


def _is_coded(session: SessionRow) -> bool:
    return bool(session["isp_grade"] == "carrier_code")


def _home_carrier(session: SessionRow) -> str:
    return "" if session["roaming"] else session["carrier_code"] or ""


async def rename_records(connection: Connection, device_id: int, named: list[int], current: set[int]) -> int:
    """Gives the last week's records of the `named` sessions their new ISP, if it is `current`. Returns how many."""
    latest = sorted(current.intersection(named))[-_MOST_LATE_SESSIONS:]
    values = {"device_id": device_id, "named": named, "latest": latest}
    return (await connection.execute(_RENAME, values)).rowcount
