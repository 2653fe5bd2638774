"""The results site's routes. Nothing is cached, here or by a browser, so a retraction takes effect at once."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse

from pingless.disclosure import publications
from pingless.disclosure.publications import File
from pingless.service.web.pages import HEADERS
from pingless.service.web.results import addresses, notice_views, rendering, views
from pingless.service.web.results.views import Asked, View
from pingless.service.web.site import Site
from pingless.storage.pool import Connection

# Each is given a connection, the query, and the names in its path.
_Gather = Callable[..., Awaitable[View]]
_WITH_CSV: dict[str, _Gather] = {
    "": views.overview,
    "/findings": notice_views.listing,
    "/findings/{name}": notice_views.one,
    "/countries/{code}": views.country,
    "/isps/{code}/{name}": views.isp,
    "/apps/{name}": views.app,
    "/{name}": views.month,
}
_WITHOUT_CSV: dict[str, _Gather] = {
    "/isps": partial(views.directory, table="isps"),
    "/apps": partial(views.directory, table="apps"),
    "/about": views.about,
}
_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".parquet": "application/vnd.apache.parquet",
    ".json": "application/json",
    ".zip": "application/zip",
}
_PIECE_BYTES = 64 << 10


def results(site: Site) -> APIRouter:
    router = APIRouter(prefix=addresses.ROOT, include_in_schema=False, dependencies=[Depends(site.charge_visit)])
    route, run = partial(router.api_route, methods=["GET", "HEAD"]), site.results_connection.run

    def add(path: str, gather: _Gather, *, is_csv: bool = False) -> None:
        @route(path + addresses.CSV * is_csv)
        async def answer(request: Request, asked: Annotated[Asked, Query()]) -> Response:
            names = {key: addresses.name_in(text) for key, text in request.path_params.items()}
            view = await run(lambda connection: gather(connection, asked, **names))
            return rendering.as_csv(request, view) if is_csv else rendering.as_page(site, request, view, asked)

    @route("/feed.atom")
    async def feed(request: Request) -> Response:
        return rendering.as_feed(site, request, await run(notice_views.feed))

    # The first route that fits is taken, so those that begin with a month come last.
    for path, gather in _WITHOUT_CSV.items():
        add(path, gather)
    for path, gather in _WITH_CSV.items():
        add(path, gather, is_csv=True)
        add(path, gather)

    @route("/{month}/{name}")
    async def package_file(request: Request, month: str, name: str) -> Response:
        file = await run(partial(_file, month=month, name=name))
        headers = HEADERS | {"Content-Length": str(file.size)}
        read = partial(publications.piece_of_file, month=month, name=name)
        pieces = site.in_pieces(request, read, file.size if request.method == "GET" else 0, _PIECE_BYTES)
        return StreamingResponse(pieces, 200, headers, _MEDIA_TYPES.get(Path(name).suffix, "text/plain"))

    return router


async def _file(connection: Connection, month: str, name: str) -> File:
    views.edition_of(await publications.editions(connection), month)
    for file in await publications.files(connection, month):
        if file.name == name:
            return file
    raise HTTPException(404, "That month has no such file.")
