"""Runs an HTTP application on a socket that is already listening, within the budget of memory."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.h11_impl import H11Protocol

from pingless.service.transport.accepting import Accepted, accepting, limit_tls_buffers
from pingless.service.transport.budget import Budget
from pingless.service.transport.callers import Proxies, joined

# The time that a caller has to send a whole request, and to read the next piece of an answer.
SENDING_S = 30
READING_S = 120
_CONNECTION_BYTES = 16 << 10
# A route's own objects, and a few pieces of its answer on their way out.
_ANSWER_BYTES = 256 << 10
# A header is kept several times over, in objects far larger than a short line.
_COPIES = 4
_LINE_BYTES = 400


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals to `serve`, which has more to stop."""
        yield


class _Flow(FlowControl):
    """Pauses reading whenever writing is paused, since TLS replies to some messages by itself."""

    def pause_writing(self) -> None:
        super().pause_writing()
        self.pause_reading()

    def resume_reading(self) -> None:
        if not self.write_paused:
            super().resume_reading()


class _Connection(H11Protocol):
    """Adds deadlines and the memory budget to Uvicorn's connection, which has neither."""

    def __init__(self, server: uvicorn.Server, budget: Budget, proxies: Proxies, accepted: Accepted) -> None:
        super().__init__(server.config, server.server_state, {})
        self._budget, self._proxies = budget, proxies
        self._peer, self._share, self._base_bytes = accepted
        self._request_bytes = self._last_request_bytes = 0
        self._routes, self.app = self.app, self._answer

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        limit_tls_buffers(transport)
        self.flow = _Flow(transport)
        self._share.evict = transport.abort
        self._share.stop_waiting()
        self._update_share()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._share.release(leaves_cycles=True)

    def data_received(self, data: bytes) -> None:
        self._request_bytes += _cost(data)
        if self._update_share():
            super().data_received(data)
            self._update_share()

    def on_response_complete(self) -> None:
        # Uvicorn keeps a request until it has the next, part of which may have been pipelined already.
        self._last_request_bytes, self._request_bytes = self._request_bytes, _cost(self.conn.trailing_data[0])
        super().on_response_complete()
        self._update_share()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._update_share()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.flow.resume_reading()
        self._update_share()

    def _update_share(self) -> bool:
        """Updates the connection's share, and sets a deadline if it waits on the caller. Returns whether it goes on."""
        if self.transport.is_closing():
            self._share.wait_for_caller(READING_S)
            return False
        unsent = self.transport.get_write_buffer_size()
        received = self._request_bytes + self._last_request_bytes
        if not self._share.resize(self._base_bytes + _CONNECTION_BYTES + received + unsent):
            return False
        if self.flow.write_paused or (unsent and self.cycle and self.cycle.response_complete):
            self._share.wait_for_caller(READING_S)
        elif not self.cycle or self.cycle.more_body or self.cycle.response_complete:
            self._share.wait_for_caller(SENDING_S)
        else:
            self._share.stop_waiting()
        return True

    async def _answer(self, scope: Any, receive: Any, send: Any) -> None:
        """Runs a route under a share of its own, since a route goes on after its caller has gone."""
        task = asyncio.current_task()
        assert task

        def evict() -> None:
            self._budget.evict(self._share)
            task.cancel()

        caller = self._proxies.caller(self._peer, joined(scope["headers"]))
        share = self._budget.share(caller.subscriber, evict)
        scope["state"].update(caller=caller, share=share)
        try:
            # Uvicorn would log an eviction's cancellation as an error.
            with suppress(asyncio.CancelledError):
                if share.resize(_ANSWER_BYTES + self._request_bytes):
                    await self._routes(scope, receive, send)
                else:
                    await asyncio.sleep(0)
        finally:
            share.release()


def _cost(data: bytes) -> int:
    return _COPIES * len(data) + _LINE_BYTES * (data.count(b"\n") + data.count(b"&"))


@asynccontextmanager
async def serving_http(
    app: FastAPI,
    listener: socket.socket,
    budget: Budget,
    grace_s: int,
    tls: ssl.SSLContext | None = None,
    proxies: Proxies | None = None,
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        # The access log and the WebSocket support would both log volunteers' addresses.
        access_log=False,
        ws="none",
        log_config=None,
        lifespan="off",
        server_header=False,
        timeout_graceful_shutdown=grace_s,
        proxy_headers=False,
    )
    config.load()
    server = _Server(config)
    # Uvicorn gets no socket. It runs only to keep the Date header current and to end connections gracefully.
    running = asyncio.create_task(server.serve([]))
    try:
        async with accepting(listener, budget, tls, partial(_Connection, server, budget, proxies or Proxies())):
            yield
    finally:
        server.should_exit = True
        await running
