"""schema/fields.toml, against all else that must name a record's fields."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from phones import NOW_S, Phone, make_batch

from pingless.analysis import Study
from pingless.record.fields import FIELDS, Privacy, columns_of, held_by
from pingless.record.labels import ENUMS, LABELS
from pingless.storage.database import Database
from pingless.v1.batch_pb2 import App, Clock, Columns
from pingless.v1.record_pb2 import KIND_DNS, KIND_TRANSFER
from pingless.v1.session_pb2 import Session

ROOT = Path(__file__).parents[2]
SQL_TYPES = {
    "time": "timestamptz",
    "duration": "float8",
    "text": "text",
    "address": "inet",
    "flags": "int4",
    "boolean": "bool",
    "int16": "int2",
    "int32": "int4",
    "int64": "int8",
}
COLUMNS = """
    SELECT attname, typname,
        ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = atttypid ORDER BY enumsortorder)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attname <> 'serial'
"""


def leaves(message, prefix=""):
    """The fields of a message and of those inside it, by their paths."""
    found = {}
    for field in message.fields:
        path = prefix + field.name
        found |= leaves(field.message_type, f"{path}.") if field.message_type else {path: field}
    return found


@pytest.mark.parametrize("table", ["measurements", "sessions"])
def test_the_database_has_the_same_columns_types_and_labels(db, table):
    found = {row["attname"]: row["array"] or row["typname"] for row in db.execute(COLUMNS, [table])}
    assert found == {name: SQL_TYPES.get(FIELDS[name].type, FIELDS[name].labels) for name in columns_of(table)}


def test_whatever_the_wire_can_carry_has_a_privacy_class():
    carried = leaves(Columns.DESCRIPTOR) | leaves(App.DESCRIPTOR, "app.") | leaves(Session.DESCRIPTOR, "session.")
    references = {"app", "session", "clock"}
    # The server checks this against the ISP, and stores none of it.
    del carried["session.isp_proofs"]
    fields = {field.wire: field for field in FIELDS.values() if field.privacy != Privacy.SERVER}
    assert carried.keys() - references == fields.keys()
    for wire, field in fields.items():
        enum = carried[wire].enum_type
        assert (enum.name if enum else "") == ("" if field.type == "flags" else field.enum), wire


@pytest.mark.parametrize("name", LABELS)
def test_each_value_on_the_wire_has_a_label(name):
    assert list(LABELS[name]) == [value.number for value in ENUMS[FIELDS[name].enum].values[1:]]
    assert set(FIELDS[name].labels) - set(LABELS[name].values()) <= {"ping"}


def test_what_tells_of_a_destination_can_be_withheld():
    assert {FIELDS[name].privacy for name in ("domain", "domain_source", "alpn")} == {Privacy.DESTINATION}
    assert {FIELDS[name].privacy for name in ("ip", "port")} == {Privacy.ADDRESS}


def test_every_column_of_an_upload_can_be_read_from_the_study(server, url):
    columns = {name: [1, 1] for name in Columns.DESCRIPTOR.fields_by_name} | {"time_delta_s": [NOW_S, 0]}
    # No one record can have them all: a transfer to a resolver would lose its name.
    columns |= {"kind": [KIND_TRANSFER, KIND_DNS], "resolver_scope": [0, 1], "ip_version": [4, 4]}
    tables = {"strings": ["a.example"], "addresses": [bytes([192, 0, 2, 1])], "sessions": [Session(id=1)]}
    assert Phone(server).enrol().upload(make_batch(2, 1, columns, clocks=[Clock()], **tables)) == (1, 2, 0)
    names = [field.name for field in held_by("record")]
    with Study.of(Database(url)) as study:
        rows = [row for batch in study.rows(names) for row in batch.to_pylist()]
    assert [name for name in names if all(row[name] is None for row in rows)] == []


def test_the_manuals_tables_are_current(tmp_path):
    page = ROOT / "docs/reference/fields.md"
    copy = Path(shutil.copy(page, tmp_path))
    subprocess.run([sys.executable, ROOT / "tools/write_fields_page.py", copy], check=True)
    assert page.read_text() == copy.read_text(), "run make fields-page"
    assert [name for name in FIELDS if f"| `{name}` |" not in page.read_text()] == []
