"""A client for DNS over TLS that behaves as Android's does: it pipelines, pads and tries TCP Fast Open."""

import asyncio
import socket
import ssl
import time
from collections.abc import Sequence

import dns.message

Burst = Sequence[tuple[float, str]]
"""Names, each with the seconds to wait before asking. A burst begins once the one before has all its answers."""

Answers = list[tuple[int, float]]
"""In order of arrival: the query's number, and its milliseconds by the client's own clock."""

_TCP_FASTOPEN_CONNECT = 30
_PADDING_BLOCK = 128


def ask_over_tls(address: str, version: ssl.TLSVersion, bursts: Sequence[Burst], *, pads: bool = True) -> Answers:
    """Asks over one connection."""
    return asyncio.run(asyncio.wait_for(_ask(address, version, bursts, pads), 300))


async def _ask(address: str, version: ssl.TLSVersion, bursts: Sequence[Burst], pads: bool) -> Answers:
    context = ssl.create_default_context()
    # In its automatic mode Android knows only the resolver's address, and so sends no name.
    context.check_hostname, context.maximum_version = False, version
    link = socket.socket()
    link.setsockopt(socket.IPPROTO_TCP, _TCP_FASTOPEN_CONNECT, 1)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.connect((address, 853))
    reader, writer = await asyncio.open_connection(sock=link, ssl=context, server_hostname="")
    sent_at: list[float] = []
    answers: Answers = []

    async def send(burst: Burst) -> None:
        for pause, name in burst:
            await asyncio.sleep(pause)
            query = dns.message.make_query(name, "A", use_edns=0, id=len(sent_at), pad=_PADDING_BLOCK * pads)
            framed = query.to_wire(prepend_length=True)
            sent_at.append(time.perf_counter())
            writer.write(framed)

    async def receive(count: int) -> None:
        for _ in range(count):
            answer = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
            number = int.from_bytes(answer[:2])
            answers.append((number, (time.perf_counter() - sent_at[number]) * 1000))

    for burst in bursts:
        await asyncio.gather(send(burst), receive(len(burst)))
    writer.close()
    await writer.wait_closed()
    return answers
