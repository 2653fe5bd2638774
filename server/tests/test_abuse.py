"""Rates, crowds, replays, and agents of another age."""

import asyncio
import gzip
import os
import random
import resource
import time
import tracemalloc
import zlib
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from commands import finish, serving
from floods import DATA, END_STREAM, PING, RESET, SETTINGS, Dialler, RawCall, beginning, frame, headers_of, prefixed
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from grpc import StatusCode
from phones import Phone, make_batch, status_of
from watching import peak_mb

from pingless.files.sizes import parse_size
from pingless.ingest import limits
from pingless.ingest.refusal import RefusalError
from pingless.ingest.wire import has_more_fields
from pingless.service.rpc.admission import AdmissionQueue
from pingless.service.transport.callers import Caller
from pingless.service.transport.rates import DEFAULT_RATES, Allowance, Rate, parse_rate
from pingless.storage.pool import open_pool
from pingless.v1 import study_pb2 as pb
from pingless.v1.session_pb2 import NETWORK_TYPE_CELLULAR, Isp, Session

UNKNOWN_FIELD = b"\xfa\x07\x03new"


def pushback_s(call, *arguments):
    with pytest.raises(grpc.RpcError) as refusal:
        call(*arguments)
    assert refusal.value.code() == StatusCode.RESOURCE_EXHAUSTED
    return int(dict(refusal.value.trailing_metadata())["grpc-retry-pushback-ms"]) / 1000


def test_an_allowance_comes_back_evenly_and_can_run_into_debt():
    now_s = 1000
    allowance = Allowance(Rate(3, 60), lambda: now_s * 10**9)
    for _ in range(3):
        assert allowance.wait_s(b"a") == 0
        allowance.spend(b"a")
    assert allowance.wait_s(b"a") == 20
    now_s += 20
    assert allowance.wait_s(b"a") == 0
    now_s += 10**6
    allowance.spend(b"a", 5)
    assert allowance.wait_s(b"a") == 60


def test_an_allowance_does_not_grow_with_its_callers():
    allowance = Allowance(Rate(3, 60))
    tracemalloc.start()
    for caller in range(20_000):
        allowance.spend(caller.to_bytes(4))
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 100_000


@pytest.mark.parametrize(
    ("rate", "calls", "each"),
    [("ask", 15_000, 1), ("enrol", 5000, 1), ("upload", 15_000, 1), ("batches", 31 * 24, 1), ("records", 100, 5000)],
)
def test_the_defaults_pass_a_carrier_and_a_month_of_backlog_in_one_instant(rate, calls, each):
    allowance = Allowance(DEFAULT_RATES[rate], lambda: 0)
    for _ in range(calls):
        allowance.spend(b"one", each)
    assert allowance.wait_s(b"one") == 0


def test_a_rate_is_read_or_refused():
    assert [parse_rate("Enrol=5/Hour"), parse_rate("ask=off")] == [("enrol", Rate(5, 3600)), ("ask", None)]
    assert parse_rate("device-bytes=1.5MB/day") == ("device-bytes", Rate(1_500_000, 86_400))
    assert [parse_size(text) for text in ("0", "2 GB", "1kib", "3Gi", "7M")] == [0, 2 * 10**9, 1024, 3 << 30, 7 * 10**6]
    draw = random.Random(1)
    for _ in range(3000):
        counts = ["0", "7", "9" * 9, "9" * 30, "off", "999999999TB", ".5MB", "1e9", "\u0661"]
        parts = [["ask", "device-bytes", "x", ""], ["=", ""], counts, ["/", ""], ["second", "week", ""]]
        with suppress(ValueError):
            name, rate = parse_rate("".join(map(draw.choice, parts)))
            assert name in DEFAULT_RATES
            if rate:
                Allowance(rate).spend(b"one", 10**12)


def test_each_rate_pushes_back_and_none_stands_in_the_way_of_leaving(db, url):
    rates = "enrol=3/day upload=8/day batches=2/day records=100/day"
    with serving(
        "--database-url", url, env={"PINGLESS_RATE": rates}, wrapper=("prlimit", "--nofile=256:1024")
    ) as server:
        assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE) == (1024, 1024)
        chatty, heavy, quiet = (Phone(server).enrol() for _ in range(3))
        assert 28_000 < pushback_s(Phone(server).enrol) <= 28_800

        # A forgery in a device's name costs that device nothing.
        forged = chatty.upload_request(make_batch())
        forged.upload.signature = heavy.sign("upload", forged.upload.payload).signature
        assert status_of(server.stub.Upload, forged) == StatusCode.UNAUTHENTICATED
        assert [chatty.upload(make_batch(number=number))[0] for number in (1, 2)] == [1, 2]
        assert 42_000 < pushback_s(chatty.upload, make_batch(number=3)) <= 43_200

        assert heavy.upload(make_batch(150)) == (1, 150, 0)
        assert 43_000 < pushback_s(heavy.upload, make_batch(number=2)) <= 51 * 864
        assert [quiet.upload(make_batch(number=number))[0] for number in (1, 2)] == [1, 2]
        assert 10_000 < pushback_s(Phone(server).upload, make_batch()) <= 10_800
        heavy.leave()
    assert db.execute("SELECT count(*) FROM measurements").fetchone() == {"count": 12}


