"""No caller takes a server past 500 MB, or keeps an honest phone out by trying. FLOOD_SCALE=5 tries harder."""

import asyncio
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import grpc
import psutil
import pytest
import trustme
from commands import PATIENCE_S, serving
from fastapi import FastAPI, Request
from floods import (
    CONTINUATION,
    DATA,
    END_STREAM,
    FRAME_BYTES,
    HEADERS,
    RESET,
    SETTINGS,
    UNKNOWN,
    Dialler,
    RawCall,
    beginning,
    frame,
    headers_of,
    prefixed,
)
from grpc import StatusCode
from phones import NOW_S, Phone, make_batch
from watching import peak_mb

from pingless.service.transport import calls, http2
from pingless.service.transport.accepting import allow_many_connections
from pingless.service.transport.addresses import Address
from pingless.service.transport.budget import Budget
from pingless.service.web import listener
from pingless.v1 import study_pb2 as pb
from pingless.v1.batch_pb2 import App, Batch, Coverage
from pingless.v1.record_pb2 import OWNER_KIND_APP
from pingless.v1.session_pb2 import Isp, Session
from pingless.v1.study_pb2_grpc import StudyServiceStub

SCALE = int(os.environ.get("FLOOD_SCALE", "1"))
FLOODER, NEIGHBOUR = "127.0.0.66", "127.0.0.2"


def streams(count):
    return range(1, 2 * count, 2)


def half_sent_calls(dialler):
    for _ in range(SCALE):
        announced = b"\0" + (4_100_000).to_bytes(4)
        dialler.send(
            beginning(each) + frame(DATA, each, announced) + frame(DATA, each, bytes(FRAME_BYTES)) * 245
            for each in streams(150)
        )


def unfinished_frames(dialler):
    oversized = (2**24 - 1).to_bytes(3) + frame(DATA, 1)[3:] + bytes(15 << 20)
    headers = frame(HEADERS, 1, bytes(FRAME_BYTES)) + frame(CONTINUATION, 1, bytes(FRAME_BYTES)) * 60
    for _ in range(12 * SCALE):
        dialler.send(oversized)
        dialler.send(headers)
        dialler.send(beginning(1) + (frame(DATA, 1, b"\0") + frame(UNKNOWN, 0, bytes(FRAME_BYTES))) * 100)


def unpacking_messages(dialler):
    small = prefixed(bytes(4 << 20), packed=True)
    for method in ("Upload", "GetPublished") * SCALE:
        dialler.send(beginning(each, method) + frame(DATA, each, small, END_STREAM) for each in streams(150))


def unread_answers(dialler):
    for _ in range(2 * SCALE):
        dialler.send(beginning(each, "GetStudy") + frame(DATA, each, bytes(5), END_STREAM) for each in streams(700))


def protocol_state(dialler):
    settings = b"".join(number.to_bytes(2) + bytes(4) for number in range(100, 2800))
    for _ in range(3 * SCALE):
        dialler.send(frame(SETTINGS, 0, settings))
        dialler.send(map(beginning, streams(1000)))
        dialler.send(beginning(each) + frame(RESET, each, bytes(4)) for each in streams(300))


def half_sent_requests(dialler):
    post = b"POST /withdraw HTTP/1.1\r\nHost: study\r\nContent-Length: 900\r\n"
    for _ in range(300 * SCALE):
        dialler.send(post + b"\r\ncode=", protocol="http/1.1")
    for _ in range(10 * SCALE):
        dialler.send(post + b"a: b\r\n" * 8000 + b"\r\n", protocol="http/1.1")


def silent_connections(dialler):
    for _ in range(3000 * SCALE):
        dialler.send(bare=True)


def half_sent_hellos(dialler):
    announced = b"\x01" + (130_000).to_bytes(3) + bytes(FRAME_BYTES - 4)
    records = b"".join(b"\x16\x03\x01\x40\x00" + body for body in [announced, *[bytes(FRAME_BYTES)] * 6])
    for number in range(3000 * SCALE):
        dialler.send(records, protocol=("h2", "http/1.1")[number % 2], bare=True)


