"""Runs ingest and the web side in one process, until it is told to stop."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psycopg
import structlog

from pingless.attestation.grading import Grader
from pingless.errors import PinglessError, database_failure
from pingless.geoip import Lookup
from pingless.ingest.keys import StudyKeys
from pingless.service.lookup_refresh import kept_fresh
from pingless.service.monitoring.health import HealthMonitor
from pingless.service.monitoring.scrape import create_metrics_app
from pingless.service.revocation_refresh import keep_refreshing
from pingless.service.rpc import quotas
from pingless.service.rpc.handlers import study_methods
from pingless.service.rpc.health import health_methods
from pingless.service.rpc.middleware import CallMiddleware
from pingless.service.transport.accepting import allow_many_connections
from pingless.service.transport.budget import Budget
from pingless.service.transport.callers import Proxies
from pingless.service.transport.http2 import serving_grpc
from pingless.service.transport.rates import Rate
from pingless.service.transport.tls import Certificate
from pingless.service.upkeep import Maintenance, keeping_up
from pingless.service.web.app import create_app
from pingless.service.web.listener import serving_http
from pingless.service.web.site import Links, Site
from pingless.storage.database import Database
from pingless.storage.disk import Disk
from pingless.storage.keys import load_keys
from pingless.storage.pool import SingleConnection, open_pool
from pingless.terms import Terms

_GRACE_S = 10
_REVIVE_EVERY_S = 2
_RENEW_EVERY_S = 2
_log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    """How one process serves, as opposed to the study's `Terms`, which all its servers share."""

    lookup: Lookup
    grader: Grader
    certificate: Certificate | None
    proxies: Proxies
    disk: Disk
    rates: Mapping[str, Rate | None]
    ledger: Path | None
    # Whether the study is meant to be a simulation, which nobody can join.
    shows_simulation: bool
    # None leaves it to another process.
    maintenance: Maintenance | None


class Sockets(NamedTuple):
    grpc: socket.socket
    http: socket.socket
    metrics: socket.socket | None


async def serve(
    terms: Terms, database: Database, sockets: Sockets, links: Links, options: Options, ready: Callable[[], None]
) -> None:
    """Serves on the listening sockets until a signal. Calls in progress then get some seconds to finish."""
    allow_many_connections()
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with open_pool(database.conninfo) as pool, AsyncExitStack() as running:
        start = running.enter_async_context
        middleware = CallMiddleware(options.rates)
        budget = Budget(on_eviction=middleware.metrics.evictions.inc)
        middleware.metrics.held_bytes.set_function(lambda: budget.held_bytes)
        try:
            await start(quotas.shared(middleware, pool))
            async with pool.connection() as connection:
                secrets = StudyKeys(*await load_keys(connection))
        except psycopg.Error as error:
            raise database_failure(error) from error
        monitor = HealthMonitor(terms, secrets, pool, options.disk, middleware.metrics, options.shows_simulation)
        await monitor.check()
        await start(_in_background(monitor.run()))
        await start(keeping_up(database, pool, options.ledger, options.maintenance))
        await start(kept_fresh(options.lookup, pool))
        if options.grader.signers:
            await start(_in_background(keep_refreshing(options.grader.revocations)))
        if certificate := options.certificate:
            await start(_in_background(_keep_renewed(certificate)))
        if sockets.metrics:
            app = create_metrics_app(middleware.metrics, monitor, pool, options.lookup, certificate)
            await start(serving_http(app, sockets.metrics, budget, _GRACE_S))
        methods = study_methods(monitor, pool, middleware, options.lookup, options.grader, options.ledger)
        methods |= health_methods(monitor)
        tls = certificate.context("h2") if certificate else None
        await start(serving_grpc(methods, sockets.grpc, budget, _GRACE_S, tls, options.proxies))
        connections = SingleConnection(pool), SingleConnection(pool)
        site = Site(lambda: monitor.terms, database, *connections, middleware, links, options.ledger)
        tls = certificate.context("http/1.1") if certificate else None
        await start(serving_http(create_app(monitor, site), sockets.http, budget, _GRACE_S, tls, options.proxies))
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
            await asyncio.to_thread(database.ensure_running)
        except (PinglessError, OSError) as error:
            _log.warning("The database cannot be started", error=str(error))
