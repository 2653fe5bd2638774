"""What an earlier release stored opens whole."""

import json
from types import SimpleNamespace
from unittest.mock import ANY

import psycopg
from commands import serving, succeed
from grpc import StatusCode
from phones import Phone, make_batch, status_of
from psycopg import sql
from psycopg.conninfo import make_conninfo
from studies import at_version
from traces import contents

from pingless.storage.database import open_database
from pingless.storage.schema import MIGRATIONS

RELEASED_TRIAL = "4ff9f82f5a16"
ROWS = """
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


def test_each_migration_has_the_next_number():
    files = sorted(MIGRATIONS["0001"].parent.glob("*.sql"))
    assert [int(file.name[:4]) for file in files] == list(range(1, len(files) + 1))


def test_a_released_database_upgrades_whole_and_its_devices_carry_on(new_database):
    url = at_version(new_database(), "0003")
    member, leaver = (Phone(SimpleNamespace(stub=None)) for _ in range(2))
    with psycopg.connect(url) as old:
        old.execute(sql.SQL(ROWS).format(member=member.id, leaver=leaver.id, consent=RELEASED_TRIAL))
    before = {name: rows for name, rows in contents(url).items() if rows and name != "pingless_version"}
    assert len(before) == 9
    with serving("--database-url", url) as server:
        after = contents(url)
        # Any other column that was added since is null.
        device, enrolment = (json.loads(*after.pop(name)) for name in ("devices", "enrolments"))
        assert device == json.loads(*before.pop("devices")) | {"grade": "unattested", "set_aside": False}
        uploaded = {"upload_days": 1, "last_upload_day": ANY}
        assert enrolment == json.loads(*before.pop("enrolments")) | uploaded
        assert {name: after[name] for name in before} == before
        member.stub = leaver.stub = server.stub
        assert member.upload(make_batch(number=7)) == (7, 0, 1)
        assert member.upload(make_batch(number=8)) == (8, 3, 0)
        assert status_of(leaver.enrol) == StatusCode.PERMISSION_DENIED
        member.leave()
    assert contents(url)["measurements"] == []


def test_a_role_that_could_read_every_table_can_still_take_a_backup(new_database, tmp_path):
    url = at_version(new_database(), "0012")
    with psycopg.connect(url) as old:
        old.execute("CREATE ROLE backing_up LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO backing_up")
    with open_database(url=url):
        succeed("backup", "-o", tmp_path / "backup", "--database-url", make_conninfo(url, user="backing_up"))
