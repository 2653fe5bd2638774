"""The study's pages, for volunteers. They have no script, and load nothing from anywhere else."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qs, urlencode

import jinja2
import segno
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import FileResponse, HTMLResponse

from pingless.deletion import withdrawal
from pingless.errors import PinglessError
from pingless.service.links import join_link
from pingless.service.web.site import Site
from pingless.terms import INVITATION_CODE

_FORM_BYTES = 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; form-action 'self';"
    " frame-ancestors 'none'; base-uri 'none'",
    # A page's URL may hold an invitation code.
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def page(site: Site, name: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(f"{name}.html").render(values, terms=site.terms()), status, _HEADERS)


def pages(site: Site) -> APIRouter:
    router = APIRouter(include_in_schema=False, dependencies=[Depends(site.charge_visit)])
    links = site.links

    @router.api_route("/", methods=["GET", "HEAD"])
    async def welcome(invite: Annotated[str, Query()] = "") -> HTMLResponse:
        # The code is passed on unchecked: checking it here would let anyone guess codes as fast as pages load.
        code = invite.strip() if INVITATION_CODE.fullmatch(invite.strip()) else ""
        address = f"{links.web_url}/?{urlencode({'invite': code})}" if code else f"{links.web_url}/"
        return page(
            site,
            "welcome",
            link=join_link(links.grpc_url, links.web_url, code),
            install_url=links.install_url or ("/pingless.apk" if links.apk else None),
            needs_code=bool(site.terms().invitation_codes) and not code,
            is_misspelt=bool(invite.strip()) and not code,
            has_tls=links.grpc_url.startswith("https:"),
            qr=segno.make_qr(address, error="m").svg_data_uri(scale=5, light="white"),
        )

    @router.api_route("/privacy", methods=["GET", "HEAD"])
    async def privacy() -> HTMLResponse:
        return page(site, "privacy")

    @router.api_route("/pingless.apk", methods=["GET", "HEAD"])
    async def app_file() -> FileResponse:
        if not links.apk or not links.apk.is_file():
            raise HTTPException(404, "This study does not hand out the app.")
        return FileResponse(links.apk, media_type="application/vnd.android.package-archive", filename="pingless.apk")

    @router.api_route("/withdraw", methods=["GET", "HEAD"])
    async def withdrawal_form() -> HTMLResponse:
        return page(site, "withdraw", problem=None, code="")

    @router.post("/withdraw")
    async def withdraw(request: Request) -> HTMLResponse:
        site.charge("leave", request)
        code = await _field(request, "code")
        try:
            code_hash = withdrawal.hash_code(code)
        except PinglessError:
            return page(site, "withdraw", 422, problem="malformed", code=code)
        async with site.shared_connection.connection() as connection:
            try:
                await withdrawal.withdraw(connection, code_hash, site.ledger)
            except withdrawal.UnknownCodeError:
                return page(site, "withdraw", 404, problem="unknown", code=code)
        return page(site, "withdrawn")

    return router


async def _field(request: Request, name: str) -> str:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _FORM_BYTES:
            raise HTTPException(413, "That is far too long for a withdrawal code.")
    return parse_qs(body.decode(errors="replace")).get(name, [""])[0]
