"""Gathers the published findings and incidents for their pages and their feed."""

from collections.abc import Sequence
from uuid import UUID

from fastapi import HTTPException

from pingless.disclosure import notices
from pingless.disclosure.notices import Notice
from pingless.disclosure.publications import Row
from pingless.service.web.results.views import Asked, View
from pingless.storage.pool import Connection

_PER_PAGE = 50
_COLUMNS = (
    *("id", "published_at", "source", "symptom", "cause", "isp", "hosting", "domain", "app", "app_version", "country"),
    *("network", "kind", "ip_version", "since", "until", "devices", "excess_ms", "low_ms", "high_ms", "expected_ms"),
    *("rate", "rate_low", "rate_high", "expected_rate", "load_direction", "sentence", "check"),
)


async def listing(connection: Connection, asked: Asked) -> View:
    found = await notices.standing(connection, _PER_PAGE + 1, (asked.page - 1) * _PER_PAGE)
    return _view("findings", found[:_PER_PAGE], has_more=len(found) > _PER_PAGE)


async def one(connection: Connection, _: Asked, name: str) -> View:
    try:
        notice = await notices.find(connection, UUID(name))
    except ValueError:
        notice = None
    if not notice:
        raise HTTPException(404, "No such finding is published.")
    if not notice.finding:
        raise HTTPException(410, "The study has retracted this finding.")
    return _view("finding", [notice])


async def feed(connection: Connection) -> View:
    ((study_id,),) = await (await connection.execute("SELECT id FROM study_identity")).fetchall()
    return _view("feed", await notices.latest_changes(connection, _PER_PAGE), study_id=study_id)


def _view(template: str, shown: Sequence[Notice], **values: object) -> View:
    rows: list[Row] = [
        each.finding | {"id": each.id, "published_at": each.published_at, "source": "+".join(each.finding["sources"])}
        for each in shown
        if each.finding
    ]
    sources = {source for row in rows for source in row["sources"]}
    return View(template, values | {"notices": shown}, sources, [row["credit"] for row in rows], _COLUMNS, rows)
