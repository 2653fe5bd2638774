"""An ISP is believed only as far as the server has seen it, from a real server's port to its tables."""

import json
import random
from ipaddress import ip_address

import pytest
from commands import serving, succeed
from geoip_files import write_asn, write_country
from phones import NOW_S, Phone, make_batch

from pingless.analysis import Filter, latency, open_study
from pingless.deletion import retention
from pingless.geoip import Lookup
from pingless.ingest.keys import StudyKeys
from pingless.ingest.origins import origin_of
from pingless.v1.session_pb2 import NETWORK_TYPE_CELLULAR, NETWORK_TYPE_WIFI, Isp, Session

DAY_S = 86_400
HOME, MOBILE, ELSEWHERE = "192.0.2.7", "198.51.100.7", "203.0.113.7"
NETWORKS = {
    **dict.fromkeys(("192.0.2.0/24", "2001:db8::/32"), (64500, "Home Net")),
    "198.51.100.0/24": (64501, "Mobile AS"),
}
PROVED, UNKNOWN = ("Home Net", "DE", "proved"), (None, None, None)


def batch(session, times_s=(NOW_S,), number=1):
    deltas = [later - earlier for earlier, later in zip([0, *times_s], times_s, strict=False)]
    return make_batch(len(deltas), number, {"time_delta_s": deltas, "session": [1] * len(deltas)}, sessions=[session])


def wifi(**facts):
    return Session(id=1, network=NETWORK_TYPE_WIFI, **facts)


def stored(db, columns="isp, country, isp_grade", table="measurements ORDER BY time"):
    return [tuple(row.values()) for row in db.execute(f"SELECT {columns} FROM {table}")]


