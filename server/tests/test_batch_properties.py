"""Whatever a batch holds, it is refused with a status or it is stored: nothing makes the decoder or COPY fail."""

from ipaddress import ip_address, ip_network

from batch_rows import rows_of_upload
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from phones import NOW_S, Phone, make_batch

from pingless.ingest.refusal import RefusalError
from pingless.record.addresses import is_lan
from pingless.terms.facts import FACTS
from pingless.v1 import record_pb2 as record
from pingless.v1.batch_pb2 import App, Batch, Clock, Columns, Coverage
from pingless.v1.session_pb2 import Isp, Session
from pingless.v1.study_pb2 import Upload

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

# Fixed, so that the examples are the same in every run.
SOME_TIME_S = 1_750_000_000


def mostly(usual, extremes):
    return st.sampled_from([*usual] * 8 + extremes)


uint32 = mostly([0, 4, 6], [1, 65536, 2**31, 2**32 - 1])
uint64 = mostly([1, 2], [0, 2**63, 2**64 - 1])
int32 = mostly([1, 2, 3], [0, -1, 99, -(2**31), 2**31 - 1])
seconds = mostly([0, 1, -1], [SOME_TIME_S, -(2**63), 2**63 - 1])
text = st.text(max_size=5) | st.sampled_from(["", "DE", "26201", "\0", "é" * 255, "x" * 256])
reference = st.integers(0, 2)


def table(entry):
    return st.lists(entry, min_size=2, max_size=2)


@st.composite
def well_formed_batches(draw):
    count = draw(st.integers(1, 4))
    columns = {"time_delta_s": [SOME_TIME_S] + [draw(seconds) for _ in range(count - 1)]}
    for field in Columns.DESCRIPTOR.fields[1:]:
        is_reference = field.name in ("clock", "session", "app", "domain", "address", "alpn")
        values = reference if is_reference else int32 if field.enum_type else uint32
        if field.name in ("kind", "outcome") or draw(st.booleans()):
            columns[field.name] = [draw(values) for _ in range(count)]
    isp = st.builds(Isp, asn=uint32, name=text, country=text)
    session = st.builds(
        Session, id=uint64, network=int32, carrier_code=text, signal_dbm=int32, utc_offset_min=int32, isp=isp
    )
    start_s = seconds | st.just(SOME_TIME_S)
    return Batch(
        record_count=count,
        columns=Columns(**columns),
        agent_version=draw(text),
        strings=draw(table(text | st.just("a.example"))),
        addresses=draw(table(st.sampled_from([bytes(4), b"\1" * 4, b"\1" * 16, b"\xff" * 16, b""]))),
        apps=draw(table(st.builds(App, name=text, version=text, kind=int32))),
        sessions=draw(table(session)),
        clocks=draw(table(st.builds(Clock, boot=uint64, boot_time_s=seconds))),
        coverage=draw(
            table(st.builds(Coverage, session=reference, clock=reference, start_s=start_s, duration_s=uint32))
        ),
        dropped_records=draw(uint64),
    )


def test_every_record_of_a_well_formed_batch_is_stored_or_counted(server, db, url):
    phone = Phone(server, address="192.0.2.1").enrol().joined_days_ago((NOW_S - SOME_TIME_S) // 86_400 + 1, url)
    receipts = []
    joined_s = db.execute("SELECT extract(epoch FROM enrolled_at)::bigint AS s FROM enrolments").fetchone()["s"]

    @settings(seeded, max_examples=200)
    @given(well_formed_batches(), uint64, uint64)
    def upload(batch, boot, since_boot_s):
        batch.number = len(receipts) + 1
        highest, stored, rejected = phone.upload(batch, boot=boot, since_boot_s=since_boot_s)
        receipts.append((stored, rejected))
        assert (highest, stored + rejected) == (batch.number, batch.record_count)
        sending = Upload(batch=batch.SerializeToString(), boot=boot, since_boot_s=since_boot_s)
        expected = rows_of_upload(sending, NOW_S, facts=FACTS, joined_s=joined_s).measurements
        # A corrected time depends on the moment of the call.
        del expected["time"]
        newest = db.execute("SELECT * FROM measurements ORDER BY serial DESC LIMIT %s", [stored]).fetchall()
        assert {name: [row[name] for row in reversed(newest)] for name in expected} == expected

    upload()
    stored, rejected = map(sum, zip(*receipts, strict=True))
    assert stored > 20
    assert rejected > 20
    assert db.execute("SELECT count(*) FROM measurements").fetchone() == {"count": stored}


@settings(seeded, max_examples=1000)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 2), st.binary(max_size=2)), max_size=3))
def test_damaged_bytes_are_refused_or_decoded(edits):
    columns = {"domain": [1, 0, 1], "address": [0, 1, 1], "session": [1, 1, 0], "time_delta_s": [SOME_TIME_S, 1, 0]}
    batch = make_batch(columns=columns, strings=["a.example"], addresses=[bytes(4)], sessions=[Session(id=1)])
    encoded = bytearray(batch.SerializeToString())
    for position, length, replacement in edits:
        position %= len(encoded)
        encoded[position : position + length] = replacement
    try:
        rows = rows_of_upload(Upload(batch=bytes(encoded)), SOME_TIME_S)
    except RefusalError:
        assert edits
        return
    kept = Batch.FromString(bytes(encoded)).record_count - rows.rejected_records
    assert {len(column) for column in rows.measurements.values()} == {kept}