@contextmanager
def slow_upload(connection, phone):
    """A batch of 5,000 records that arrives 100 bytes at a time, until the block ends."""
    draw, done = random.Random(1), threading.Event()
    batch = make_batch(5000, columns={"rtt_us": [draw.randrange(1, 10**8) for _ in range(5000)]})
    rest = bytearray(prefixed(phone.upload_request(batch).SerializeToString()))
    call = RawCall(connection, headers_of("Upload"))

    def trickle():
        while rest:
            size = FRAME_BYTES if done.wait(0.1) else 100 if len(rest) > 10_000 else 1
            call.send(bytes(rest[:size]))
            del rest[:size]
        return call.finish()

    with ThreadPoolExecutor() as threads:
        answer = threads.submit(trickle)
        try:
            yield
        finally:
            done.set()
    status, message = answer.result()
    assert (status, pb.UploadResponse.FromString(message).stored_records) == (0, 5000)


def until_quiet(server):
    """The kernel takes much of a flood at once, and the server gets to it later."""
    process, before_s = psutil.Process(server.process.pid), -1
    while (used_s := sum(process.cpu_times()[:2])) > before_s + 0.03:
        before_s = used_s
        time.sleep(0.4)


def expanding_batches(server):
    """Each decodes to far more than was sent. Returns what became of them."""
    long, one = "\U0001f600" * 255, [1] * 10_000

    def named(app, domain):
        columns, apps = {"domain": one, "alpn": one}, [App(name=app, version=app, kind=OWNER_KIND_APP)]
        return make_batch(10_000, columns=columns, strings=[domain], apps=apps)

    sessions = [Session(id=number, isp=Isp(asn=1, name="\x01" * 150)) for number in range(1, 20_001)]
    batches = {
        "empty entries": b"\x08\x01" + b"\x42\x00" * 2_000_000,
        "longest texts": named(long, f"{long[10:]}.a.example"),
        "long texts": named(long[:120], "b" * 240 + ".a.example"),
        "sessions": make_batch(sessions=sessions, coverage=[Coverage(start_s=NOW_S, duration_s=1)] * 20_000),
        "tiny numbers": b"\x08\x01" + Batch(columns={"time_delta_s": bytes(4_000_000)}).SerializeToString(),
    }
    # As large as a batch can be without waiting for the others of its size.
    usual = make_batch(10_000, columns={"domain": one}, strings=[f"{n:0110}.a.example" for n in range(6500)])
    outcomes = {}
    for name, batch in [*batches.items()] * SCALE:
        requests = [Phone(server).enrol().upload_request(batch) for _ in range(2 * SCALE)]
        beside = [Phone(server).enrol().upload_request(usual) for _ in range(3 * (SCALE - 1))]
        sent = [server.stub.Upload.future(request) for request in requests]
        assert all(call.result().stored_records for call in list(map(server.stub.Upload.future, beside)))
        taken = [call for call in sent if "busy" not in (call.details() or "")]
        outcomes[name] = {call.code() if call.exception() else call.result().stored_records for call in taken}
    return outcomes


def assert_still_open(dialler):
    newcomer = RawCall(dialler.connect(), headers_of("IdentifyNetwork"))
    newcomer.send(prefixed(b""))
    assert newcomer.finish() == (0, b"")
    visitor = dialler.connect("http/1.1")
    visitor.sendall(b"GET /withdraw HTTP/1.1\r\nHost: study\r\n\r\n")
    assert visitor.recv(15) == b"HTTP/1.1 200 OK"


@pytest.fixture
def flags(new_study, tmp_path):
    """For a study whose description is half a megabyte."""
    allow_many_connections()
    domains = ["a.example", *(f"{number}.{'x' * 60}.example" for number in range(6500))]
    (tmp_path / "study.toml").write_text(f'name = "Big"\nconsent_text = "Yes."\ndomains = {domains}')
    settings = ("--settings", tmp_path / "study.toml", "--rate", "address-bytes=off")
    return "--database-url", new_study, *settings, "--no-maintenance"


FLOODS = (silent_connections, unfinished_frames, unpacking_messages, protocol_state, unread_answers, half_sent_requests)


def test_floods_stay_within_the_bound_while_slow_phones_get_through(flags):
    with serving(*flags) as server, Dialler(server, FLOODER) as flooder, Dialler(server, NEIGHBOUR) as neighbour:
        with slow_upload(neighbour.connect(), Phone(server).enrol()):
            for flood in FLOODS:
                flood(flooder)
                until_quiet(server)
        # This phone has the flooder's own address.
        with slow_upload(flooder.connect(), Phone(server).enrol()):
            half_sent_calls(flooder)
        assert_still_open(neighbour)
        assert expanding_batches(server) == {
            "empty entries": {StatusCode.RESOURCE_EXHAUSTED},
            "longest texts": {0},
            "long texts": {10_000},
            "sessions": {3},
            "tiny numbers": {StatusCode.INVALID_ARGUMENT},
        }
        assert peak_mb(server) < 500


