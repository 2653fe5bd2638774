"""Retention, and the ledger that a running server keeps."""

import asyncio
import shutil
from dataclasses import replace

import psycopg
import pytest
from commands import PATIENCE_S, eventually, fail, serving, succeed
from phones import NOW_S, Phone
from traces import marked_batch, tables_with

from pingless.deletion import ledger, retention
from pingless.errors import PinglessError
from pingless.ingest.batches import decode_batch
from pingless.ingest.origins import Origin
from pingless.ingest.proofs import Evidence, claimed
from pingless.record.rows import EnrolmentRow
from pingless.service import upkeep
from pingless.storage import devices, terms, uploads
from pingless.storage.database import open_database
from pingless.storage.pool import open_pool
from pingless.terms import Terms
from pingless.v1.study_pb2 import Upload

DAY_S = 86400


def upload_aged(phone, **days_of):
    for number, (mark, days) in enumerate(days_of.items(), 1):
        assert phone.upload(marked_batch(mark, number, time_s=NOW_S - days * DAY_S, session=number)) == (number, 3, 0)


def expire(url, days):
    with open_database(url=url) as database:
        return database.run(lambda connection: retention.expire(connection, days))


def chunks(db):
    return db.execute("SELECT show_chunks('measurements')").rowcount


@pytest.fixture
def aged(server, db, url):
    upload_aged(Phone(server).enrol().joined_days_ago(90, url), ancient=90, expired=31, kept=29, newest=0)
    db.execute("UPDATE batches SET received_at = now() - interval '31 days' WHERE number <= 2")


@pytest.mark.usefixtures("aged")
def test_old_chunks_are_dropped_and_no_expired_row_stays_in_any_table(db, url):
    before = chunks(db)
    expired = expire(url, 30)
    assert expired.measurements == 6
    assert chunks(db) == before - expired.chunks < before
    assert tables_with(url, "ancient", "expired") == set()
    assert tables_with(url, "kept") == tables_with(url, "newest") >= {"measurements", "sessions", "batches"}
    assert db.execute("SELECT FROM coverage").rowcount == 2
    assert expire(url, 30)[1:] == (0, 0)


@pytest.mark.usefixtures("aged")
def test_imported_rows_stay_even_in_a_chunk_that_has_expired(db, url):
    db.execute(
        "WITH device AS (INSERT INTO devices (source, name) VALUES ('import', 'old') RETURNING id) "
        "INSERT INTO measurements (time, device_id, app) SELECT to_timestamp(%s), id, 'imported' FROM device",
        [NOW_S - 90 * DAY_S],
    )
    assert expire(url, 30).measurements == 6
    assert tables_with(url, "imported") == {"measurements"}
    assert tables_with(url, "ancient") == set()


@pytest.mark.usefixtures("aged")
def test_a_long_query_does_not_put_deletion_off(url):
    with psycopg.connect(url) as reader:
        reader.execute("SELECT count(*) FROM measurements")
        assert expire(url, 30)[1:] == (0, 6)
    assert expire(url, 30).chunks > 0


@pytest.mark.usefixtures("aged")
def test_only_one_process_applies_it_at_a_time(url):
    with open_database(url=url) as database:

        async def twice(first):
            await retention.expire(first, 60)
            async with database.connect_async() as second:
                return await retention.expire(second, 30)

        assert database.run(twice) is None
    assert "measurements" in tables_with(url, "expired")


def test_a_server_and_the_expire_command_follow_the_studys_settings(new_study, tmp_path):
    url = new_study
    assert "no retention" in succeed("expire", "--database-url", url).stdout
    settings = tmp_path / "study.toml"
    settings.write_text('name = "Short"\nconsent_text = "Kept for 30 days."\nretention_days = 30\n')
    with serving("--database-url", url, "--settings", settings) as server:
        upload_aged(Phone(server).enrol().joined_days_ago(30, url), kept=29, first=20, second=10)

    def age(app):
        with psycopg.connect(url) as connection:
            connection.execute(
                "WITH old AS (DELETE FROM measurements WHERE app = %s RETURNING device_id, app) "
                "INSERT INTO measurements (time, device_id, app) SELECT now() - interval '40 days', * FROM old",
                [app],
            )

    age("org.first")
    assert succeed("expire", "--database-url", url).stdout.startswith("Deleted 3 measurements from before 20")
    age("org.second")
    with serving("--database-url", url):
        eventually(lambda: "measurements" not in tables_with(url, "second"))
    assert "measurements" in tables_with(url, "kept")


