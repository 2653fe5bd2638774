"""The published figures that agents fetch, served from memory since anyone may ask for them at any rate."""

import asyncio

from pingless.disclosure import publications
from pingless.disclosure.publications import Edition, Row
from pingless.storage.pool import Connection
from pingless.v1 import study_pb2 as pb

# An agent accepts an answer of 1 MiB.
_MOST_BYTES = 1_000_000
_SOURCES = ("agent", "import", "synthetic")


class LatestMonth:
    def __init__(self) -> None:
        self._edition: Edition | None = None
        self._answer = pb.GetPublishedResponse()

    async def answer(self, connection: Connection) -> pb.GetPublishedResponse:
        """The figures come from one source: volunteers' if there are any."""
        if not (editions := await publications.editions(connection)):
            return pb.GetPublishedResponse()
        if (latest := editions[-1]) != self._edition:
            rows = await publications.rows_for_agents(connection, latest.month, _SOURCES)
            self._answer, self._edition = await asyncio.to_thread(_answer, latest, rows), latest
        return self._answer


def _answer(edition: Edition, rows: list[Row]) -> pb.GetPublishedResponse:
    source = rows[0]["source"] if rows else None
    answer = pb.GetPublishedResponse(
        month=edition.month, synthetic=source == "synthetic", attribution=edition.credit or ""
    )
    room = _MOST_BYTES - answer.ByteSize()
    rows = [row for row in rows if row["source"] == source and row["app"] and row["isp"]]
    # A device looks for the name that `IdentifyNetwork` gave it, which need not be the published one.
    named = [(row, row["isp"]) for row in rows] + [(row, name) for row in rows for name in row.get("other_names", [])]
    for row, isp in named:
        figures = {"devices": row["devices"], "median_ms": int(row["device_median_ms"])}
        asns = row.get("asns", []) if isp == row["isp"] else []
        group = pb.PublishedGroup(app=row["app"], isp=isp, country=row["country"] or "", asns=asns, **figures)
        if (room := room - group.ByteSize() - 3) < 0:
            break
        answer.groups.append(group)
    return answer
