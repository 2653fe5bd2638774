"""Runs ingest and the web side in one process, until it is told to stop."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
import structlog

from pingless.errors import PinglessError, database_failure
from pingless.geoip import Lookup
from pingless.ingest import quotas
from pingless.ingest.callers import Proxies
from pingless.ingest.front import Front
from pingless.ingest.lookups import kept_fresh
from pingless.ingest.rates import Rate
from pingless.ingest.service import study_methods
from pingless.ingest.study import Study
from pingless.monitoring.grpc_health import health_methods
from pingless.monitoring.health import Watch
from pingless.monitoring.scrape import create_metrics_app
from pingless.storage.database import Database
from pingless.storage.disk import Disk
from pingless.storage.pool import Lane, open_pool
from pingless.storage.studies import adopt
from pingless.tls import Certificate
from pingless.transport.accepting import allow_many_connections
from pingless.transport.budget import Budget
from pingless.transport.http2 import serving_grpc
from pingless.upkeep import Maintenance, keeping_up
from pingless.web.app import create_app
from pingless.web.listener import serving_http
from pingless.web.site import Links, Site

_GRACE_S = 10
_REVIVE_EVERY_S = 2
_RENEW_EVERY_S = 2
_log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    """How one process serves. The study's own terms are in its `Study`."""

    lookup: Lookup = field(default_factory=lambda: Lookup([]))
    certificate: Certificate | None = None
    proxies: Proxies = field(default_factory=Proxies)
    disk: Disk = field(default_factory=Disk)
    rates: Mapping[str, Rate | None] = field(default_factory=dict)
    metrics_socket: socket.socket | None = None
    ledger: Path | None = None
    # Whether the study is meant to be a simulation, which nobody can join.
    shows_simulation: bool = False
    # Without these there are no pages and no API.
    links: Links | None = None
    # None leaves it to another process.
    maintenance: Maintenance | None = field(default_factory=Maintenance)


async def serve(
    study: Study,
    database: Database,
    grpc_socket: socket.socket,
    http_socket: socket.socket,
    ready: Callable[[], None],
    options: Options | None = None,
) -> None:
    """Takes over the listening sockets. Calls in progress at a signal get some seconds to finish."""
    options = options or Options()
    allow_many_connections()
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with open_pool(database.conninfo) as pool, AsyncExitStack() as running:
        start = running.enter_async_context
        front = Front(options.rates)
        budget = Budget(on_eviction=front.metrics.evictions.inc)
        front.metrics.held_bytes.set_function(lambda: budget.held_bytes)
        try:
            async with pool.connection() as connection:
                watch = Watch(
                    await adopt(connection, study), pool, options.disk, front.metrics, options.shows_simulation
                )
            await start(quotas.shared(front, pool))
        except psycopg.Error as error:
            raise database_failure(error) from error
        await watch.check()
        await start(_in_background(watch.run()))
        await start(keeping_up(database, pool, options.ledger, options.maintenance))
        await start(kept_fresh(options.lookup, pool))
        if certificate := options.certificate:
            await start(_in_background(_keep_renewed(certificate)))
        if options.metrics_socket:
            app = create_metrics_app(front.metrics, watch, pool, options.lookup, certificate)
            await start(serving_http(app, options.metrics_socket, budget, _GRACE_S))
        methods = study_methods(watch, pool, front, options.lookup, options.ledger) | health_methods(watch)
        tls = certificate.context("h2") if certificate else None
        await start(serving_grpc(methods, grpc_socket, budget, _GRACE_S, tls, options.proxies))
        links = options.links
        site = Site(lambda: watch.study, database, Lane(pool), front, links, options.ledger) if links else None
        tls = certificate.context("http/1.1") if certificate else None
        await start(serving_http(create_app(watch, site), http_socket, budget, _GRACE_S, tls, options.proxies))
        ready()
        await _keep_alive(database, stop)
        _log.info("Stopping")


@asynccontextmanager
async def _in_background(work: Coroutine[None, None, None]) -> AsyncIterator[None]:
    """If the work fails, so does the server, rather than run on without it."""
    async with asyncio.TaskGroup() as tasks:
        task, failure = tasks.create_task(work), None
        try:
            yield
        except PinglessError as error:
            # The group would wrap it, and the command line would not know it.
            failure = error
        task.cancel()
    if failure:
        raise failure


async def _keep_renewed(certificate: Certificate) -> None:
    while True:
        await asyncio.to_thread(certificate.refresh)
        await asyncio.sleep(_RENEW_EVERY_S)


async def _keep_alive(database: Database, stop: asyncio.Event) -> None:
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _REVIVE_EVERY_S)
            return
        try:
            await asyncio.to_thread(database.revive)
        except (PinglessError, OSError) as error:
            _log.warning("The database cannot be started", error=str(error))
