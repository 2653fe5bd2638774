"""Whatever a batch holds, it is refused with a status or it is stored: nothing makes the decoder or COPY fail."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from phones import Phone, make_batch

from pingless.ingest.batches import decode_batch
from pingless.ingest.refusal import RefusalError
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
        strings=draw(table(text)),
        addresses=draw(table(st.sampled_from([bytes(4), b"\xff" * 4, bytes(16), b"\xff" * 16, b""]))),
        apps=draw(table(st.builds(App, name=text, version=text, kind=int32))),
        sessions=draw(table(session)),
        clocks=draw(table(st.builds(Clock, boot=uint64, boot_time_s=seconds))),
        coverage=draw(
            table(st.builds(Coverage, session=reference, clock=reference, start_s=start_s, duration_s=uint32))
        ),
        dropped_records=draw(uint64),
    )


def test_every_record_of_a_well_formed_batch_is_stored_or_counted(server, db):
    phone = Phone(server).enrol()
    receipts = []

    @settings(seeded, max_examples=200)
    @given(well_formed_batches(), uint64, uint64)
    def upload(batch, boot, since_boot_s):
        batch.number = len(receipts) + 1
        highest, stored, rejected = phone.upload(batch, boot=boot, since_boot_s=since_boot_s)
        receipts.append((stored, rejected))
        assert (highest, stored + rejected) == (batch.number, batch.record_count)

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
        rows = decode_batch(Upload(batch=bytes(encoded)), SOME_TIME_S)
    except RefusalError:
        assert edits
        return
    kept = Batch.FromString(bytes(encoded)).record_count - rows.rejected_records
    assert {len(column) for column in rows.measurements.values()} == {kept}
