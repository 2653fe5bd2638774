"""The link that leads volunteers to a server."""

import re
from urllib.parse import urlencode, urlsplit


def parse_public_url(text: str) -> str:
    """Checks a server's public address. It may have no path, because gRPC's paths start at the root."""
    url = urlsplit(text)
    origin = f"{url.scheme}://{url.netloc}"
    is_origin = text.lower().removesuffix("/") == origin.lower() and not re.search(r"[@\s]", text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or not is_origin:
        raise ValueError(f"{text!r} is not of the form https://HOST or https://HOST:PORT")
    return origin


def join_link(grpc_url: str, web_url: str, invitation_code: str | None = None) -> str:
    invitation = {"invite": invitation_code} if invitation_code else {}
    return "pingless://join?" + urlencode({"grpc": grpc_url, "web": web_url, **invitation}, safe=":/")
