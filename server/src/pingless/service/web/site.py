"""What the pages and the API are given."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psycopg
from fastapi import HTTPException, Request

from pingless.ingest.refusal import RefusalError
from pingless.service.rpc.middleware import CallMiddleware
from pingless.storage.database import Database
from pingless.storage.pool import SingleConnection
from pingless.terms import Terms


@dataclass(frozen=True)
class Links:
    grpc_url: str
    web_url: str
    # Where the app is: in a store, or in a file that this server hands out.
    install_url: str | None = None
    apk: Path | None = None


@dataclass(frozen=True)
class Site:
    terms: Callable[[], Terms]
    database: Database
    shared_connection: SingleConnection
    # Readers of results have another, so that no crowd of them keeps a volunteer from withdrawing.
    results_connection: SingleConnection
    middleware: CallMiddleware
    links: Links
    ledger: Path | None = None

    async def in_pieces(
        self, request: Request, read: Callable[..., Awaitable[bytes]], size: int, step: int
    ) -> AsyncIterator[bytes]:
        """Reads something large, so that a slow reader holds neither all of it nor the connection.

        `read` is given a connection, how much is `skipped`, and the `most` to read.
        """
        for skipped in range(0, size, step):
            try:
                yield await self.results_connection.run(partial(read, skipped=skipped, most=step))
            except psycopg.Error:
                # The status has been sent, so only a broken connection can tell the reader that the rest is missing.
                request.state.share.evict()
                await asyncio.sleep(0)

    async def charge_visit(self, request: Request) -> None:
        self.charge("ask", request)

    def charge(self, rate: str, request: Request) -> None:
        try:
            self.middleware.charge(rate, request.state.caller.subscriber)
        except RefusalError as refusal:
            wait_ms = int(dict(refusal.trailers)["grpc-retry-pushback-ms"])
            raise HTTPException(429, str(refusal), {"Retry-After": str(wait_ms // 1000 + 1)}) from None
