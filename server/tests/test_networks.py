"""ISP, hosting, resolver and the privacy filter, from a real server's port to its tables."""

from datetime import UTC, datetime
from ipaddress import ip_address

import psycopg
import pytest
from commands import eventually, serving
from geoip_files import write_asn, write_country
from phones import NOW_S, Phone, make_batch

from pingless.analysis import Filter, latency, open_study
from pingless.geoip.carriers import carrier
from pingless.storage import lookup_sources
from pingless.v1 import record_pb2 as record
from pingless.v1.batch_pb2 import App
from pingless.v1.session_pb2 import NETWORK_TYPE_CELLULAR, NETWORK_TYPE_WIFI, Isp, Session

NETWORKS = {
    "127.0.0.0/8": (64499, "The uploader's network"),
    "192.0.2.0/24": (64500, "Cloud"),
    "198.51.100.0/24": (64501, "Mobile AS"),
    "2001:db8::/32": (64501, "Mobile AS"),
}
MOBILE = Isp(asn=64501, name="Mobile AS", country="DE")
DNS = {"kind": record.KIND_DNS}
LINK, PRIVATE, PUBLIC = (DNS | {"resolver_scope": scope} for scope in record.ResolverScope.values()[1:])


def cellular(number=1, code="26201", **facts):
    return Session(id=number, network=NETWORK_TYPE_CELLULAR, carrier_code=code, **facts)


def wifi(number=1, **facts):
    return Session(id=number, network=NETWORK_TYPE_WIFI, **facts)


def one_record(session=None, ip=None, name=None, owner=record.OWNER_KIND_APP, number=1, **columns):
    given = {"session": session, "address": ip, "domain": name, "domain_source": name}
    columns = {"port": 443} | {column: 1 for column, value in given.items() if value} | columns
    return make_batch(
        1,
        number,
        {column: [value] for column, value in columns.items()},
        sessions=[session] if session else [],
        addresses=[ip_address(ip).packed] if ip else [],
        strings=[name or "", "h2"],
        apps=[App(name="app", kind=owner)],
    )


def stored(db, columns, table="measurements"):
    return [tuple(row.values()) for row in db.execute(f"SELECT {columns} FROM {table} ORDER BY device_id, session_id")]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("geoip")
    return write_asn(folder / "asn", NETWORKS), write_country(folder / "country", {"127.0.0.0/8": "FR"})


@pytest.fixture(scope="module")
def naming_server(url, files):
    with serving("--database-url", url, "--geoip", files[0], "--geoip", files[1]) as server:
        yield server
    with psycopg.connect(url) as connection:
        connection.execute("TRUNCATE lookup_sources")


@pytest.fixture
def phone(naming_server, db):
    return Phone(naming_server).enrol()


@pytest.mark.parametrize(
    ("session", "isp", "country"),
    [
        (cellular(isp=MOBILE), "Mobile AS", "DE"),
        (cellular(), "Telekom", "DE"),
        (cellular(code="310260", isp=Isp(asn=7, name="AS7")), "AS7", None),
        (cellular(code="262019"), None, "DE"),
        (cellular(code=""), None, None),
        (wifi(isp=MOBILE), "Mobile AS", "DE"),
        (wifi(carrier_code="26201"), None, None),
    ],
)
def test_the_isp_is_the_measured_networks_and_never_the_uploaders(phone, db, session, isp, country):
    phone.upload(one_record(session))
    assert stored(db, "isp, country") == stored(db, "isp, country", "sessions") == [(isp, country)]


def test_carrier_codes_give_brands():
    assert carrier("26203") == carrier("26207") == (None, "O2", "DE")
    assert carrier("310260") == (None, "T-Mobile", "US")
    assert carrier("50501") == (None, "Telstra", "AU")
    assert carrier("405857") == carrier("405872") == (None, "Jio", "IN")
    assert carrier("262019") == (None, None, "DE")
    assert carrier("00000") == (None, None, None)


def isps(url):
    with open_study(url=url) as study:
        return dict(latency(study, "isp", Filter().excluding(isp=None))[["isp", "attempts"]].to_numpy().tolist())


def test_a_carriers_brand_and_the_name_that_calls_give_it_are_one_isp(naming_server, db, url):
    phones = [Phone(naming_server).enrol() for _ in range(4)]
    db.execute("UPDATE enrolments SET upload_days = 3; UPDATE devices SET grade = 'attested'")
    for phone in phones:
        phone.upload(one_record(cellular()))
    for phone in phones[:2]:
        phone.upload(one_record(cellular(2, isp=MOBILE), number=2))
    phones[2].upload(one_record(cellular(2, isp=MOBILE, roaming=True), number=2))
    assert isps(url) == {"Telekom": 4, "Mobile AS": 3}
    phones[2].upload(one_record(cellular(3, isp=MOBILE), number=3))
    assert isps(url) == {"Telekom": 8}
    phones[3].upload(one_record(cellular(2, isp=Isp(asn=MOBILE.asn, name="A lie", country="DE")), number=2))
    assert isps(url) == {"Telekom": 9}


