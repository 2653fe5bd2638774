"""The server's side of gRPC over HTTP/2, frame by frame."""

import asyncio
from contextlib import asynccontextmanager, closing

import hpack
import pytest
from commands import PATIENCE_S
from floods import DATA, END_HEADERS, END_STREAM, HEADERS, SETTINGS, frame, headers_of, prefixed
from grpc import StatusCode

from pingless.service.transport.addresses import Address
from pingless.service.transport.budget import Budget
from pingless.service.transport.calls import Method
from pingless.service.transport.http2 import serving_grpc

GOAWAY = 7


class Client:
    def __init__(self, reader, writer):
        self._reader, self._writer, self._decoder = reader, writer, hpack.Decoder()
        writer.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS))

    def call(self, stream=1, method="Upload", headers=None):
        block = hpack.Encoder().encode(dict(headers_of(method)) | (headers or {}))
        self._writer.write(frame(HEADERS, stream, block, END_HEADERS) + frame(DATA, stream, prefixed(b""), END_STREAM))

    async def next(self, kind):
        """The payload of the next frame of that kind."""
        while True:
            head = await self._reader.readexactly(9)
            payload = await self._reader.readexactly(int.from_bytes(head[:3]))
            if head[3] == HEADERS:
                payload = dict(self._decoder.decode(payload))
            if head[3] == kind:
                return payload

    async def trailers(self):
        while "grpc-status" not in (headers := await self.next(HEADERS)):
            pass
        return headers


def status(trailers):
    return next(code for code in StatusCode if code.value[0] == int(trailers["grpc-status"]))


@asynccontextmanager
async def connected(answer):
    """A client, the server's budget, and an event that stops the server. Nothing may be left of a call."""
    budget, stop = Budget(), asyncio.Event()

    async def serve(socket):
        methods = {"/pingless.v1.StudyService/Upload": Method(answer, 100)}
        async with serving_grpc(methods, socket, budget, grace_s=10 * PATIENCE_S):
            await stop.wait()

    async with asyncio.timeout(PATIENCE_S):
        with Address("127.0.0.1", 0).listen() as socket:
            server = asyncio.create_task(serve(socket))
            reader, writer = await asyncio.open_connection(*socket.getsockname())
            with closing(writer):
                yield Client(reader, writer), budget, stop
                stop.set()
                await server
        while budget.held_bytes:
            await asyncio.sleep(0.01)


async def endless(_call):
    yield b"first"
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("method", "headers", "http_status"), [("Unknown", {}, "200"), ("Upload", {"content-type": "text/html"}, "415")]
)
def test_a_refusal_is_one_block_of_headers(method, headers, http_status):
    async def first_block():
        async with connected(endless) as (client, _, _):
            client.call(1, method, headers)
            return await client.next(HEADERS)

    block = asyncio.run(first_block())
    assert (block[":status"], status(block)) == (http_status, StatusCode.UNIMPLEMENTED)


def test_a_call_ends_at_its_deadline():
    async def trailers():
        async with connected(endless) as (client, _, _):
            client.call(headers={"grpc-timeout": "20m"})
            return await client.trailers()

    assert status(asyncio.run(trailers())) == StatusCode.DEADLINE_EXCEEDED


def test_a_stop_is_announced_and_takes_calls_on_their_way_but_waits_for_no_endless_one():
    async def statuses():
        begun, may_finish = asyncio.Semaphore(0), asyncio.Event()

        async def answer(_call):
            begun.release()
            await may_finish.wait()
            yield b""

        async with connected(answer) as (client, _, stop):
            client.call(1)
            await begun.acquire()
            stop.set()
            assert await client.next(GOAWAY) == (2**31 - 1).to_bytes(4) + bytes(4)
            client.call(3)
            await begun.acquire()
            may_finish.set()
            found = [await client.trailers(), await client.trailers()]
        async with connected(endless) as (client, _, stop):
            client.call()
            await client.next(DATA)
            stop.set()
            return [*found, await client.trailers()]

    assert list(map(status, asyncio.run(statuses()))) == [StatusCode.OK, StatusCode.OK, StatusCode.UNAVAILABLE]


@pytest.mark.parametrize(("is_writing", "told"), [(False, "RESOURCE_EXHAUSTED"), (True, "UNAVAILABLE")])
def test_a_call_that_gives_way_is_not_told_that_nothing_was_stored_unless_that_is_so(is_writing, told):
    async def trailers():
        async def answer(call):
            call.must_finish = is_writing
            # Another address needs the room, and this call's request goes.
            budget.evict(call._share)
            yield call.take_message()

        async with connected(answer) as (client, budget, _):
            client.call()
            return await client.trailers()

    found = asyncio.run(trailers())
    assert status(found).name == told and int(found["grpc-retry-pushback-ms"]) > 0