def test_a_crowd_from_one_address_at_one_moment_is_stored(server, db):
    phones = [Phone(server).enrol() for _ in range(20)]
    requests = [phone.upload_request(make_batch()) for phone in phones] * 60
    calls = [server.stub.Upload.future(request) for request in requests]
    for request, call in zip(requests, calls, strict=True):
        # On a crowded machine the line may time out, which an agent takes as this does.
        while call.code() != StatusCode.OK:
            assert "busy" in call.details()
            time.sleep(0.01)
            call = server.stub.Upload.future(request)
    assert db.execute("SELECT count(*) FROM measurements").fetchone() == {"count": 60}


def test_a_strangers_batch_is_not_even_decoded(server):
    assert status_of(Phone(server).upload, b"\xff") == StatusCode.NOT_FOUND


def test_no_upload_stalls_the_server_to_import_pandas(db, url):
    cellular = {"network": NETWORK_TYPE_CELLULAR, "carrier_code": "26201"}
    sessions = [Session(id=1, isp=Isp(asn=64500, name="Net"), **cellular), Session(id=2, **cellular)]
    columns = {"session": [1, 2, 2], "address": [1, 1, 0]}
    batch = make_batch(columns=columns, sessions=sessions, addresses=[bytes([192, 0, 2, 1])])
    with serving("--database-url", url) as server:
        assert Phone(server).enrol().upload(batch) == (1, 3, 0)
        loaded = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert "/pyarrow/" in loaded
    assert "/pandas/" not in loaded


def test_the_line_is_bounded_in_time_and_one_addresss_crowd_waits_behind_others(url, monkeypatch):
    async def served(*subscribers, work_s=0):
        order = []

        async def call(turns, subscriber):
            try:
                async with turns.taken(SimpleNamespace(caller=Caller(subscriber, None))):
                    order.append(subscriber)
                    await asyncio.sleep(work_s)
            except RefusalError as refusal:
                order.append(refusal.trailers[0][0])

        async with open_pool(url) as pool:
            turns = AdmissionQueue(pool)
            await asyncio.gather(*(call(turns, subscriber) for subscriber in subscribers))
        return order

    assert asyncio.run(served(*[b"crowd"] * 50, b"phone")).index(b"phone") == 6
    monkeypatch.setattr(limits, "WAITING_S", 0.05)
    assert asyncio.run(served(*[b"crowd"] * 7, work_s=0.3)) == [b"crowd"] * 6 + ["grpc-retry-pushback-ms"]


def test_a_message_that_unpacks_to_far_more_than_the_limit_is_not_unpacked(server):
    before = peak_mb(server)
    call = server.channel.unary_unary("/pingless.v1.StudyService/Upload")
    assert status_of(call, bytes(200 << 20)) == StatusCode.RESOURCE_EXHAUSTED
    assert peak_mb(server) - before < 50


def test_replayed_requests_change_nothing(server, db):
    phone, other = Phone(server), Phone(server).enrol()
    version = server.stub.GetStudy(pb.GetStudyRequest()).consent_version
    facts = pb.Enrolment(consent_version=version, platform="linux", withdrawal_code_hash=bytes(32))
    enrolment = pb.EnrolRequest(enrolment=phone.sign("enrol", facts.SerializeToString()))
    upload = phone.upload_request(make_batch())
    for stored in (3, 0):
        server.stub.Enrol(enrolment)
        assert server.stub.Upload(upload).stored_records == stored

    departure = pb.LeaveRequest(departure=phone.sign("leave", b""))
    for _ in range(2):
        server.stub.Leave(departure)
    assert status_of(server.stub.Enrol, enrolment) == StatusCode.PERMISSION_DENIED
    assert status_of(server.stub.Upload, upload) == StatusCode.PERMISSION_DENIED
    departure.departure.public_key = other.public_key
    assert status_of(server.stub.Leave, departure) == StatusCode.UNAUTHENTICATED
    assert db.execute("SELECT name FROM devices").fetchall() == [{"name": other.id.hex()}]


def test_a_signature_serves_one_purpose_and_one_device(server, db):
    phone, other = Phone(server).enrol(), Phone(server).enrol()
    calls = {
        "enrol": lambda signed: server.stub.Enrol(pb.EnrolRequest(enrolment=signed)),
        "upload": lambda signed: server.stub.Upload(pb.UploadRequest(upload=signed)),
        "leave": lambda signed: server.stub.Leave(pb.LeaveRequest(departure=signed)),
    }
    for purpose, call in calls.items():
        borrowed = other.sign(purpose, b"")
        borrowed.public_key = phone.public_key
        for signed in (borrowed, *(phone.sign(wrong, b"") for wrong in calls if wrong != purpose)):
            assert status_of(call, signed) == StatusCode.UNAUTHENTICATED
    assert db.execute("SELECT count(*) FROM enrolments").fetchone() == {"count": 2}