def test_one_batch_does_not_split_a_carrier(phone, url):
    sessions = [cellular(1), cellular(2, isp=MOBILE), cellular(3, "26202"), cellular(4, "22210")]
    phone.upload(make_batch(5, columns={"session": [1, 2, 3, 4, 0]}, sessions=sessions))
    assert isps(url) == {"Mobile AS": 2, "Vodafone (DE)": 1, "Vodafone (IT)": 1}


def test_uploads_list_their_names_so_that_no_query_has_to_look_for_them(phone, db):
    phone.upload(one_record(cellular(isp=MOBILE), "192.0.2.1"))
    db.execute("UPDATE network_names SET last_day = last_day - 1")
    phone.upload(one_record(cellular(isp=MOBILE), "192.0.2.1", number=2))
    listed = db.execute("SELECT asn, name, country, carrier_code, last_day FROM network_names ORDER BY asn")
    today = datetime.fromtimestamp(NOW_S, UTC).date()
    assert [tuple(row.values()) for row in listed] == [
        (64500, "Cloud", "", "", today),
        (64501, "Mobile AS", "DE", "26201", today),
    ]
    assert db.execute("SELECT imports FROM network_surveys").fetchall() == [{"imports": 0}]


def test_one_device_can_list_only_so_many_isps(phone, db):
    for number in range(1, 8):
        sessions = [wifi(asn, isp=Isp(asn=asn, name=f"AS{asn}")) for asn in range(number * 200, number * 200 + 150)]
        phone.upload(make_batch(0, number, sessions=sessions))
    assert db.execute("SELECT count(*) FROM network_names").fetchone() == {"count": 500}


def test_an_answer_that_comes_late_names_the_whole_session(phone, db):
    phone.upload(one_record(wifi(), "198.51.100.53", **PUBLIC))
    assert stored(db, "isp, resolver") == [(None, "public")]
    phone.upload(one_record(wifi(isp=MOBILE), "198.51.100.53", number=2, **PUBLIC))
    phone.upload(make_batch(0, 3, sessions=[wifi()]))
    assert stored(db, "isp, country, resolver") == [("Mobile AS", "DE", "isp")] * 2
    assert stored(db, "asn, isp", "sessions") == [(64501, "Mobile AS")]


@pytest.mark.parametrize(
    ("ip", "session", "hosting"),
    [
        ("192.0.2.1", None, (64500, "Cloud")),
        ("64:ff9b::192.0.2.1", None, (64500, "Cloud")),
        ("2001:db8:64::192.0.2.1", cellular(isp=MOBILE), (64500, "Cloud")),
        ("2001:db8:64::192.0.2.1", wifi(isp=Isp(asn=7)), (64501, "Mobile AS")),
        ("2001:db8::80", cellular(isp=MOBILE), (64501, "Mobile AS")),
        ("203.0.113.1", None, (None, None)),
    ],
)
def test_a_destination_gets_its_hosting_network(phone, db, ip, session, hosting):
    phone.upload(one_record(session, ip))
    assert stored(db, "hosting_asn, hosting, ip") == [(*hosting, ip_address(ip))]


@pytest.mark.parametrize(
    ("session", "ip", "columns", "resolver"),
    [
        (wifi(isp=MOBILE), None, LINK, "local"),
        (wifi(isp=MOBILE), None, PRIVATE, "local"),
        (cellular(), None, LINK, "local"),
        (cellular(), None, PRIVATE, "isp"),
        (wifi(isp=MOBILE), "198.51.100.53", PUBLIC, "isp"),
        (wifi(isp=MOBILE), "192.0.2.53", PUBLIC, "public"),
        (wifi(), "203.0.113.53", PUBLIC, "public"),
        (wifi(), None, DNS, None),
        (wifi(isp=MOBILE), "198.51.100.53", {"resolver_scope": record.RESOLVER_SCOPE_PUBLIC}, "isp"),
    ],
)
def test_a_query_says_whose_resolver_it_asked(phone, db, session, ip, columns, resolver):
    phone.upload(one_record(session, ip, **columns))
    assert stored(db, "resolver") == [(resolver,)]


def test_what_the_device_should_have_withheld_is_neither_stored_nor_looked_up(phone, db):
    assert phone.upload(one_record(ip="10.0.0.1")) == (1, 0, 1)
    browsed = one_record(ip="192.0.2.1", name="a.example", owner=record.OWNER_KIND_BROWSER, number=2, alpn=2)
    assert phone.upload(browsed) == (2, 1, 0)
    assert stored(db, "domain, alpn, ip, port, hosting") == [(None,) * 5]


def test_a_running_server_follows_its_files_and_records_their_credit(db, url, tmp_path):
    with serving("--database-url", url, "--geoip", write_asn(tmp_path / "asn", NETWORKS)) as server:
        assert ["MaxMind" in text for text in lookup_sources.attributions(db)] == [True]
        write_asn(tmp_path / "asn", NETWORKS | {"3fff::/20": (64502, "New")}, "DBIP-ASN-Lite (compat=GeoLite2-ASN)")
        eventually(lambda: len(lookup_sources.attributions(db)) == 2)
        assert lookup_sources.newest(db)["asn"][0].startswith("DBIP")
        Phone(server).enrol().upload(one_record(ip="3fff::1"))
    assert stored(db, "hosting") == [("New",)]
