"""The route that Prometheus reads. It has a listener of its own, apart from the public one."""

import asyncio
from contextlib import suppress

import psycopg
from fastapi import FastAPI, Response
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from pingless.geoip import Lookup
from pingless.service.monitoring.health import HealthMonitor
from pingless.service.monitoring.metrics import Metrics
from pingless.service.monitoring.status import quick_status
from pingless.service.transport.tls import Certificate
from pingless.storage.pool import Pool

_TIMEOUT_S = 3


def create_metrics_app(
    metrics: Metrics, monitor: HealthMonitor, pool: Pool, lookup: Lookup, certificate: Certificate | None
) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/metrics")
    async def scrape() -> Response:
        # A new registry for each scrape, so that a value which is unknown now is absent rather than stale.
        now = CollectorRegistry()

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"pingless_{name}", meaning, labels, registry=now)

        built = gauge("lookup_built_timestamp_seconds", "When a look-up database was built", "kind")
        for source in lookup.sources:
            built.labels(source.kind).set(source.built_at.timestamp())
        if certificate:
            expiry = gauge("certificate_expiry_timestamp_seconds", "When the TLS certificate expires")
            expiry.set(certificate.expires_at.timestamp())
        if monitor.is_up and monitor.room:
            gauge("room_for_uploads_bytes", "What is free above the disk's reserve").set(monitor.room.for_uploads)
        with suppress(psycopg.Error, TimeoutError):
            async with asyncio.timeout(_TIMEOUT_S), pool.connection() as connection:
                figures = await quick_status(connection, monitor.terms.consent_version)
            devices = gauge("devices", "Devices that have joined", "state")
            for state in ("enrolled", "active", "paused", "withdrawn"):
                devices.labels(state).set(figures[f"devices_{state}"])
            gauge("database_bytes", "The database's size").set(figures["database_bytes"])
            if last_upload := figures["last_upload"]:
                gauge("last_upload_timestamp_seconds", "When a batch was last stored").set(last_upload.timestamp())
        text = generate_latest(metrics.registry) + generate_latest(now)
        return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")

    return app
