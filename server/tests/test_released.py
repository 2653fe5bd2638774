"""What was stored by the first release, or written against it, goes on working."""

from datetime import UTC, datetime
from importlib import resources
from ipaddress import ip_address
from types import SimpleNamespace

import psycopg
from batch_rows import decode_batch, store_rows
from commands import serving, succeed, summary
from grpc import StatusCode
from phones import NOW_S, Phone, make_batch, status_of
from psycopg import sql
from psycopg.conninfo import make_conninfo
from traces import contents

from pingless.storage.database import open_database
from pingless.v1.session_pb2 import NETWORK_TYPE_CELLULAR, Isp, Session
from pingless.v1.study_pb2 import Upload

TRIAL_CONSENT = "4ff9f82f5a16"
MIGRATIONS = ("0001_study", "0002_parties", "0003_no_sampled_names")
ROWS = """
    CREATE TABLE pingless_version (version_num varchar(32) PRIMARY KEY);
    INSERT INTO pingless_version VALUES ('0003');
    INSERT INTO devices (source, name) VALUES ('agent', encode({member}, 'hex'));
    INSERT INTO enrolments VALUES (1, {member}, now(), {consent}, 'linux', '6.1', NULL, '0.1.0', NULL, sha256(''), 7);
    INSERT INTO withdrawals VALUES ({leaver});
    INSERT INTO batches VALUES (1, 7, now(), '0.1.0', 2, 1, 5);
    INSERT INTO sessions VALUES (1, 9, 'cellular', '4g', '26201', -90, false, true, 60, 'off', 64500, 'Net', 'DE');
    INSERT INTO coverage VALUES (1, 9, now(), 60);
    INSERT INTO measurements SELECT
        time, 1.5, 1, 1, 'tcp', 'ok', 'cellular', '4g', 'org.é', 'example.org', NULL, 'Net', 'DE', '1', 'h2',
        '2001:db8::1', 6, true, false, 443, 'app', 'sni', 'kernel_tcp', 1, 'public', '1.3', 9, 2.5, 3.5, 4.5, 1
    FROM unnest(ARRAY[now(), '2020-02-02']) AS time;
    INSERT INTO party_corrections VALUES ('org.*', 'example.org', 'first');
    INSERT INTO tracker_domains VALUES ('list', 'example.org', 'ads');
"""


def test_a_released_database_upgrades_whole_and_its_devices_carry_on(new_database):
    url = new_database()
    member, leaver = (Phone(SimpleNamespace(stub=None)) for _ in range(2))
    with psycopg.connect(url) as old:
        old.execute("CREATE EXTENSION IF NOT EXISTS timescaledb")
        for name in MIGRATIONS:
            old.execute((resources.files("pingless.storage") / f"migrations/versions/{name}.sql").read_text())
        old.execute(sql.SQL(ROWS).format(member=member.id, leaver=leaver.id, consent=TRIAL_CONSENT))
    before = {name: rows for name, rows in contents(url).items() if rows and name != "pingless_version"}
    assert len(before) == 9
    with serving("--database-url", url) as server:
        # A column that was added since is null.
        after = {name: [row.rstrip(",)") + ")" for row in rows] for name, rows in contents(url).items()}
        assert {name: after[name] for name in before} == before
        member.stub = leaver.stub = server.stub
        assert member.upload(make_batch(number=7)) == (7, 0, 0)
        assert member.upload(make_batch(number=8)) == (8, 3, 0)
        assert status_of(leaver.enrol) == StatusCode.PERMISSION_DENIED
        member.leave()
    assert contents(url)["measurements"] == []


def test_a_role_that_could_read_every_table_can_still_take_a_backup(new_database, tmp_path):
    url = new_database()
    with psycopg.connect(url) as old:
        old.execute("CREATE EXTENSION IF NOT EXISTS timescaledb")
        for file in sorted((resources.files("pingless.storage") / "migrations/versions").iterdir(), key=str):
            if file.name.endswith(".sql") and file.name < "0013":
                old.execute(file.read_text())
        old.execute(
            "CREATE TABLE pingless_version AS SELECT '0012'::varchar(32) AS version_num; "
            "CREATE ROLE backing_up LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO backing_up"
        )
    with open_database(url=url):
        succeed("backup", "-o", tmp_path / "backup", "--database-url", make_conninfo(url, user="backing_up"))


def test_a_program_can_read_and_change_a_batchs_lists_and_store_them(server, db, url):
    phone, address = Phone(server).enrol(), ip_address("192.0.2.1")
    cellular = {"network": NETWORK_TYPE_CELLULAR, "carrier_code": "26201"}
    batch = make_batch(
        2,
        columns={"address": [1, 0], "session": [1, 2]},
        addresses=[address.packed],
        sessions=[Session(id=1, isp=Isp(asn=64500, name="Net"), **cellular), Session(id=2, **cellular)],
    )
    rows = decode_batch(Upload(batch=batch.SerializeToString()), NOW_S)
    time = datetime.fromtimestamp(NOW_S, UTC)
    assert [rows.measurements[name] for name in ("time", "ip", "rtt_ms")] == [[time] * 2, [address, None], [1.0, 2.0]]
    rows.measurements["app"][1] = "changed"
    with open_database(url=url) as database:
        highest, stored, rejected = database.run(lambda to: store_rows(to, phone.id, TRIAL_CONSENT, rows))
    assert (highest, stored, rejected) == (1, 2, 0)
    found = db.execute("SELECT time, ip, app, isp FROM measurements ORDER BY rtt_ms")
    expected = [(time, address, "curl", "Net"), (time, None, "changed", "Telekom")]
    assert [tuple(row.values()) for row in found] == expected
    # The carrier's brand is the same ISP in every figure.
    assert [(group["isp"], group["attempts"]) for group in summary("--by", "isp", "--database-url", url)] == [
        ("Net", 2)
    ]