@pytest.fixture(scope="module")
def proving(url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("geoip")
    asn, country = write_asn(folder / "asn", NETWORKS), write_country(folder / "country", dict.fromkeys(NETWORKS, "DE"))
    flags = ("--geoip", asn, "--geoip", country, "--trusted-proxy", "127.0.0.1", "--no-maintenance")
    with serving("--database-url", url, *flags) as server:
        yield server


@pytest.fixture
def phone(proving, db, url):
    """It has been at home, whose answer it has as `.home`, and is now on a network that has no name."""
    phone = Phone(proving, address=HOME).enrol().joined_days_ago(100, url)
    phone.home, phone.address = phone.identify(), ELSEWHERE
    return phone


def test_a_proof_names_the_isp_at_any_server_wherever_the_upload_comes_from(phone, server, db):
    phone.stub = server.stub
    phone.upload(batch(wifi(**phone.home)))
    assert stored(db) == [PROVED]
    assert stored(db, "asn, isp_grade", "sessions") == [(64500, "proved")]


def test_a_claim_names_nothing_without_this_devices_proof_of_just_that(phone, proving, db):
    isp, (proof,) = phone.home.values()
    chance = random.Random(1)
    changed = [bytes(byte ^ (place == at) for place, byte in enumerate(proof)) for at in range(len(proof))]
    noise = [b"", proof[:-1], proof + b"\0", *(chance.randbytes(chance.randrange(80)) for _ in range(30))]
    claims = [
        {"isp": isp},
        Phone(proving, address=HOME).identify(),
        *({"isp": isp, "isp_proofs": wrong} for wrong in (changed, noise)),
        *(
            {"isp": Isp(**{"asn": isp.asn, "name": isp.name, "country": isp.country} | lie), "isp_proofs": [proof]}
            for lie in ({"asn": 64501}, {"name": "Vote for me"}, {"country": "FR"})
        ),
    ]
    for number, claim in enumerate(claims, 1):
        assert phone.upload(batch(wifi(**claim), number=number)) == (number, 1, 0)
    assert stored(db) == [UNKNOWN] * len(claims)
    assert (stored(db, "asn", "sessions"), stored(db, "name", "network_names")) == ([(None,)], [])


def test_each_proof_covers_its_own_period_however_late_it_is_uploaded(phone, db):
    isp = phone.home["isp"]
    proofs = [phone.vouch(isp, NOW_S - days * DAY_S) for days in (60, 30)]
    ages = (68, 66, 54, 45, 30, 22, 0)
    phone.upload(batch(wifi(isp=isp, isp_proofs=proofs), [NOW_S - days * DAY_S for days in ages]))
    assert stored(db) == [UNKNOWN, PROVED, PROVED, UNKNOWN, PROVED, UNKNOWN, UNKNOWN]


def test_an_old_proof_does_not_name_this_weeks_records_afterwards(phone, db):
    isp = phone.home["isp"]
    phone.upload(batch(wifi()))
    phone.upload(batch(wifi(isp=isp, isp_proofs=[phone.vouch(isp, NOW_S - 30 * DAY_S)]), [], 2))
    assert stored(db) == [UNKNOWN]


def test_an_agent_without_proofs_has_its_isp_if_it_uploads_from_there_but_not_its_own_name_for_it(phone, db):
    phone.address = "192.0.2.200"
    phone.upload(batch(wifi(isp=Isp(asn=64500, name="Vote for me", country="FR"))))
    assert stored(db) == [("Home Net", "DE", "upload_address")]


def test_a_carrier_code_alone_says_so(phone, proving, url):
    cellular = {"id": 1, "network": NETWORK_TYPE_CELLULAR, "carrier_code": "26201"}
    phone.upload(batch(Session(isp=Isp(asn=64501, name="Mobile AS"), **cellular)))
    other = Phone(proving, address=MOBILE).enrol()
    other.upload(batch(Session(**other.identify(), **cellular), [NOW_S] * 2))
    with open_study(url=url) as study:
        groups = latency(study, ["isp", "isp_grade"])[["isp", "isp_grade", "attempts"]].to_numpy().tolist()
        assert latency(study, "isp", Filter().excluding(isp_grade="carrier_code"))["isp"].tolist() == ["Mobile AS"]
    assert sorted(groups) == [["Mobile AS", "proved", 2], ["Telekom", "carrier_code", 1]]
    listed = json.loads(succeed("isps", "list", "--format", "json", "--database-url", url).stdout)
    assert {row["isp"]: row["carrier_code_only"] for row in listed} == {"Mobile AS": 0, "Telekom": 1}


def test_a_device_keeps_its_first_block_in_each_as_for_as_long_as_its_records_there(phone, proving, db, database):
    def blocks():
        return stored(db, "asn, mark", "device_blocks ORDER BY asn")

    neighbour = Phone(proving, address="192.0.2.200").enrol()
    at_home, neighbours = blocks()
    assert at_home == neighbours
    neighbour.leave()
    phone.address = "2001:db8::1"
    phone.upload(batch(wifi(**phone.identify())))
    assert blocks() == [at_home]

    isp, long_ago_s = Isp(asn=64501, name="Mobile AS"), NOW_S - 60 * DAY_S
    phone.upload(batch(Session(id=2, isp=isp, isp_proofs=[phone.vouch(isp, long_ago_s)]), [long_ago_s], 2))
    assert [asn for asn, _ in blocks()] == [64500, 64501]
    database.run(lambda connection: retention.expire(connection, 30))
    assert blocks() == [at_home]

    # As for a member from before there were blocks.
    db.execute("DELETE FROM device_blocks")
    phone.address = HOME
    phone.upload(make_batch(number=3))
    assert blocks() == [at_home]

    # Sending the home session's number from another AS does not shed that AS's block.
    phone.upload(batch(Session(id=1, isp=isp, isp_proofs=[phone.vouch(isp, NOW_S)]), [NOW_S], 4))
    phone.upload(batch(Session(id=3), [long_ago_s], 5))
    database.run(lambda connection: retention.expire(connection, 30))
    assert [asn for asn, _ in blocks()] == [64500, 64501]


def test_a_device_whose_address_is_hidden_counts_only_once_the_server_has_seen_it(proving, db):
    phones = [Phone(proving).enrol() for _ in range(3)]
    db.execute("UPDATE enrolments SET upload_days = 3")
    phones[0].upload(make_batch())
    assert stored(db, "reason, counts_as", "uncounted") == [("hidden_address", None)] * 3
    assert stored(db, "DISTINCT together_in", "cohort_members") == [("one hour",)]

    for each, address in zip(phones, (HOME, ELSEWHERE, "192.0.2.200"), strict=True):
        each.address = address
        each.upload(make_batch(number=2))
    phones[0].address = None
    phones[0].upload(make_batch(number=3))
    assert stored(db, "reason", "uncounted") == [("shared_block",)]


def test_a_block_is_a_24_or_a_48_however_its_address_is_wrapped():
    def marks(*addresses):
        return len({origin_of(ip_address(each), Lookup(), StudyKeys(bytes(32), b"key")).mark for each in addresses})

    assert marks(HOME, "192.0.2.255", "2002:c000:209::1", "64:ff9b::192.0.2.3", "2001:0:1:2:3:4:3fff:fdf8") == 1
    assert marks("2001:db8:1::1", "2001:db8:1:ffff::2") == 1
    assert marks(HOME, "192.0.3.7", "2001:db8:1::1", "2001:db8:2::1") == 4


def test_upload_days_are_the_servers_and_need_records(phone, db):
    phone.upload(make_batch(0))
    assert stored(db, "upload_days", "enrolments") == [(0,)]
    phone.upload(batch(wifi(), [NOW_S - days * DAY_S for days in (3, 2, 1)], 2))
    phone.upload(make_batch(number=3))
    assert stored(db, "upload_days", "enrolments") == [(1,)]
    db.execute("UPDATE enrolments SET last_upload_day = last_upload_day - 1")
    phone.upload(make_batch(number=4))
    assert stored(db, "upload_days", "enrolments") == [(2,)]