def decoded(batch, sending=None, **options):
    rows = rows_of_upload(Upload(batch=batch.SerializeToString(), **sending or {}), SOME_TIME_S, **options)
    return [dict(zip(rows.measurements, row, strict=True)) for row in zip(*rows.measurements.values(), strict=True)]


@settings(seeded, max_examples=100)
@given(well_formed_batches())
def test_a_record_fares_the_same_alone_as_among_others(batch):
    batch.number, alone = 1, []
    # Within one boot, a record that shows its clock to be slow rightly moves that clock's other records too.
    batch.clocks[1].boot = batch.clocks[0].boot ^ 4
    for i in range(batch.record_count):
        single = Batch.FromString(batch.SerializeToString())
        single.record_count = 1
        single.columns.CopyFrom(Columns(**{field.name: [values[i]] for field, values in batch.columns.ListFields()}))
        # The sum wraps, as the agent's differences do.
        single.columns.time_delta_s[0] = (sum(batch.columns.time_delta_s[: i + 1]) + 2**63) % 2**64 - 2**63
        alone += decoded(single)
    assert decoded(batch) == alone


@settings(seeded, max_examples=100)
@given(st.integers(-(2**40), 2**40), st.integers(0, 10**7), st.integers(0, 10**7))
def test_any_error_of_this_boots_clock_is_corrected_to_within_a_minute(error_s, since_boot_s, age_s):
    batch = make_batch(
        1,
        columns={"time_delta_s": [SOME_TIME_S - age_s + error_s], "clock": [1]},
        clocks=[Clock(boot=1, boot_time_s=SOME_TIME_S - age_s - since_boot_s + error_s)],
    )
    (row,) = decoded(batch, {"boot": 1, "since_boot_s": since_boot_s + age_s})
    left_s = row["time"].timestamp() - (SOME_TIME_S - age_s)
    assert (left_s, row["clock_checked"]) == (error_s if abs(error_s) <= 60 else 0, True)


def test_the_lan_is_exactly_its_ranges():
    ranges = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 127.0.0.0/8 169.254.0.0/16 224.0.0.0/4 0.0.0.0 255.255.255.255"
    lan = list(map(ip_network, [*ranges.split(), "::/127", "fc00::/7", "fe80::/10", "fec0::/10", "ff00::/8"]))
    for network in lan:
        for number in (int(edge) + step for edge in (network[0], network[-1]) for step in (-1, 0, 1)):
            address = type(network[0])(number % 2**network.max_prefixlen)
            assert is_lan(address.packed) == any(address in each for each in lan), address


NAMES = ["a.listed.example", "other.example", "nas.local"]
ADDRESSES = [ip_address(text).packed for text in ("192.0.2.1", "192.168.0.1", "100.64.0.1")]


@settings(seeded, max_examples=100)
@given(st.randoms(use_true_random=True), st.sampled_from([(), ["listed.example"]]))
def test_no_stored_record_tells_more_than_the_privacy_rules_allow(chance, domains):
    choices = {"kind": (1, 3), "outcome": (1, 7), "app": (0, 3), "domain": (0, 3), "address": (0, 3), "port": (53, 54)}
    columns = {name: [chance.randint(*ends) for _ in range(50)] for name, ends in choices.items()}
    columns["resolver_scope"] = [chance.randint(0, 3) for _ in range(50)]
    columns["time_delta_s"] = [SOME_TIME_S] + [0] * 49
    apps = [App(name="app", kind=kind) for kind in record.OwnerKind.values()[1:]]
    rows = decoded(make_batch(50, columns=columns, strings=NAMES, addresses=ADDRESSES, apps=apps), domains=domains)
    assert rows
    for row in rows:
        assert row["ip"] in (None, ip_address(ADDRESSES[0]))
        assert row["domain"] in (None, *NAMES[: 1 if domains else 2])
        assert row["owner_kind"] == "app" or row["domain"] is None
        if row["kind"] == "dns":
            assert row["outcome"] == "ok" or row["domain"] is None
            assert row["resolver"] in ("public", None) or row["ip"] is None
        elif row["owner_kind"] != "app" or (domains and not row["domain"]):
            assert (row["ip"], row["port"]) == (None, None)


def test_a_name_of_a_million_labels_is_rejected_without_matching_each():
    batch = make_batch(1, columns={"time_delta_s": [SOME_TIME_S], "domain": [1]}, strings=["a." * 2_000_000 + "b"])
    assert decoded(batch, domains=["listed.example"]) == []
