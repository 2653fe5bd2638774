"""The study's HTTP routes."""

import psycopg
from fastapi import FastAPI
from fastapi.responses import JSONResponse

from pingless.storage.pool import Pool

_HEALTH_TIMEOUT_S = 3


def create_app(pool: Pool) -> FastAPI:
    # The interactive documentation would load its scripts from a third party.
    app = FastAPI(title="Pingless", openapi_url=None)

    @app.api_route("/healthz", methods=["GET", "HEAD"])
    async def health() -> JSONResponse:
        try:
            # The pool tries each connection before handing it out.
            async with pool.connection(timeout=_HEALTH_TIMEOUT_S):
                return JSONResponse({"status": "ok"})
        except psycopg.Error:
            return JSONResponse({"status": "the database is unavailable"}, status_code=503)

    return app
