"""Scripted devices join a real server beside attested phones, and try to accuse an ISP, publish and reveal."""

from datetime import UTC, datetime, timedelta

from attestations import attesting
from geoip_files import write_asn
from phones import NOW_S, Phone, make_batch

from pingless.analysis import Study, diagnose
from pingless.disclosure import public_tables
from pingless.v1 import record_pb2 as record
from pingless.v1 import session_pb2 as session
from pingless.v1.batch_pb2 import App

ISPS = {"192.0.2.0/24": (64500, "Carrier"), "198.51.100.0/24": (64501, "Other"), "203.0.113.0/24": (64502, "Own")}
SCRIPTED = 12
DAY_S = 86_400


def upload_on(day, phone, network, times_ms):
    """Each app's connects of four days."""
    apps = [App(name=name, kind=record.OWNER_KIND_APP) for name in times_ms]
    count = 4 * len(apps)
    columns = {
        "time_delta_s": [NOW_S - 4 * DAY_S] + [DAY_S * (place % len(apps) == 0) for place in range(1, count)],
        "app": list(range(1, len(apps) + 1)) * 4,
        "rtt_us": [1000 * ms for ms in times_ms.values()] * 4,
        "session": [1] * count,
    }
    stay = session.Session(id=day, network=session.NETWORK_TYPE_ETHERNET, **network)
    assert phone.upload(make_batch(count, day, columns, apps=apps, sessions=[stay])) == (day, count, 0)


def test_patient_scripts_of_one_block_accuse_nobody_publish_nothing_and_reveal_nobody(
    db, database, url, tmp_path, monkeypatch
):
    class Later(datetime):
        @classmethod
        def now(cls, _):
            return datetime.now(UTC) + timedelta(70)

    def results():
        with Study.of(database) as study:
            return diagnose(study).findings, public_tables.public_tables(study).to_pandas()

    def upload_for_days(uploads):
        for day in (1, 2, 3):
            for upload in uploads:
                upload_on(day, *upload)
            db.execute("UPDATE enrolments SET last_upload_day = last_upload_day - 1")

    monkeypatch.setattr(public_tables, "datetime", Later)
    with attesting(tmp_path, "--database-url", url, "--geoip", write_asn(tmp_path / "asn.mmdb", ISPS)) as server:
        honest = []
        for place, address in enumerate(["192.0.2.1", "198.51.100.1"] * 7):
            phone = Phone(server, address=address).enrol(platform="android").joined_days_ago(5, url)
            assert phone.attest(server.maker) == "attested"
            honest.append((phone, phone.identify(), {"common": 30} | ({} if place else {"private": 44})))
        upload_for_days(honest)
        findings, before = results()
        assert (findings, set(before.isp.dropna()), set(before.app.dropna())) == ([], {"Carrier", "Other"}, {"common"})

        scripted = []
        for place in range(SCRIPTED):
            phone = Phone(server, address=f"203.0.113.{place % 250 + 1}").enrol().joined_days_ago(5, url)
            # They claim their own ISP, the victim with their own proof or a volunteer's, or a new name for it.
            own, renamed = phone.identify(), session.Isp(asn=64500, name="Any Text")
            claims = [own, own | {"isp": honest[0][1]["isp"]}, honest[0][1], {"isp": renamed}]
            scripted.append((phone, claims[place % 4], {"common": 900, "any text": 9, "private": 1 + place % 2 * 999}))
        upload_for_days(scripted)

    findings, after = results()
    assert findings == []
    same = [name for name in before.columns if name in ("table", "month", "app", "isp", "device_median_ms")]
    assert after[same].equals(before[same])
    stored = db.execute("SELECT DISTINCT isp FROM measurements WHERE app = 'any text'").fetchall()
    assert {row["isp"] for row in stored} == {"Own", None}