def test_a_newer_agent_may_add_a_field_to_any_message(server):
    phone = Phone(server)

    def call(name, purpose=None, message=None):
        request = b""
        if purpose:
            signed = phone.sign(purpose, message.SerializeToString() + UNKNOWN_FIELD)
            signed.MergeFromString(UNKNOWN_FIELD)
            request = pb.UploadRequest(upload=signed).SerializeToString()
        return server.channel.unary_unary(f"/pingless.v1.StudyService/{name}")(request + UNKNOWN_FIELD)

    version = pb.GetStudyResponse.FromString(call("GetStudy")).consent_version
    call("IdentifyNetwork")
    call("Enrol", "enrol", pb.Enrolment(consent_version=version, platform="new", withdrawal_code_hash=bytes(32)))
    batch = make_batch(1, columns={"timing": [99]}).SerializeToString() + UNKNOWN_FIELD
    assert pb.UploadResponse.FromString(call("Upload", "upload", pb.Upload(batch=batch))).stored_records == 1
    call("Leave", "leave", pb.Departure())
    assert status_of(phone.enrol) == StatusCode.PERMISSION_DENIED
    assert status_of(call, "NotYetInvented") == StatusCode.UNIMPLEMENTED


@pytest.mark.parametrize(
    ("encoding", "body", "status"),
    [
        ("deflate", b"\x01\0\0\0\x08" + zlib.compress(b""), StatusCode.OK),
        ("gzip", prefixed(b""), StatusCode.OK),
        ("gzip", b"", StatusCode.INVALID_ARGUMENT),
        ("gzip", prefixed(b"") * 2, StatusCode.INVALID_ARGUMENT),
        ("gzip", prefixed(UNKNOWN_FIELD)[:-1], StatusCode.INVALID_ARGUMENT),
        ("gzip", b"\x01" + prefixed(gzip.compress(UNKNOWN_FIELD, mtime=0)[:-4])[1:], StatusCode.INVALID_ARGUMENT),
        ("gzip", b"\x01" + prefixed(b"not gzip")[1:], StatusCode.INVALID_ARGUMENT),
        ("snappy", b"\x01" + prefixed(b"")[1:], StatusCode.UNIMPLEMENTED),
        ("gzip", b"\0\xff\xff\xff\xff", StatusCode.RESOURCE_EXHAUSTED),
    ],
    ids=range(9),
)
def test_a_calls_framing_is_read_or_refused(server, encoding, body, status):
    with Dialler(server, "127.0.0.1") as dialler:
        call = RawCall(dialler.connect(), headers_of("IdentifyNetwork", encoding))
        for byte in body:
            call.send(bytes([byte]))
        assert call.finish() == (status.value[0], b"")


def test_no_damage_to_a_connections_frames_makes_the_server_fail(db, url):
    draw = random.Random(1)
    whole = b"".join(
        beginning(stream, method)
        + frame(DATA, stream, prefixed(b"", packed=True), END_STREAM)
        + frame(PING, 0, bytes(8))
        for stream, method in ((1, "GetStudy"), (3, "Upload"), (5, "Unknown"))
    )
    whole += beginning(7) + frame(RESET, 7, bytes(4)) + frame(DATA, 7, b"late") + frame(SETTINGS, 0, b"\0\4\0\0\0\1")
    with serving("--database-url", url, "--no-maintenance") as server:
        for _ in range(int(os.environ.get("FLOOD_SCALE", "1")) * 10):
            with Dialler(server, "127.0.0.1") as dialler:
                for _ in range(40):
                    damaged = bytearray(whole)
                    for _ in range(draw.randrange(4)):
                        damaged[draw.randrange(len(damaged))] = draw.choice([0, 1, 3, 4, 7, 8, draw.randrange(256)])
                    dialler.send(bytes(damaged))
                server.stub.GetStudy(pb.GetStudyRequest())
        server.process.terminate()
        assert "level=error" not in finish(server.process).stderr


def test_fields_are_counted_as_the_parser_counts_them():
    draw = random.Random(1)
    fields = [b"\x08\x80\x01", b"\x09" + bytes(8), b"\x0d" + bytes(4), b"\xc2\x00\x00", b"\x2a\x82\x01" + b"B" * 130]
    for _ in range(500):
        encoded = b"".join(draw.choices(fields, k=draw.randrange(30)))
        count, most = len(UnknownFieldSet(Empty.FromString(encoded))), draw.randrange(30)
        assert has_more_fields(encoded, most) == (count > most)
        has_more_fields(draw.randbytes(99), most)
