"""Turns a view into a page, a CSV file or a feed, in each of which a name stays text."""

import csv
import io
import re
from datetime import UTC, datetime
from typing import Any
from uuid import uuid5

from fastapi import Request, Response

from pingless.disclosure import dictionary
from pingless.disclosure.licences import LICENCES
from pingless.files.spreadsheets import to_cell
from pingless.query import provenance
from pingless.service.web.pages import HEADERS, TEMPLATES
from pingless.service.web.results import addresses, charts, wording
from pingless.service.web.results.views import Asked, View
from pingless.service.web.site import Site

# XML cannot hold the controls, and the marks of direction would reorder the words that follow a name.
_UNSAFE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def _in_utc(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


_TEMPLATES = TEMPLATES.overlay()
_TEMPLATES.globals = TEMPLATES.globals | {
    "to": addresses,
    "charts": charts,
    "say": wording,
    "dictionary": dictionary,
    "licences": LICENCES,
    "in_utc": _in_utc,
    "uuid5": uuid5,
    "SYNTHETIC": provenance.SYNTHETIC,
}


def as_page(site: Site, request: Request, view: View, asked: Asked) -> Response:
    path = "/".join(addresses.segment(addresses.name_in(part)) for part in request.scope["path"].split("/"))
    text = _rendered(site, view, "html", asked=asked, path=path, invited="")
    return _answer(request, text, "text/html")


def as_feed(site: Site, request: Request, view: View) -> Response:
    return _answer(request, _rendered(site, view, "xml", now=datetime.now(UTC)), "application/atom+xml")


def as_csv(request: Request, view: View) -> Response:
    credit = " ".join(_credits(view))
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*view.columns, "credit"])
    writer.writerows([*(_cell(row.get(name)) for name in view.columns), to_cell(credit)] for row in view.rows)
    words = re.findall("[A-Za-z0-9]+", re.sub("~..", " ", request.scope["path"].removesuffix(addresses.CSV)))
    saved_as = {"Content-Disposition": f'attachment; filename="{"-".join(words)[:100]}.csv"'}
    return _answer(request, text.getvalue(), "text/csv", saved_as)


def _rendered(site: Site, view: View, ending: str, **values: Any) -> str:
    values |= {"terms": site.terms(), "origin": site.links.web_url, "sources": view.sources, "credits": _credits(view)}
    text = _TEMPLATES.get_template(f"results/{view.template}.{ending}").render(view.values | values)
    return _UNSAFE.sub("\ufffd", text)


def _credits(view: View) -> list[str]:
    return list(dict.fromkeys(filter(None, view.credits)))


def _cell(value: object) -> object:
    if isinstance(value, str):
        return to_cell(value)
    if isinstance(value, datetime):
        return _in_utc(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _answer(request: Request, text: str, media_type: str, headers: dict[str, str] | None = None) -> Response:
    """The answer counts against the server's memory for as long as its reader takes."""
    body = text.encode()
    request.state.share.resize(request.state.share.size + len(body))
    return Response(body, 200, HEADERS | (headers or {}), media_type)
