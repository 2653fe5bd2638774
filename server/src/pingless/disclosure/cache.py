"""Serves published months from memory, since anyone may ask for them at any rate."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from pingless.disclosure import publications
from pingless.disclosure.publications import Edition, Publication
from pingless.storage.pool import Connection, SingleConnection
from pingless.v1 import study_pb2 as pb

_T = TypeVar("_T")

_MONTHS_KEPT = 12
# An agent accepts an answer of 1 MiB.
_MOST_BYTES = 1_000_000
_SOURCES = ("agent", "import", "synthetic")


class PublicationCache(Generic[_T]):
    """Caches the latest editions that were asked for, each in the form that `prepare` gives it."""

    def __init__(self, shared_connection: SingleConnection, prepare: Callable[[Edition, Publication], _T]) -> None:
        self._shared_connection = shared_connection
        self._prepare = prepare
        self._prepared: dict[Edition, _T] = {}

    async def editions(self) -> list[Edition]:
        return await self._shared_connection.run(publications.editions)

    async def get(self, edition: Edition) -> _T:
        if edition in self._prepared:
            return self._prepared[edition]

        async def prepared(connection: Connection) -> _T:
            # Another caller may have prepared it while this one waited for the connection.
            if edition not in self._prepared:
                publication = await publications.read(connection, edition.month)
                self._prepared[edition] = await asyncio.to_thread(self._prepare, edition, publication)
                if len(self._prepared) > _MONTHS_KEPT:
                    del self._prepared[next(iter(self._prepared))]
            return self._prepared[edition]

        return await self._shared_connection.run(prepared)


def for_agents(edition: Edition, publication: Publication) -> pb.GetPublishedResponse:
    """Builds the published figures that agents get. They come from one source: volunteers' if there are any."""
    rows = [row for row in publication.figures if (row["table"], row["kind"]) == ("apps_by_isp", "tcp")]
    source = next((each for each in _SOURCES if any(row["source"] == each for row in rows)), None)
    answer = pb.GetPublishedResponse(
        month=edition.month, synthetic=source == "synthetic", attribution=publication.credit or ""
    )
    room = _MOST_BYTES - answer.ByteSize()
    rows = [row for row in rows if row["source"] == source and row["app"] and row["isp"]]
    rows.sort(key=lambda row: -row["devices"])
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
