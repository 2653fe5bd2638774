"""Where a server listens, and the link that leads volunteers there."""

import os
import re
import socket
from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlencode, urlsplit

from pingless.errors import PinglessError


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", text, re.ASCII)
        if not match or int(match[3]) > 0xFFFF:
            raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8000 or [::1]:8000")
        return cls(match[1] or match[2], int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def listen(self) -> socket.socket:
        try:
            family, _, _, _, address = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)[0]
            return socket.create_server(address, family=family, dualstack_ipv6=address[0] == "::")
        except (socket.gaierror, UnicodeError) as error:
            raise PinglessError(f"cannot listen on {self}: the host is unknown") from error
        except OSError as error:
            raise PinglessError(f"cannot listen on {self}: {os.strerror(error.errno or 0)}") from error


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return f".{host}".lower().rstrip(".").endswith(".localhost")


def parse_public_url(text: str) -> str:
    """Allows no path, because gRPC's paths start at the root."""
    url = urlsplit(text)
    origin = f"{url.scheme}://{url.netloc}"
    is_origin = text.lower().removesuffix("/") == origin.lower() and not re.search(r"[@\s]", text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or not is_origin:
        raise ValueError(f"{text!r} is not of the form https://HOST or https://HOST:PORT")
    return origin


def join_link(grpc_url: str, web_url: str, invitation_code: str | None = None) -> str:
    invitation = {"invite": invitation_code} if invitation_code else {}
    return "pingless://join?" + urlencode({"grpc": grpc_url, "web": web_url, **invitation}, safe=":/")
