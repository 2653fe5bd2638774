"""Runs ingest and the web side in one process, until it is told to stop."""

import asyncio
import logging
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import uvicorn

from pingless.addresses import Address
from pingless.errors import PinglessError
from pingless.ingest.service import create_server
from pingless.ingest.study import Study
from pingless.storage.database import Database
from pingless.storage.pool import Pool, open_pool
from pingless.web.app import create_app

_GRACE_S = 10
_REVIVE_EVERY_S = 2
_log = logging.getLogger(__name__)


async def serve(
    study: Study, database: Database, grpc_socket: socket.socket, http_socket: socket.socket, ready: Callable[[], None]
) -> None:
    """Takes over two listening sockets. Calls in progress at a signal get some seconds to finish."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with open_pool(database.conninfo) as pool, _ingest(study, pool, grpc_socket), _web(pool, http_socket):
        ready()
        await _keep_alive(database, stop)


@asynccontextmanager
async def _ingest(study: Study, pool: Pool, placeholder: socket.socket) -> AsyncIterator[None]:
    server = create_server(study, pool)
    # gRPC cannot adopt a socket, and does not say why it failed to bind one. The placeholder has told.
    address = Address(*placeholder.getsockname()[:2])
    placeholder.close()
    try:
        server.add_insecure_port(str(address))
    except RuntimeError as error:
        raise PinglessError(f"cannot listen on {address}: another program has just taken it") from error
    await server.start()
    try:
        yield
    finally:
        await server.stop(_GRACE_S)


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals to `serve`, which has more to stop."""
        yield


@asynccontextmanager
async def _web(pool: Pool, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        create_app(pool),
        # Both would write volunteers' addresses to the log.
        access_log=False,
        ws="none",
        log_config=None,
        lifespan="off",
        server_header=False,
        timeout_graceful_shutdown=_GRACE_S,
    )
    server = _WebServer(config)
    # The socket is listening already, so a request that comes before the task has run only waits.
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await running


async def _keep_alive(database: Database, stop: asyncio.Event) -> None:
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _REVIVE_EVERY_S)
            return
        try:
            await asyncio.to_thread(database.revive)
        except (PinglessError, OSError) as error:
            _log.warning("The database is down: %s", error)
