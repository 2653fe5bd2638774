"""What a device and an address may store, and from when."""

import random
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from types import SimpleNamespace

import psycopg
import pytest
from batch_rows import listed
from commands import eventually, serving, succeed
from grpc import StatusCode
from phones import NOW_S, Phone, make_batch

from pingless.ingest import footprints
from pingless.ingest.batches import decode_batch
from pingless.ingest.origins import Origin
from pingless.ingest.proofs import Evidence, claimed
from pingless.ingest.refusal import RefusalError
from pingless.service.rpc import quotas
from pingless.service.rpc.middleware import CallMiddleware
from pingless.service.transport.callers import Caller
from pingless.service.transport.rates import DEFAULT_RATES, Allowance
from pingless.terms.facts import FACTS
from pingless.v1.batch_pb2 import App, Batch, Clock, Coverage
from pingless.v1.record_pb2 import OWNER_KIND_APP
from pingless.v1.session_pb2 import Isp, Session
from pingless.v1.study_pb2 import Upload

DAY_S = 86_400
CARRIER = Caller(b"one address", None)


def usual(count):
    """Names of an ordinary length, and a value in every column of numbers."""
    filled = "domain alpn session address port timing wait_beyond_rtt_us dns_type resolver_scope domain_source"
    filled += " tls_version resumption tls_first_byte_us tls_handshake_us quic_version"
    return make_batch(
        count,
        columns={name: [1] * count for name in filled.split()} | {"alpn": [2] * count, "ip_version": [6] * count},
        strings=["api1234.service12.example", "h2"],
        addresses=[ip_address("2001:db8::1").packed],
        apps=[App(name="org.example.application", version="12.3.4", kind=OWNER_KIND_APP)],
        sessions=[Session(id=1, network=1, radio=1, isp=Isp(asn=1, name="Example Mobile Ltd", country="DE"))],
    )


def wordy(count, number=1):
    """A few hundred bytes on the wire, and 1.4 kB for each row."""
    text, one = "a." + "b" * 253, [1] * count
    return make_batch(
        count,
        number,
        {"domain": one, "alpn": one, "session": one, "rtt_us": one},
        strings=[text],
        apps=[App(name=text, version=text, kind=OWNER_KIND_APP)],
        sessions=[Session(id=1, isp=Isp(asn=1, name=text))],
    )


def dated(times_s, number=1, columns=None, **fields):
    deltas = [later - earlier for earlier, later in zip([0, *times_s], times_s, strict=False)]
    return make_batch(len(times_s), number, {"time_delta_s": deltas} | (columns or {}), **fields)


def footprint(batch):
    """As if it came from the ISP that its first session names."""
    origin = Origin(claimed([*batch.sessions, Session()][0].isp), 0)
    return footprints.of_batch(decode_batch(batch, Upload(), NOW_S, facts=FACTS, evidence=Evidence(None, b"", origin)))


@pytest.fixture
def clocked():
    """The default rates, on a clock that the test moves."""
    clock = SimpleNamespace(now_s=0, middleware=CallMiddleware({}))
    clock.middleware.allowances = {
        name: Allowance(rate, lambda: clock.now_s * 10**9) for name, rate in DEFAULT_RATES.items()
    }

    def stored(key, member_for_s, sizes):
        """How many of the batches pass before one is told to wait."""
        passed = 0
        with suppress(RefusalError):
            for size in sizes:
                quotas.admit_upload(clock.middleware, CARRIER, key, member_for_s)
                quotas.charge_upload(clock.middleware, CARRIER, key, size)
                passed += 1
        return passed

    clock.stored = stored
    return clock


def test_the_charge_is_at_least_what_the_database_grows_by_and_not_far_more(server, db):
    def size():
        others = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace"
        return db.execute(f"SELECT hypertable_size('measurements') + ({others} AND relkind = 'r') AS s").fetchone()["s"]

    sessions = [Session(id=number, isp=Isp(name=f"Net {number}")) for number in range(2, 8000)]
    coverage = [Coverage(start_s=NOW_S - number, duration_s=1) for number in range(15_000)]
    phone = Phone(server).enrol()
    phone.upload(make_batch())
    for number, batch in enumerate([usual(10_000), wordy(2000), Batch(sessions=sessions), Batch(coverage=coverage)], 2):
        batch.number, before = number, size()
        phone.upload(batch)
        assert 1 <= footprint(batch) / float(size() - before) < 4


def test_the_defaults_take_a_full_backlog_at_once_and_a_carriers_phones_for_good(clocked):
    full, daily = (footprint(usual(count)) for count in (5000, 2000))
    assert clocked.stored(b"back after months", 120 * DAY_S, [full] * 100) == 100
    for day in range(3):
        for phone in range(5000):
            clocked.now_s += DAY_S // 5000
            assert clocked.stored(phone.to_bytes(2), day * DAY_S, [daily]) == 1


def test_a_phone_that_enrols_again_with_a_full_backlog_is_done_within_a_day(clocked):
    waiting = [footprint(usual(5000))] * 100
    for clocked.now_s in range(0, DAY_S, 4 * 3600):
        del waiting[: clocked.stored(b"phone", clocked.now_s, waiting)]
    assert not waiting


def test_new_keys_are_bounded_together_and_cannot_starve_the_members_beside_them(clocked):
    largest = footprint(wordy(10_000))
    by_key = [largest * clocked.stored(key.to_bytes(2), 0, [largest] * 50) for key in range(500)]
    assert 50e6 < by_key[0] < 70e6
    assert 1e9 < sum(by_key) < 1.02e9
    assert clocked.stored(b"member", 2 * DAY_S, [10**6] * 10) == 10


