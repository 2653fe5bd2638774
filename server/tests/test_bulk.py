"""The bulk write, into real PostgreSQL."""

from datetime import UTC, datetime
from ipaddress import ip_address

import numpy as np
import pyarrow as pa
import pytest

from pingless.errors import PinglessError
from pingless.storage.bulk import write_measurements

NOON = datetime(2025, 6, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "given", "stored"),
    [
        ("time", np.array(["2025-06-01T12:00"] * 2, "datetime64[s]"), [NOON] * 2),
        ("time", pa.array([int(NOON.timestamp()) * 10**9 + 1] * 2, pa.timestamp("ns", "+02:00")), [NOON] * 2),
        ("rtt_ms", pa.array([1.5, float("nan")]), [1.5, None]),
        ("port", np.array([443, np.nan]), [443, None]),
        ("hosting_asn", np.array([1, 2**32 - 1], np.uint32), [1, 2**32 - 1]),
        ("kind", pa.array(["dns", None]).dictionary_encode(), ["dns", None]),
        ("app", ["é\t\\N\n", None], ["é\t\\N\n", None]),
        ("app", pa.chunked_array([["a"], ["b"]]), ["a", "b"]),
        ("app", [None, None], [None, None]),
        ("ip", ["192.0.2.1", None], [ip_address("192.0.2.1"), None]),
        ("ip", [ip_address("2001:db8::1").packed, bytes(4)], [ip_address("2001:db8::1"), ip_address(0)]),
        ("ip", pa.DictionaryArray.from_arrays([2, None], ["::1", "::2", "::3"]), [ip_address("::3"), None]),
        ("tls_resumed", [True, None], [True, None]),
    ],
)
def test_a_column_is_stored_whatever_arrow_type_holds_it(db, name, given, stored):
    assert write_measurements(db, pa.table({"time": [NOON] * 2, "device_id": [1, 2], name: given})) == 2
    assert [row[name] for row in db.execute("SELECT * FROM measurements ORDER BY device_id")] == stored


def test_a_long_table_is_stored_whole_or_not_at_all(db):
    count = 45_000
    table = pa.table({"time": pa.repeat(NOON, count), "device_id": np.arange(count), "app": pa.repeat("a", count)})
    with pytest.raises(PinglessError, match="the column ip"):
        write_measurements(db, table.append_column("ip", [["192.0.2.1"] * (count - 1) + ["nowhere"]]))
    assert write_measurements(db, table.slice(0, 0)) == 0
    assert write_measurements(db, table) == count
    totals = db.execute("SELECT count(app), sum(device_id) FROM measurements").fetchone()
    assert totals == {"count": count, "sum": count * (count - 1) // 2}
