"""The JSON API: published tables for anyone, and any figure for the holder of a token."""

import asyncio
import gzip
import io
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

import structlog
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pingless.disclosure import publications
from pingless.disclosure.publications import Edition
from pingless.errors import PinglessError
from pingless.incidents import store
from pingless.query import provenance
from pingless.service.processes import run_module
from pingless.service.transport.budget import Share
from pingless.service.web.questions import (
    DirectedQuestion,
    Findings,
    Goodput,
    IncidentQuestion,
    Incidents,
    Load,
    Month,
    Problem,
    PublicTables,
    Question,
    Summary,
    SummaryQuestion,
)
from pingless.service.web.site import Site
from pingless.storage import lookup_sources, tokens
from pingless.storage.pool import Connection

_MOST_WAITING = 8
_TIMEOUT_S = 900
_PIECE_BYTES = 32 << 10
_ROWS_AT_ONCE = 200
_BEARER = HTTPBearer(auto_error=False, description="From `pingless token issue NAME`.")
_log = structlog.get_logger()


def _problems(meanings: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": meaning} for status, meaning in meanings.items()}


_ANY = _problems({429: "Over the server's rate: see Retry-After.", 503: "The database is down, or the server is busy."})
_MALFORMED = _problems({422: "A parameter is wrong, or two contradict each other."})


def api(site: Site) -> APIRouter:
    router = APIRouter(prefix="/api/v1", dependencies=[Depends(site.charge_visit)], responses=_ANY)
    router.include_router(_public(site))
    router.include_router(_for_researchers(site))
    return router


def _public(site: Site) -> APIRouter:
    router = APIRouter(tags=["Public"])

    @router.get("/published")
    async def published_months() -> list[Month]:
        """The months that the study has published, oldest first."""
        return [Month(**edition._asdict()) for edition in await site.results_connection.run(publications.editions)]

    @router.get(
        "/published/{month}",
        response_model=PublicTables,
        responses=_MALFORMED | _problems({404: "That month is not published."}),
    )
    async def published_tables(
        request: Request,
        month: Annotated[str, Path(pattern=r"^[0-9]{4}-[0-9]{2}$", description="YYYY-MM", examples=["2024-01"])],
    ) -> Response:
        """A month's five fixed tables, whole. There are no filters, and the figures never change."""
        for edition in await site.results_connection.run(publications.editions):
            if edition.month == month:
                return StreamingResponse(_as_json(site, request, edition), media_type="application/json")
        raise HTTPException(404, "that month is not published")

    return router


async def _as_json(site: Site, request: Request, edition: Edition) -> AsyncIterator[bytes]:
    """PostgreSQL writes the rows, a few at a time, so that a month of any size takes little memory."""
    notes = provenance.notes(edition.sources, filter(None, [edition.credit]))
    tables = PublicTables.model_validate(edition._asdict() | {"notes": notes, "rows": []})
    opening, _, closing = tables.model_dump_json().encode().rpartition(b"[]")
    yield opening + b"["
    read = partial(publications.rows_as_json, month=edition.month)
    async for piece in site.in_pieces(request, read, edition.rows, _ROWS_AT_ONCE):
        yield piece
    yield b"]" + closing


def _unpacked(packed: bytes, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Sends gzipped JSON a piece at a time, so that a slow reader holds no whole copy of it."""

    async def pieces() -> AsyncIterator[bytes]:
        with gzip.open(io.BytesIO(packed)) as text:
            while piece := text.read(_PIECE_BYTES):
                yield piece
                await asyncio.sleep(0)

    return StreamingResponse(pieces(), status, headers, "application/json")


def _for_researchers(site: Site) -> APIRouter:
    async def admit(given: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]) -> None:
        if given is not None and await site.shared_connection.run(partial(tokens.is_valid, token=given.credentials)):
            return
        raise HTTPException(401, "this needs a researcher's token that is still valid", {"WWW-Authenticate": "Bearer"})

    refusals = _MALFORMED | _problems({401: "The token is missing, wrong or revoked."})
    router = APIRouter(tags=["With a token"], dependencies=[Depends(admit)], responses=refusals)
    runner = _QuestionRunner(site)

    @router.get("/summary", response_model=Summary)
    async def summary(question: Annotated[SummaryQuestion, Query()], request: Request) -> Response:
        """The figures of `pingless summary`. No group is held back for being small, so they stay within the team."""
        return await runner.ask("summary", question, request.state.share)

    @router.get("/load", response_model=Load)
    async def load(question: Annotated[DirectedQuestion, Query()], request: Request) -> Response:
        """Idle against loaded delay, as `pingless summary --under-load` gives it. Each key has a `load_direction`."""
        return await runner.ask("load", question, request.state.share)

    @router.get("/goodput", response_model=Goodput)
    async def goodput(question: Annotated[DirectedQuestion, Query()], request: Request) -> Response:
        """The speed of large transfers, as `pingless summary --kind transfer` gives it."""
        return await runner.ask("goodput", question, request.state.share)

    @router.get("/findings", response_model=Findings)
    async def findings(question: Annotated[Question, Query()], request: Request) -> Response:
        """What `pingless diagnose` finds, and what it could not test. A filter narrows the comparisons too."""
        return await runner.ask("findings", question, request.state.share)

    @router.get("/incidents")
    async def incidents(question: Annotated[IncidentQuestion, Query()], response: Response) -> Incidents:
        """The troubles that began at some hour and touch the period, newest first. Late uploads revise them."""
        response.headers["Cache-Control"] = "no-store"
        return await site.shared_connection.run(partial(_incidents, question))

    return router


async def _incidents(question: IncidentQuestion, connection: Connection) -> Incidents:
    rows = await store.listed(connection, question.status, question.since, question.until)
    attributions = await (await connection.execute(lookup_sources.ATTRIBUTIONS)).fetchall()
    sources = sorted({source for row in rows for source in row["sources"]})
    notes = provenance.notes(sources, [line for (line,) in attributions])
    return Incidents.model_validate(
        {"sources": sources, "notes": notes, "incidents": rows, "refreshed_at": await store.refreshed_at(connection)}
    )


class _QuestionRunner:
    """Runs researchers' questions in a subprocess, one at a time."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._turn = asyncio.Lock()
        self._waiting = 0

    async def ask(self, subject: str, question: Question, share: Share) -> Response:
        if self._waiting >= _MOST_WAITING:
            raise HTTPException(503, f"{_MOST_WAITING} questions are waiting already", {"Retry-After": "30"})
        self._waiting += 1
        try:
            async with self._turn, asyncio.timeout(_TIMEOUT_S):
                asked = question.model_dump_json().encode()
                output = await run_module(self._site.database, "pingless.service.web.answering", subject, given=asked)
        except TimeoutError:
            raise HTTPException(503, f"there was no answer in {_TIMEOUT_S} seconds: narrow the period") from None
        except PinglessError as error:
            _log.warning("Cannot answer a researcher", cause=str(error))
            raise HTTPException(503, "the analysis failed: the server's log has the cause") from None
        finally:
            self._waiting -= 1
        status, _, body = output.partition(b" ")
        share.resize(share.size + len(body))
        return _unpacked(body, int(status), {"Cache-Control": "no-store"})