def test_neither_new_keys_nor_a_restart_nor_a_second_server_start_afresh(new_study):
    rates = "device-bytes=8MB/day address-bytes=20MB/day"
    flags = ("--database-url", new_study, "--no-maintenance", "--rate", rates)

    def refusal(server, phone, batch):
        call = server.stub.Upload.future(phone.upload_request(batch))
        if call.code() == StatusCode.OK:
            return None
        assert int(dict(call.trailing_metadata())["grpc-retry-pushback-ms"]) > 0
        return call.details().split()[5].rstrip(":")

    with serving(*flags) as second:
        with serving(*flags) as first:
            one, two, three = (Phone(first).enrol() for _ in range(3))
            assert [refusal(first, one, wordy(1800, number)) for number in (1, 1, 2)] == [None, None, "device-bytes"]
            assert refusal(first, two, wordy(1800)) is None
            two.leave()
            assert refusal(first, three, make_batch()) == "address-bytes"
        numbers = iter(range(1, 10**6))
        eventually(lambda: refusal(second, three, make_batch(number=next(numbers))) == "address-bytes", every_s=0.3)
    with serving(*flags) as restarted:
        assert refusal(restarted, one, make_batch(number=2)) == "device-bytes"
        assert refusal(restarted, Phone(restarted).enrol(), make_batch()) == "address-bytes"


def test_an_ordinary_caller_leaves_no_trace_to_save():
    allowance = Allowance(DEFAULT_RATES["address-bytes"], lambda: 0)
    allowance.take_unsaved()
    allowance.spend(b"a household", 20 * footprint(usual(2000)))
    assert allowance.take_unsaved() == []
    allowance.spend(b"a crowd", 10**9)
    assert [debt[1:] for debt in allowance.take_unsaved()] == [(DAY_S / 4, DAY_S / 4)]


def test_records_from_before_a_device_joined_are_rejected_and_make_no_chunk(server, db):
    def chunks():
        return db.execute("SELECT FROM show_chunks('measurements')").rowcount

    weeks = list(range(NOW_S, int(datetime(2020, 1, 2, tzinfo=UTC).timestamp()), -7 * DAY_S))
    coverage = [Coverage(start_s=time_s, duration_s=1) for time_s in weeks]
    phone = Phone(server).enrol()
    assert phone.upload(dated(weeks, coverage=coverage)) == (1, 1, len(weeks) - 1)
    assert phone.upload(dated(weeks, 7)) == (7, 1, len(weeks) - 1)
    assert (chunks(), db.execute("SELECT FROM coverage").rowcount) == (1, 1)


def test_a_member_keeps_its_backlog_when_it_accepts_new_terms(server, url):
    phone = Phone(server).enrol().joined_days_ago(200, url).enrol()
    assert phone.upload(dated([NOW_S - days * DAY_S for days in (203, 199, 0)])) == (1, 2, 1)


def test_a_device_that_the_database_has_lost_keeps_its_backlog(new_study, tmp_path):
    at = ("--database-url", new_study, "--ledger", tmp_path / "ledger")
    ages = [NOW_S - days * DAY_S for days in (125, 119, 25)]
    with serving(*at, "--no-maintenance") as server:
        # Its numbers show that it has uploaded before.
        earlier = Phone(server).enrol()
        assert [earlier.upload(dated(ages, number)) for number in (40, 41)] == [(40, 2, 1), (41, 2, 1)]

        # This one never has, but may have joined at any time since the backup.
        succeed("backup", "-o", tmp_path / "backup", *at)
        succeed("restore", tmp_path / "backup", "--replace", *at)
        with psycopg.connect(new_study) as connection:
            connection.execute(
                "UPDATE study_identity SET enrolments_lost_since = enrolments_lost_since - '30 d'::interval"
            )
        assert Phone(server).enrol().upload(dated(ages)) == (1, 1, 2)


def test_a_slow_clock_of_an_earlier_boot_is_corrected_by_its_later_setting_and_never_by_a_guess():
    draw = random.Random(1)
    for _ in range(200):
        joined_s = NOW_S - draw.randrange(10, 120 * DAY_S)
        slow_s = draw.randrange(122 * DAY_S, NOW_S)
        true_s = sorted(draw.randrange(joined_s, NOW_S) for _ in range(4))
        # The clock of boot 7 was set after its first record. That of boot 6 never was.
        batch = dated(
            [true_s[1] - slow_s, true_s[2], true_s[3] - slow_s],
            columns={"clock": [1, 2, 3]},
            clocks=[Clock(boot=boot, boot_time_s=joined_s - by_s) for boot, by_s in ((7, slow_s), (7, 0), (6, slow_s))],
            coverage=[Coverage(clock=clock, start_s=true_s[0] - slow_s, duration_s=1) for clock in (1, 3)],
        )
        rows = listed(decode_batch(batch, Upload(boot=8), NOW_S, joined_s=joined_s))
        stored = [*(row.start for row in rows.coverage), *rows.measurements["time"]]
        assert [time.timestamp() for time in stored] == true_s[:3]
        assert rows.rejected_records == 1 and not any(rows.measurements["clock_checked"])


def test_a_record_from_before_the_joining_does_not_move_those_after_it():
    batch = dated([NOW_S - 25 * DAY_S, NOW_S], columns={"clock": [1, 1]}, clocks=[Clock(boot=7)])
    rows = listed(decode_batch(batch, Upload(boot=8), NOW_S, joined_s=NOW_S))
    assert [time.timestamp() for time in rows.measurements["time"]] == [NOW_S]
