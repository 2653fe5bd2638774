"""The four calls, against the real server."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from ipaddress import ip_address

import grpc
import pytest
from commands import fail, succeed
from cryptography.hazmat.primitives import serialization
from grpc import StatusCode
from phones import NOW_S, Phone, make_batch, status_of
from traces import HOUSEKEEPING

from pingless.v1 import record_pb2 as record
from pingless.v1 import session_pb2 as session
from pingless.v1 import study_pb2 as pb
from pingless.v1.batch_pb2 import App, Batch, Clock, Coverage

ENROLLED = {"devices": 1, "enrolments": 1, "device_blocks": 1}


@pytest.fixture
def phone(server):
    return Phone(server).enrol()


def rows(db, table):
    return [{name: row[name] for name in row if name != "serial"} for row in db.execute(f"SELECT * FROM {table}")]


def counts(db):
    """The size of every table that has rows, so that a table added later is covered too."""
    tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
    sizes = {table["tablename"]: len(rows(db, table["tablename"])) for table in tables}
    built_in = (
        "consents",
        "pingless_version",
        "public_suffixes",
        "public_suffix_version",
        "study_identity",
        "sealing_key",
    )
    return {name: size for name, size in sizes.items() if size and name not in {*built_in, *HOUSEKEEPING}}


def full_batch():
    network = session.Session(
        id=7,
        network=session.NETWORK_TYPE_CELLULAR,
        radio=session.RADIO_5G,
        carrier_code="310260",
        signal_dbm=-95,
        roaming=False,
        metered=True,
        utc_offset_min=0,
        private_dns=session.PRIVATE_DNS_STRICT,
        isp=session.Isp(asn=4_200_000_000, name="Télécom", country="FR"),
    )
    one = {
        "time_delta_s": NOW_S,
        "clock": 1,
        "session": 1,
        "kind": record.KIND_QUIC,
        "outcome": record.OUTCOME_OK,
        "flags": record.FLAG_RETRANSMITTED | record.FLAG_QUIC_RETRY,
        "app": 1,
        "domain": 2,
        "domain_source": record.DOMAIN_SOURCE_SNI,
        "address": 1,
        "port": 65535,
        "ip_version": 6,
        "rtt_us": 20_001,
        "timing": record.TIMING_KERNEL_RECEIVE,
        "wait_beyond_rtt_us": 1_000_000,
        "dns_type": 65,
        "tls_version": record.TLS_VERSION_1_3,
        "resumption": record.RESUMPTION_FULL,
        "alpn": 1,
        "tls_first_byte_us": 21_500,
        "tls_handshake_us": 43_250,
        "quic_version": 0xFF00001D,
    }
    return make_batch(
        1,
        columns={name: [value] for name, value in one.items()},
        agent_version="0.1.0",
        strings=["h3", "example.org"],
        addresses=[ip_address("2001:db8::1").packed],
        apps=[App(name="org.example.app", version="1.2", kind=record.OWNER_KIND_APP)],
        sessions=[network],
        clocks=[Clock(boot=5, boot_time_s=NOW_S - 100)],
        coverage=[Coverage(session=1, clock=1, start_s=NOW_S - 50, duration_s=50)],
        dropped_records=2**64 - 1,
    )


def test_every_field_is_stored(phone, db):
    assert phone.upload(full_batch()) == (1, 1, 0)

    (device,) = rows(db, "devices")
    assert device["name"] == phone.id.hex()
    of_device = {"device_id": device["id"], "session_id": 7}
    network = {"network": "cellular", "radio": "5g", "isp": "Télécom", "country": "FR", "isp_grade": "proved"}
    (measured,) = rows(db, "measurements")
    assert {name: value for name, value in measured.items() if value is not None} == {
        **of_device,
        **network,
        "time": datetime.fromtimestamp(NOW_S, UTC),
        "clock_checked": False,
        "kind": "quic",
        "outcome": "ok",
        "flags": 2049,
        "app": "org.example.app",
        "app_version": "1.2",
        "owner_kind": "app",
        "domain": "example.org",
        "domain_source": "sni",
        "ip": ip_address("2001:db8::1"),
        "port": 65535,
        "ip_version": 6,
        "rtt_ms": 20.001,
        "timing": "kernel_receive",
        "wait_ms": 1020.001,
        "dns_type": 65,
        "tls_version": "1.3",
        "tls_resumed": False,
        "alpn": "h3",
        "tls_first_byte_ms": 21.5,
        "tls_handshake_ms": 43.25,
        "quic_version": 0xFF00001D,
    }
    facts = {"carrier_code": "310260", "signal_dbm": -95, "roaming": False, "metered": True, "utc_offset_min": 0}
    assert rows(db, "sessions") == [{**of_device, **network, **facts, "private_dns": "strict", "asn": 4_200_000_000}]
    assert rows(db, "coverage") == [{**of_device, "start": datetime.fromtimestamp(NOW_S - 50, UTC), "duration_s": 50}]
    (batch,) = rows(db, "batches")
    assert (batch["agent_version"], batch["dropped_records"]) == ("0.1.0", 2**64 - 1)


def test_a_batch_sent_again_or_late_adds_nothing(phone, db):
    batch = full_batch()
    for number, receipt in [(1, (1, 1, 0)), (1, (1, 0, 0)), (5, (5, 1, 0)), (3, (5, 0, 0))]:
        batch.number = number
        assert phone.upload(batch) == receipt
    once = dict.fromkeys(["devices", "enrolments", "sessions", "network_names", "network_surveys", "device_names"], 1)
    assert counts(db) == once | {"device_blocks": 2, "batches": 2, "measurements": 2, "coverage": 2}


def test_concurrent_copies_are_stored_once(server, db):
    phones = [Phone(server), Phone(server)] * 5
    batch = make_batch(2000)
    with ThreadPoolExecutor(len(phones)) as threads:
        receipts = list(threads.map(lambda phone: phone.enrol().upload(batch), phones))
    assert sorted(receipts) == [(1, 0, 0)] * 8 + [(1, 2000, 0)] * 2
    assert counts(db) == dict.fromkeys([*ENROLLED, "network_surveys", "device_names", "batches"], 2) | {
        "measurements": 4000
    }


def test_a_failure_after_the_copy_stores_nothing_and_can_be_retried(phone, db):
    db.execute("ALTER TABLE batches ADD CONSTRAINT broken CHECK (false)")
    try:
        assert status_of(phone.upload, make_batch()) == StatusCode.UNAVAILABLE
    finally:
        db.execute("ALTER TABLE batches DROP CONSTRAINT broken")
    assert rows(db, "measurements") == []
    assert phone.upload(make_batch()) == (1, 3, 0)


def test_the_largest_batch_and_an_empty_one_are_stored(phone):
    names = [f"{i}.".ljust(253, "x") for i in range(10_000)]
    assert phone.upload(make_batch(10_000, columns={"domain": range(1, 10_001)}, strings=names)) == (1, 10_000, 0)
    assert phone.upload(Batch(number=2)) == (2, 0, 0)


def test_forgeries_are_refused(server, phone, db):
    good = phone.upload_request(make_batch()).upload
    point = phone.key.public_key().public_bytes(serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint)
    changes = [
        {"signature": b""},
        {"signature": b"not DER"},
        {"signature": phone.sign("enrol", good.payload).signature},
        {"signature": Phone(server).sign("upload", good.payload).signature},
        {"payload": good.payload + b"\x18\x01"},
        {"public_key": b""},
        {"public_key": good.public_key[:26] + point},
        {"public_key": good.public_key[:27] + bytes(64)},
    ]
    for change in changes:
        parts = {"public_key": good.public_key, "payload": good.payload, "signature": good.signature} | change
        assert status_of(server.stub.Upload, pb.UploadRequest(upload=pb.Signed(**parts))) == StatusCode.UNAUTHENTICATED
    assert status_of(server.stub.Upload, pb.UploadRequest()) == StatusCode.UNAUTHENTICATED
    assert status_of(server.stub.Enrol, pb.EnrolRequest(enrolment=good)) == StatusCode.UNAUTHENTICATED
    assert status_of(server.stub.Leave, pb.LeaveRequest(departure=good)) == StatusCode.UNAUTHENTICATED
    assert counts(db) == ENROLLED


@pytest.mark.parametrize(
    ("batch", "status"),
    [
        (b"\xff\xff", StatusCode.INVALID_ARGUMENT),
        (b"\x08\x01\x2a\x01\xff", StatusCode.INVALID_ARGUMENT),
        (make_batch(number=0), StatusCode.INVALID_ARGUMENT),
        (make_batch(number=2**63), StatusCode.INVALID_ARGUMENT),
        (make_batch(columns={"port": [1, 2]}), StatusCode.INVALID_ARGUMENT),
        (make_batch(columns={"app": [1, 1, 2]}), StatusCode.INVALID_ARGUMENT),
        (make_batch(coverage=[Coverage(session=1)]), StatusCode.INVALID_ARGUMENT),
        (make_batch(10_001), StatusCode.RESOURCE_EXHAUSTED),
        (make_batch(strings=[""] * 20_001), StatusCode.RESOURCE_EXHAUSTED),
        # A few kilobytes on the wire.
        (make_batch(strings=["x" * (4 << 20)]), StatusCode.RESOURCE_EXHAUSTED),
    ],
    ids=lambda value: getattr(value, "name", "batch"),
)
def test_a_bad_batch_is_refused_and_stores_nothing(phone, db, batch, status):
    assert status_of(phone.upload, batch) == status
    assert counts(db) == ENROLLED
    assert phone.upload(make_batch()) == (1, 3, 0)


@pytest.mark.parametrize("method", ["GetStudy", "Enrol", "Upload", "Leave"])
def test_bytes_that_are_no_request_are_refused(server, method):
    call = server.channel.unary_unary(f"/pingless.v1.StudyService/{method}")
    assert status_of(call, b"\xff\xff") == StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("columns", "tables"),
    [
        ({"domain": [0, 1, 0]}, {"strings": ["a\0b"]}),
        ({"alpn": [0, 1, 0]}, {"strings": ["x" * 256]}),
        ({"app": [0, 1, 0]}, {"apps": [App(name="a", version="\0")]}),
        ({"address": [0, 1, 0]}, {"addresses": [b"12345"]}),
        ({"session": [0, 1, 0]}, {"sessions": [session.Session(id=0)]}),
        ({"time_delta_s": [NOW_S, 5 - NOW_S, NOW_S - 5]}, {}),
        ({"time_delta_s": [NOW_S, 2**62, -(2**62)]}, {}),
        ({"kind": [1, 0, 1]}, {}),
        ({"outcome": [1, 0, 1]}, {}),
        ({"rtt_us": [1000, -5 % 2**32, 3000]}, {}),
        ({"tls_handshake_us": [0, 2**31, 0]}, {}),
        ({"port": [0, 65536, 0]}, {}),
        ({"dns_type": [0, 65536, 0]}, {}),
        ({"ip_version": [4, 5, 6]}, {}),
        ({"flags": [0, record.FLAG_NO_ROUTE, 0]}, {}),
    ],
)
def test_an_impossible_record_is_counted_and_the_rest_stored(phone, db, columns, tables):
    assert phone.upload(make_batch(columns=columns, **tables)) == (1, 2, 1)
    assert [row["rtt_ms"] for row in rows(db, "measurements")] == [1, 3]
    assert rows(db, "batches")[0]["rejected_records"] == 1


def test_a_retry_hears_how_many_records_its_batch_lost(phone):
    faulty = make_batch(columns={"kind": [0, 1, 0]})
    batches = (faulty, faulty, make_batch(number=3), faulty, make_batch(number=2))
    assert [phone.upload(batch) for batch in batches] == [(1, 1, 2), (1, 0, 2), (3, 3, 0), (3, 0, 2), (3, 0, 0)]


def test_impossible_facts_about_a_network_become_unknown(phone, db):
    odd = session.Session(id=1, signal_dbm=2**31 - 1, carrier_code="\0", isp=session.Isp(name="\0", country="Mars"))
    assert phone.upload(make_batch(columns={"session": [1] * 3}, sessions=[odd])) == (1, 3, 0)
    assert {name for name, value in rows(db, "sessions")[0].items() if value is not None} == {"device_id", "session_id"}


def test_what_a_newer_agent_adds_is_stored_as_unknown(phone, db):
    columns = {name: [99] for name in ("kind", "outcome", "timing", "tls_version", "resumption")}
    unknown_field = b"\xf8\x07\x01"
    batch = make_batch(1, columns=columns | {"flags": [1 << 20]}, apps=[App(name="new", kind=99)])
    assert phone.upload(batch.SerializeToString() + unknown_field) == (1, 1, 0)
    (row,) = rows(db, "measurements")
    assert {row[name] for name in ("kind", "outcome", "timing", "tls_version", "tls_resumed", "owner_kind")} == {None}
    assert (row["app"], row["flags"]) == ("new", 1 << 20)


def test_a_wrong_clock_is_corrected_within_the_uploading_boot(phone, db):
    # This boot's clock was never set; an earlier boot's is taken at its word.
    batch = make_batch(
        2,
        columns={"time_delta_s": [400, NOW_S - 9000 - 400], "clock": [1, 2]},
        clocks=[Clock(boot=8, boot_time_s=0), Clock(boot=7, boot_time_s=NOW_S - 10_000)],
        coverage=[Coverage(clock=1, start_s=400, duration_s=600)],
    )
    before_s = int(time.time())
    assert phone.upload(batch, boot=8, since_boot_s=1000) == (1, 2, 0)
    corrected, kept = db.execute("SELECT * FROM measurements ORDER BY rtt_ms").fetchall()
    assert before_s - 600 <= corrected["time"].timestamp() <= time.time() - 600
    assert rows(db, "coverage")[0]["start"] == corrected["time"]
    assert kept["time"].timestamp() == NOW_S - 9000
    assert (corrected["clock_checked"], kept["clock_checked"]) == (True, False)


def test_enrolling_again_changes_only_the_facts(phone, db):
    phone.upload(make_batch())
    phone.enrol(model="Pixel", invitation_code="abc")
    (row,) = rows(db, "enrolments")
    assert (row["model"], row["invitation_code"], row["highest_batch"]) == ("Pixel", None, 1)


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        ({"consent_version": "older"}, StatusCode.FAILED_PRECONDITION),
        ({"withdrawal_code_hash": b"short"}, StatusCode.INVALID_ARGUMENT),
        ({"platform": ""}, StatusCode.INVALID_ARGUMENT),
        ({"model": "a\0"}, StatusCode.INVALID_ARGUMENT),
        ({"model": "a" * 256}, StatusCode.RESOURCE_EXHAUSTED),
    ],
)
def test_a_bad_enrolment_is_refused(server, db, facts, status):
    assert status_of(Phone(server).enrol, **facts) == status
    assert counts(db) == {}


def test_uploads_pause_until_a_new_consent_text_is_accepted(phone, db):
    db.execute("UPDATE enrolments SET consent_version = 'older'")
    assert status_of(phone.upload, make_batch()) == StatusCode.FAILED_PRECONDITION
    assert phone.enrol().upload(make_batch()) == (1, 3, 0)


def test_a_key_that_never_enrolled_is_not_found(server, db):
    assert status_of(Phone(server).upload, make_batch()) == StatusCode.NOT_FOUND
    assert status_of(Phone(server).leave) == StatusCode.NOT_FOUND
    assert counts(db) == {}


def test_leaving_leaves_only_a_tombstone(server, phone, db):
    Phone(server).enrol().upload(full_batch())
    others = counts(db)
    others |= {table: others[table] - 1 for table in ENROLLED}
    phone.upload(full_batch())
    phone.leave()
    phone.leave()
    assert status_of(phone.upload, make_batch(number=2)) == StatusCode.PERMISSION_DENIED
    assert status_of(phone.enrol) == StatusCode.PERMISSION_DENIED
    assert counts(db) == others | {"withdrawals": 1}
    assert rows(db, "withdrawals") == [{"key_hash": phone.id}]


def test_uploads_that_race_with_leaving_leave_nothing(server, phone, db):
    uploads = [server.stub.Upload.future(phone.upload_request(make_batch(2000, number))) for number in range(1, 6)]
    phone.leave()
    assert {upload.code() for upload in uploads} <= {grpc.StatusCode.OK, StatusCode.PERMISSION_DENIED}
    assert counts(db) == {"withdrawals": 1}


def test_withdraw_reads_a_code_as_people_copy_it(server, db, url):
    phone = Phone(server, code="0011ABCDEFGHJKMNPQRS").enrol()
    phone.upload(make_batch())
    assert "no device has" in fail("withdraw", "0011ABCDEFGHJKMNPQRT", "--database-url", url)
    assert "20 letters" in fail("withdraw", "0011", "--database-url", url)
    assert len(rows(db, "measurements")) == 3
    assert "3 measurements" in succeed("withdraw", "oOIl-abcd efgh", "jkmn\u2013PQRS", "--database-url", url).stdout
    assert counts(db) == {"withdrawals": 1}
    assert status_of(phone.upload, make_batch(number=2)) == StatusCode.PERMISSION_DENIED


def test_withdraw_does_not_call_a_device_gone_when_the_database_may_be_the_wrong_one(server, new_study):
    phone = Phone(server).enrol()
    assert "not its study's database" in fail("withdraw", phone.code, "--database-url", new_study)


def test_uploads_go_on_after_refusals_have_rolled_back_on_their_connections(server, phone):
    gone = Phone(server).enrol()
    gone.leave()
    for number in range(1, 20):
        assert phone.upload(make_batch(number=number)) == (number, 3, 0)
        assert status_of(gone.enrol) == status_of(gone.upload, make_batch()) == StatusCode.PERMISSION_DENIED
        phone.enrol()
