"""Accepts connections, and charges each to the memory budget from before its TLS handshake."""

import asyncio
import resource
import socket
import ssl
from asyncio import sslproto
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

from pingless.service.transport import callers
from pingless.service.transport.budget import Budget, Share
from pingless.service.transport.callers import IpAddress

_BACKLOG = 4096
_AT_ONCE = 64
_RETRY_S = 0.1
_HANDSHAKE_S = 30
# OpenSSL allocates as much for a ClientHello as the caller announces.
_HANDSHAKE_BYTES = 256 << 10
_TLS_BYTES = 96 << 10
_SOCKET_BYTES = 4 << 10
# File descriptors kept for the database, look-up files and child processes.
_OTHER_DESCRIPTORS = 128
TLS_RECORD_BYTES = 16 << 10

# asyncio would give each TLS connection a buffer of 256 KiB, and has no setting for it.
sslproto.SSLProtocol.max_size = TLS_RECORD_BYTES


class Accepted(NamedTuple):
    peer: IpAddress | None
    # The protocol must set `share.evict` once the connection is made, and release the share once it is lost.
    share: Share
    # What the socket and its TLS take, beside the protocol's own bytes.
    base_bytes: int


def allow_many_connections() -> None:
    """Raises the limit on open files to the hard one. Each phone takes one, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def limit_tls_buffers(transport: asyncio.Transport) -> None:
    """Shrinks asyncio's TLS buffers, which by default take up to 768 KiB after the other side has stopped."""
    if transport.get_extra_info("ssl_object"):
        transport.set_write_buffer_limits(TLS_RECORD_BYTES)
        transport.set_read_buffer_limits(2 * TLS_RECORD_BYTES)  # type: ignore[attr-defined]


@asynccontextmanager
async def accepting(
    listener: socket.socket,
    budget: Budget,
    tls: ssl.SSLContext | None,
    protocol: Callable[[Accepted], asyncio.Protocol],
) -> AsyncIterator[None]:
    """Accepts connections during the block, then closes the listener. Those made stay, for their protocols to end."""
    loop = asyncio.get_running_loop()
    # If file descriptors are scarce, charge more for a connection, so that the budget runs out before they do.
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    socket_bytes = max(_SOCKET_BYTES, budget.most_bytes * 4 // 3 // max(descriptors - _OTHER_DESCRIPTORS, 1))
    base_bytes = socket_bytes + (_TLS_BYTES if tls else 0)
    tasks: set[asyncio.Task[object]] = set()

    def take(connection: socket.socket, peer: IpAddress | None) -> None:
        def settle(task: asyncio.Task[object]) -> None:
            tasks.remove(task)
            if task.cancelled() or task.exception():
                connection.close()
                share.release(leaves_cycles=True)

        share = budget.share(callers.subscriber(peer), lambda: task.cancel())
        create = partial(protocol, Accepted(peer, share, base_bytes))
        timeout_s = _HANDSHAKE_S if tls else None
        task = loop.create_task(
            loop.connect_accepted_socket(create, connection, ssl=tls, ssl_handshake_timeout=timeout_s)
        )
        tasks.add(task)
        task.add_done_callback(settle)
        if share.resize(socket_bytes + (_HANDSHAKE_BYTES if tls else 0)):
            share.wait_for_caller(_HANDSHAKE_S)

    async def accept() -> None:
        while True:
            try:
                # `sock_accept` does not yield to the event loop while connections are waiting, so pause after a batch.
                for _ in range(_AT_ONCE):
                    connection, (host, *_) = await loop.sock_accept(listener)
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    take(connection, callers.parse_address(host))
                await asyncio.sleep(0)
            except OSError:
                await asyncio.sleep(_RETRY_S)

    listener.setblocking(False)
    listener.listen(_BACKLOG)
    tasks.add(loop.create_task(accept()))
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        listener.close()