@pytest.mark.parametrize("longer", [90, None])
def test_a_longer_retention_holds_only_for_those_who_accept_it(new_study, longer):
    first = Terms("Study", "I agree.", consent_label="1", retention_days=30)
    second = replace(first, consent_label="2", retention_days=longer)
    with open_database(url=new_study) as database:

        async def join(connection, study, mark):
            key_hash = mark.encode().ljust(16)
            await terms.adopt(connection, study)
            enrolment = EnrolmentRow(study.consent_version, "linux", None, None, None, None, key_hash)
            await devices.enrol(connection, key_hash, enrolment)
            for number, (age, days) in enumerate({"old": 40, "new": 20}.items(), 1):
                batch = marked_batch(f"{mark}-{age}", number, time_s=NOW_S - days * DAY_S, session=number)
                seen = Evidence(None, key_hash, Origin(claimed(batch.sessions[0].isp), 0))
                async with uploads.locked_member(connection, key_hash, study.consent_version) as device:
                    await uploads.commit_batch(connection, device, decode_batch(batch, Upload(), NOW_S, evidence=seen))

        database.run(lambda connection: join(connection, first, "declined"))
        database.run(lambda connection: join(connection, second, "accepted"))
    assert expire(new_study, longer).measurements == 3
    # Its receipt is from today.
    assert tables_with(new_study, "declined-old") == {"batches"}
    for mark in ("declined-new", "accepted-old", "accepted-new"):
        assert tables_with(new_study, mark) >= {"measurements", "sessions"}


def test_the_first_settings_do_not_delete_volunteers_records_unasked(new_study):
    study = Terms("Study", "I agree.", retention_days=30)
    with open_database(url=new_study) as database, database.connect() as connection:
        connection.execute(
            "WITH device AS (INSERT INTO devices (source, name) VALUES ('agent', 'old') RETURNING id) "
            "INSERT INTO measurements (time, device_id) SELECT now() - interval '40 days', id FROM device"
        )
        with pytest.raises(PinglessError, match="--shorten-retention"):
            database.run(lambda connection: terms.adopt(connection, study))
        connection.execute("UPDATE devices SET source = 'import'")
        assert database.run(lambda connection: terms.adopt(connection, study)) == study


def test_upkeep_outlives_an_unforeseen_error(db, url, monkeypatch):
    rounds = asyncio.Queue()

    async def failing(_connection, days):
        rounds.put_nowait(days)
        raise ValueError

    async def two_rounds(database):
        async with (
            open_pool(url) as pool,
            upkeep.keeping_up(database, pool, None, upkeep.Maintenance()),
            asyncio.timeout(PATIENCE_S),
        ):
            return [await rounds.get(), await rounds.get()]

    monkeypatch.setattr(retention, "expire", failing)
    monkeypatch.setattr(upkeep, "_RETRY_S", 0)
    with open_database(url=url) as database:
        assert asyncio.run(two_rounds(database)) == [None, None]


def test_a_server_lists_a_departure_before_it_answers_and_others_withdrawals_soon_after(server, db, url, tmp_path):
    path = tmp_path / "ledger"
    with serving("--database-url", url, "--ledger", path) as keeper:
        here, elsewhere = Phone(keeper).enrol(), Phone(server).enrol()
        here.leave()
        assert ledger.read(path).tombstones == {here.id}
        elsewhere.leave()
        eventually(lambda: ledger.read(path).tombstones == {here.id, elsewhere.id})


def test_a_database_folder_that_is_copied_back_does_not_bring_a_device_back(tmp_path):
    data, copy = tmp_path / "data", tmp_path / "copy"
    with serving("--data", data) as server:
        phone = Phone(server).enrol()
        phone.upload(marked_batch("leaver"))
    shutil.copytree(data / "postgres-17", copy)
    succeed("withdraw", phone.code, "--data", data)
    shutil.rmtree(data / "postgres-17")
    copy.rename(data / "postgres-17")
    with serving("--data", data), open_database(data) as database:
        assert tables_with(database.conninfo, "leaver", phone.id.hex()) == {"withdrawals"}


def test_a_server_does_not_start_with_a_ledger_that_it_cannot_keep(db, url, tmp_path):
    command = ("serve", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0", "--database-url", url)
    assert "No such file" in fail(*command, "--ledger", tmp_path / "unmounted/ledger")
