"""Lists the network names in an upload, and fills in the ISP of earlier records when it arrives late."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pingless.record.rows import BatchRows, SessionRow
from pingless.storage.pool import Connection

_LIST_NAMES = Path(__file__).with_name("list_names.sql").read_text("utf-8")
_FIELDS = ("dimension", "asn", "name", "country", "carrier_code", "day")
_DAY_S = 86_400
# A device can invent ISP names, and every query reads the list, so it is capped well above what a phone meets. Rows
# whose name is not listed keep that name.
_MOST_ISPS_IN_BATCH = 100
_MOST_ISPS_OF_DEVICE = 500
# Caps the sessions renamed by one upload, as each is compared with each record. Real ones are all on one network.
_MOST_LATE_SESSIONS = 100

# The bound on time keeps this from reading all that the device has ever sent.
_RENAME = """
UPDATE measurements AS m
SET isp = s.isp, country = s.country,
    resolver = CASE WHEN m.resolver = 'public' AND m.hosting_asn = s.asn THEN 'isp' ELSE m.resolver END
FROM sessions AS s
WHERE s.device_id = %(device_id)s AND s.session_id = ANY (%(sessions)s)
    AND m.device_id = %(device_id)s AND m.session_id = s.session_id AND m.time > now() - interval '7 days'
"""


async def list_names(connection: Connection, device_id: int, batch: BatchRows) -> None:
    """Adds the batch's ISPs and hosting networks to `network_names`. Call it before the batch's number is stored."""
    hostings, last_day = [], int(time.time()) // _DAY_S
    if batch.record_count:
        times, numbers, names = (batch.measurements[name] for name in ("time", "hosting_asn", "hosting"))
        days = _values(times) // (_DAY_S * 1_000_000)
        latest_first = np.argsort(-days, kind="stable")
        asns, places = np.unique(_values(numbers)[latest_first], return_index=True)
        last_day = int(days.max())
        hostings = [
            ("hosting", asn, names[row].as_py(), "", "", int(days[row]))
            for asn, row in zip(asns.tolist(), latest_first[places].tolist(), strict=True)
            if asn and names[row].is_valid
        ]
    isps = dict.fromkeys(
        ("isp", row["asn"] or 0, row["isp"], row["country"] or "", _home_carrier(row), last_day)
        for row in batch.sessions
        if row["isp"]
    )
    rows = [dict(zip(_FIELDS, row, strict=True)) for row in (*list(isps)[:_MOST_ISPS_IN_BATCH], *hostings)]
    values = {"device_id": device_id, "names": json.dumps(rows), "most_isps": _MOST_ISPS_OF_DEVICE}
    await connection.execute(_LIST_NAMES, values)


def _home_carrier(session: SessionRow) -> str:
    return "" if session["roaming"] else session["carrier_code"] or ""


def _values(column: pa.Array) -> NDArray[Any]:
    """Views a 64-bit column as a NumPy array. `to_numpy` would stall the server while it imports pandas."""
    return np.frombuffer(column.buffers()[1], np.int64, len(column), 8 * column.offset)


async def rename_records(connection: Connection, device_id: int, session_ids: list[int]) -> int:
    """Gives the last week's records of these sessions the ISP that the sessions have now. Returns how many."""
    sessions = sorted(session_ids)[-_MOST_LATE_SESSIONS:]
    return (await connection.execute(_RENAME, {"device_id": device_id, "sessions": sessions})).rowcount
