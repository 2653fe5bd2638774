"""The study's HTTP routes."""

from collections.abc import Mapping
from importlib.metadata import version
from urllib.parse import quote

import psycopg
import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from pingless.errors import first_line
from pingless.incidents.revising import STATUSES
from pingless.query.dimensions import DIMENSIONS, METRICS
from pingless.record.columns import KINDS
from pingless.service.monitoring.health import DOWN, HealthMonitor
from pingless.service.web.api import api
from pingless.service.web.pages import page, pages
from pingless.service.web.results.routes import results
from pingless.service.web.site import Site

_log = structlog.get_logger()


def create_app(monitor: HealthMonitor, site: Site) -> FastAPI:
    # The interactive documentation would load its scripts from a third party.
    app = FastAPI(title="Pingless", version=version("pingless"), docs_url=None, redoc_url=None, redirect_slashes=False)

    @app.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
    async def health() -> JSONResponse:
        """The health check for monitoring: whether uploads are being stored."""
        await monitor.check()
        return _verdict(monitor.trouble)

    @app.api_route("/readyz", methods=["GET", "HEAD"], include_in_schema=False)
    async def readiness() -> JSONResponse:
        """The check for load balancers: whether the database answers, which is all that volunteers need to leave."""
        await monitor.check()
        return _verdict(None if monitor.is_up else DOWN)

    _add_site(app, site)
    return app


def _add_site(app: FastAPI, site: Site) -> None:
    app.include_router(pages(site))
    app.include_router(results(site))
    app.include_router(api(site))

    @app.get("/api", include_in_schema=False)
    async def documentation(request: Request) -> HTMLResponse:
        choices = {"by": DIMENSIONS, "kind": KINDS, "metric": METRICS, "status": STATUSES}
        return page(site, request, "api", schema=app.openapi(), choices=choices, origin=site.links.web_url)

    def problem(request: Request, status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
        answer: Response = JSONResponse({"detail": detail}, status)
        if not request.url.path.startswith("/api/"):
            answer = page(site, request, "problem", status, detail=detail)
        answer.headers.update(headers or {})
        return answer

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        path, query = request.scope["path"], request.url.query
        if error.status_code == 404 and path.endswith("/") and not path.startswith("/api/v1/"):
            # Starlette's own redirect would lead to whatever host the caller claims.
            return RedirectResponse(f"/{quote(path.strip('/'))}{'?' * bool(query)}{query}", 308)
        return problem(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return problem(
            request, 422, ": ".join([*map(str, first["loc"][1:2]), first["msg"].removeprefix("Value error, ")])
        )

    @app.exception_handler(psycopg.Error)
    async def unavailable(request: Request, error: psycopg.Error) -> Response:
        _log.warning("The database failed", error=first_line(error))
        return problem(request, 503, "The study's database is unavailable. Please try again later.")


def _verdict(trouble: str | None) -> JSONResponse:
    return JSONResponse({"status": trouble or "ok"}, status_code=503 if trouble else 200)
