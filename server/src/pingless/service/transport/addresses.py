"""Where a server listens."""

import os
import re
import socket
from typing import NamedTuple, Self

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
