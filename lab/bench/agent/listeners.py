"""Many ports in the internet namespace, so that a port can identify one connection."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from labnet.namespaces import INTERNET


@contextmanager
def listeners(first_port: int, count: int) -> Iterator[list[socket.socket]]:
    """Each listens on every address of both IP versions."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(INTERNET.socket(socket.AF_INET6)) for _ in range(count)]
        for port, listener in enumerate(sockets, first_port):
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(("::", port))
            listener.listen()
        yield sockets
