"""The study's pages, for volunteers. They have no script, and load nothing from anywhere else."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qs, urlencode

import jinja2
import psycopg
import segno
import structlog
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import FileResponse, HTMLResponse

from pingless.deletion import withdrawal
from pingless.errors import PinglessError, first_line
from pingless.service.links import join_link
from pingless.service.web.site import Site
from pingless.terms import INVITATION_CODE

_FORM_BYTES = 2048
_PUNCTUATION = "\"'\u2018\u2019\u201c\u201d(),;!"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; form-action 'self';"
    " frame-ancestors 'none'; base-uri 'none'",
    # A page's URL may hold an invitation code.
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_log = structlog.get_logger()


def page(site: Site, request: Request, name: str, status: int = 200, **values: Any) -> HTMLResponse:
    """With no cookie, only the links can keep a visitor's invitation code. `invited` is the query that they add."""
    code = _invitation(site, request.query_params.get("invite", ""))
    values |= {"terms": site.terms(), "invited": f"?{urlencode({'invite': code})}" if code else ""}
    return HTMLResponse(TEMPLATES.get_template(f"{name}.html").render(values), status, HEADERS)


def _invitation(site: Site, typed: str) -> str:
    """The code in what was typed or pasted, without its label, quotes and full stop. Empty if there is none.

    It is not checked against the study's codes, or anyone could guess them as fast as pages load.
    """
    code = typed.rpartition(":")[2].strip().strip(_PUNCTUATION)
    if not any(known.endswith(".") for known in site.terms().invitation_codes):
        code = code.rstrip(f".{_PUNCTUATION}")
    return code if INVITATION_CODE.fullmatch(code) else ""


def pages(site: Site) -> APIRouter:
    router = APIRouter(include_in_schema=False, dependencies=[Depends(site.charge_visit)])
    links = site.links

    @router.api_route("/", methods=["GET", "HEAD"])
    async def welcome(request: Request, invite: Annotated[str, Query()] = "") -> HTMLResponse:
        code = _invitation(site, invite)
        address = f"{links.web_url}/?{urlencode({'invite': code})}" if code else f"{links.web_url}/"
        return page(
            site,
            request,
            "welcome",
            typed=code or invite,
            link=join_link(links.grpc_url, links.web_url, code),
            install_url=links.install_url or ("/pingless.apk" if links.apk else None),
            needs_code=bool(site.terms().invitation_codes) and not code,
            is_misspelt=bool(invite.strip()) and not code,
            has_tls=links.grpc_url.startswith("https:"),
            qr=segno.make_qr(address, error="m").svg_data_uri(scale=5, light="white"),
        )

    @router.api_route("/privacy", methods=["GET", "HEAD"])
    async def privacy(request: Request) -> HTMLResponse:
        return page(site, request, "privacy")

    @router.api_route("/pingless.apk", methods=["GET", "HEAD"])
    async def app_file() -> FileResponse:
        if not links.apk or not links.apk.is_file():
            raise HTTPException(404, "This study does not hand out the app.")
        return FileResponse(links.apk, media_type="application/vnd.android.package-archive", filename="pingless.apk")

    @router.api_route("/withdraw", methods=["GET", "HEAD"])
    async def withdrawal_form(request: Request) -> HTMLResponse:
        return page(site, request, "withdraw", problem=None, code="")

    @router.post("/withdraw")
    async def withdraw(request: Request) -> HTMLResponse:
        site.charge("leave", request)
        code = await _field(request, "code")
        try:
            code_hash = withdrawal.hash_code(code)
        except PinglessError:
            return page(site, request, "withdraw", 422, problem="malformed", code=code)
        try:
            await site.shared_connection.run(lambda connection: withdrawal.withdraw(connection, code_hash, site.ledger))
        except withdrawal.UnknownCodeError:
            return page(site, request, "withdraw", 404, problem="unknown", code=code)
        except psycopg.Error as error:
            _log.warning("The database failed", error=first_line(error))
            return page(site, request, "withdraw", 503, problem="unavailable", code=code)
        return page(site, request, "withdrawn")

    return router


async def _field(request: Request, name: str) -> str:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _FORM_BYTES:
            raise HTTPException(413, "That is far too long for a withdrawal code.")
    return parse_qs(body.decode(errors="replace")).get(name, [""])[0]