def test_so_do_floods_over_tls(flags, tmp_path):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    credentials = grpc.ssl_channel_credentials(authority.cert_pem.bytes())
    with (
        serving(*flags, "--tls-cert", pem, "--tls-key", pem) as server,
        grpc.secure_channel(urlsplit(server.grpc_url).netloc, credentials, [("grpc.enable_http_proxy", 0)]) as channel,
        Dialler(server, FLOODER, authority) as flooder,
        Dialler(server, NEIGHBOUR, authority) as neighbour,
    ):
        server.stub = StudyServiceStub(channel)
        with slow_upload(neighbour.connect(), Phone(server).enrol()):
            for flood in (half_sent_hellos, *(FLOODS if SCALE > 1 else [unread_answers])):
                flood(flooder)
                until_quiet(server)
        assert_still_open(neighbour)
        assert peak_mb(server) < 500


def test_the_address_that_holds_most_gives_way_and_there_whoever_is_silent():
    async def evicted():
        budget, gone = Budget(1000), []

        def hold(name, subscriber, size):
            share = budget.share(subscriber, lambda: (gone.append(name), share.release()))
            share.resize(size)
            return share

        hold("proxy", None, 400)
        hold("large phone", b"a", 200)
        hold("at work", b"b", 150)
        hold("silent", b"b", 149).wait_for_caller(PATIENCE_S)
        await asyncio.sleep(0.02)
        hold("newcomer", b"c", 110)
        return gone, budget.held_bytes

    assert asyncio.run(evicted()) == (["silent"], 860)


def test_shares_that_are_slow_to_let_go_still_count():
    async def granted():
        budget = Budget(1000)
        return [budget.share(bytes([number]), lambda: None).resize(500 - number) for number in range(5)]

    assert asyncio.run(granted()) == [True, True, True, False, False]


@pytest.mark.parametrize(
    "sent", [b"", b"POST / HTTP/1.1\r\nHo", b"POST / HTTP/1.1\r\nHost: study\r\nContent-Length: 9\r\n\r\nhalf"]
)
def test_a_half_sent_request_is_closed(monkeypatch, sent):
    monkeypatch.setattr(listener, "SENDING_S", 0.05)
    app = FastAPI()

    @app.post("/")
    async def read(request: Request):
        await request.body()

    async def attempt(socket):
        async with listener.serving_http(app, socket, budget := Budget(), 1):
            reader, writer = await asyncio.open_connection(*socket.getsockname())
            with closing(writer), suppress(ConnectionResetError):
                writer.write(sent)
                assert await asyncio.wait_for(reader.read(), 20) == b""
        return budget.held_bytes

    with Address("127.0.0.1", 0).listen() as socket:
        assert asyncio.run(attempt(socket)) == 0


def test_a_half_sent_call_is_told_to_come_back_and_its_connection_is_closed(monkeypatch):
    monkeypatch.setattr(calls, "TIMEOUT_S", 0.05)
    monkeypatch.setattr(http2, "IDLE_S", 1)

    def call(url):
        with Dialler(SimpleNamespace(grpc_url=url, web_url=url), NEIGHBOUR) as dialler:
            half = RawCall(connection := dialler.connect(), headers_of("Upload"))
            half.send(prefixed(b"whole")[:-1])
            status, _ = half.answer()
            while connection.recv(1 << 16):
                pass
            return status

    async def attempt(socket):
        methods = {"/pingless.v1.StudyService/Upload": calls.Method(lambda _: pytest.fail("it was whole"), 100)}
        async with http2.serving_grpc(methods, socket, budget := Budget(), 1):
            status = await asyncio.to_thread(call, f"http://127.0.0.1:{socket.getsockname()[1]}")
            return status, budget.held_bytes

    with Address("127.0.0.1", 0).listen() as socket:
        assert asyncio.run(attempt(socket)) == (StatusCode.RESOURCE_EXHAUSTED.value[0], 0)
