"""Look-up files: reading them, following them, and fetching them from stand-ins for their makers on loopback."""

import gzip
import json
import os
import random
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from ipaddress import ip_address

import pytest
from commands import eventually, fail, finish, serving, start, succeed
from geoip_files import built_on, publish_as_db_ip, write_asn, write_country, write_database
from maxmind import KEY, answering, archive_of, offering

from pingless.errors import PinglessError
from pingless.geoip import Lookup, Network, download, providers
from pingless.geoip.providers import DbIp, MaxMind

NETWORKS = {"192.0.2.0/24": (64500, "Example Net"), "2001:db8::/32": (4_200_000_000, "Six"), "203.0.113.0/24": (7,)}


@pytest.fixture
def asn(tmp_path):
    return write_asn(tmp_path / "a.mmdb", NETWORKS)


@pytest.fixture
def country(tmp_path):
    return write_country(tmp_path / "b.mmdb", {"192.0.2.0/24": "DE"})


def test_an_address_is_found_in_any_spelling(asn, country):
    lookup = Lookup([country, asn, asn])
    spellings = ["192.0.2.1", "::ffff:192.0.2.1", "64:ff9b::c000:201", "64:ff9b:1::192.0.2.1", bytes([192, 0, 2, 1])]
    for address in [*spellings, ip_address("192.0.2.1")]:
        assert lookup.network(address) == (64500, "Example Net", "DE")
    assert lookup.hosting("2001:db8::1") == (4_200_000_000, "Six")
    assert lookup.hosting("203.0.113.1") == (7, "AS7")
    for unknown in ("198.51.100.1", "fe80::1%eth0", "", "example.org", b"12345"):
        assert lookup.network(unknown) == Network()
    assert (lookup.missing, lookup.attribution.count("MaxMind")) == (None, 1)


def test_db_ip_files_get_their_own_credit(tmp_path):
    asn = write_asn(tmp_path / "a", NETWORKS, "DBIP-ASN-Lite (compat=GeoLite2-ASN)")
    lookup = Lookup([asn, write_country(tmp_path / "b", {"192.0.2.0/24": "DE"}, "DBIP-Country-Lite")])
    assert lookup.network("192.0.2.1") == (64500, "Example Net", "DE")
    assert "DB-IP" in lookup.attribution
    assert "MaxMind" not in lookup.attribution


def test_what_is_missing_is_named(asn, country):
    assert Lookup().missing.startswith("No ASN or country database")
    assert Lookup([asn]).missing.startswith("No country database")
    assert Lookup([country]).missing.startswith("No ASN database")
    assert Lookup().network("192.0.2.1") == Network()


def test_a_wrong_file_is_refused_by_its_cause(tmp_path, asn):
    (tmp_path / "a.mmdb.gz").write_bytes(b"\x1f\x8b")
    (tmp_path / "empty").touch()
    write_database(tmp_path / "other", "GeoIP2-Domain", {"192.0.2.0/24": {"domain": "example.org"}})
    write_asn(tmp_path / "second", NETWORKS)
    causes = {"a.mmdb.gz": "unpack", "empty": "damaged", "other": "GeoIP2-Domain", "second": "both", "no": "No such"}
    for name, cause in (causes | {".": "directory"}).items():
        with pytest.raises(PinglessError, match=cause):
            Lookup([asn, tmp_path / name])


@pytest.mark.parametrize(
    ("edition", "record"),
    [
        ("country ipvAll", {"country_code": "DE"}),
        ("ipinfo country.mmdb", {"country": "DE"}),
        ("ipinfo asn.mmdb", {"asn": "AS64500", "name": "Example Net"}),
    ],
)
def test_a_file_with_another_makers_fields_is_refused(tmp_path, edition, record):
    with pytest.raises(PinglessError, match="has no field"):
        Lookup([write_database(tmp_path / "other.mmdb", edition, {"192.0.2.0/24": record})])


def test_a_server_warns_of_a_stale_file_and_of_no_other(tmp_path, url):
    with built_on(datetime.now(UTC) - timedelta(days=35)):
        write_asn(tmp_path / "asn.mmdb", NETWORKS)
        write_country(tmp_path / "country.mmdb", {"192.0.2.0/24": "DE"}, "DBIP-Country-Lite")
    with serving("--database-url", url, "--geoip", tmp_path) as server:
        server.process.terminate()
        (warning,) = [line for line in finish(server.process).stderr.splitlines() if "out of date" in line]
    assert "GeoLite2-ASN" in warning
    assert "DBIP" not in warning


def test_only_a_whole_file_of_the_same_kind_replaces_a_good_one(tmp_path, asn, country):
    lookup = Lookup([asn])
    new = write_asn(tmp_path / "new", {"192.0.2.0/24": (64501, "Renamed")}).read_bytes()
    data = new.index(b"autonomous_system_number") - 1
    for content in (b"", new[:-200], new[:data] + bytes(40) + new[data + 40 :], country.read_bytes(), None):
        asn.unlink() if content is None else asn.write_bytes(content)
        assert not lookup.refresh()
        assert lookup.hosting("192.0.2.1") == (64500, "Example Net")
    asn.write_bytes(new)
    assert lookup.refresh()
    assert lookup.hosting("192.0.2.1") == (64501, "Renamed")
    assert not lookup.refresh()


def test_a_file_damaged_anywhere_is_refused_or_answers(asn):
    whole, chance, opened = asn.read_bytes(), random.Random(1), 0
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        asn.write_bytes(damaged)
        with suppress(PinglessError):
            number, name = Lookup([asn]).hosting("192.0.2.1")
            assert (number, name) == (None, None) or (number > 0 and name and "\0" not in name)
            opened += 1
    assert 20 < opened < 380


def test_the_lookup_command_prints_the_network_and_the_credit(asn, country):
    result = succeed("geoip", "lookup", "192.0.2.1", "--geoip", asn, "--geoip", country, "--format", "json")
    assert json.loads(result.stdout) == [{"address": "192.0.2.1", "asn": 64500, "name": "Example Net", "country": "DE"}]
    assert "MaxMind" in result.stderr


@pytest.fixture
def maxmind(asn, country):
    with offering({"GeoLite2-ASN": asn, "GeoLite2-Country": country}) as stand_in:
        yield stand_in


def test_update_fetches_once_and_shows_the_key_only_to_the_first_host(maxmind, tmp_path):
    command = ("geoip", "update", "--download-url", maxmind.url, "--folder", tmp_path / "geoip")
    credentials = {"PINGLESS_ACCOUNT_ID": "42", "PINGLESS_LICENCE_KEY": KEY + "\n"}
    first = succeed(*command, env=credentials)
    assert Lookup((tmp_path / "geoip").glob("GeoLite2-*.mmdb")).network("192.0.2.1") == (64500, "Example Net", "DE")
    assert KEY not in first.stdout + first.stderr
    assert not any(KEY in request or "authorization" in request.lower() for _, request in maxmind.at_store)

    maxmind.at_store.clear()
    assert succeed(*command, env=credentials).stdout.count("Up to date") == 2
    assert [method for method, _ in maxmind.at_store] == ["HEAD", "HEAD"]

    refusal = fail(*command, "--license-key", "mistyped", env=credentials)
    assert "licence key is wrong" in refusal
    assert "mistyped" not in refusal


def test_the_key_is_not_for_plain_http_and_half_an_account_is_refused(tmp_path):
    command = ("geoip", "update", "--folder", tmp_path, "--download-url", "http://127.0.0.2:1", "--account-id", "42")
    assert "only over https" in fail(*command, "--licence-key", KEY)
    assert "both" in fail(*command)
    assert "secret" not in fail(*command, "--licence-key", "secret\u00e9")


def test_a_bad_download_leaves_the_old_file(maxmind, tmp_path, asn, country):
    folder = tmp_path / "geoip"

    def update():
        return download.update(MaxMind(("42", KEY), maxmind.url), "asn", folder)

    target, good = update().source.path, asn.read_bytes()
    maxmind.released = "Thu, 02 Jan 2025 10:00:00 GMT"
    for archive, checksum, cause in [
        (archive_of(good), "0" * 64, "checksum"),
        (b"<html>", None, "not a tar.gz"),
        (archive_of(good)[:300], None, "not a tar.gz"),
        (archive_of(good, "notes.txt"), None, "no .mmdb"),
        (archive_of(good[:-200]), None, "the download is damaged"),
        (archive_of(country.read_bytes()), None, "GeoLite2-Country"),
    ]:
        maxmind.archives["GeoLite2-ASN"], maxmind.checksum = archive, checksum
        with pytest.raises(PinglessError, match=cause):
            update()
        assert (set(folder.iterdir()), target.read_bytes()) == ({target, folder / "asn.mmdb"}, good)

    newer = write_asn(tmp_path / "newer", {"192.0.2.0/24": (1, "Newer")}).read_bytes()
    maxmind.archives["GeoLite2-ASN"] = archive_of(newer, "../outside.mmdb")
    assert update().downloaded
    assert (target.read_bytes(), list(tmp_path.rglob("outside.mmdb"))) == (newer, [])


@contextmanager
def showing(folder):
    """A static web server."""

    def answer(request):
        path = folder / request.path[1:]
        if not path.is_file():
            return 404, {}, b"Not found"
        return 200, {"Last-Modified": formatdate(path.stat().st_mtime, usegmt=True)}, path.read_bytes()

    with answering(answer) as url:
        yield url


def publish(site, name, months_ago=0):
    day = datetime.now(UTC)
    for _ in range(months_ago):
        day = day.replace(day=1) - timedelta(days=1)
    files = publish_as_db_ip(site, {"192.0.2.0/24": (64500, name)}, {"192.0.2.0/24": "DE"}, day)
    for path in files:
        os.utime(path, (day.timestamp(), day.timestamp()))
    return files


def isp_in(folder):
    return Lookup([folder / "asn.mmdb"]).network("192.0.2.1").name


def test_without_an_account_db_ip_is_used_and_its_folder_can_be_copied_and_given_as_a_whole(tmp_path):
    publish(tmp_path / "site", "Example Net")
    with showing(tmp_path) as url:
        with showing(tmp_path / "site") as origin:
            command = ("geoip", "update", "--download-url", origin, "--folder", tmp_path / "geoip")
            assert "DB-IP" in succeed(*command, env={"PINGLESS_LICENCE_KEY": ""}).stderr
            assert succeed(*command).stdout.count("Up to date") == 2
        succeed("geoip", "update", "--copy-from", f"{url}/geoip/", "--folder", tmp_path / "copy")
    result = succeed("geoip", "lookup", "192.0.2.1", "--geoip", tmp_path / "copy", "--format", "json")
    assert json.loads(result.stdout) == [{"address": "192.0.2.1", "asn": 64500, "name": "Example Net", "country": "DE"}]


def test_the_newest_month_that_is_out_is_taken_and_never_an_older_one(tmp_path):
    site, folder = tmp_path / "site", tmp_path / "geoip"
    with showing(site) as url:
        with pytest.raises(PinglessError, match="no file of the last 3 months"):
            download.update(DbIp(url), "asn", folder)
        for name, months_ago in (("Last month's", 1), ("This month's", 0)):
            newest, _ = publish(site, name, months_ago)
            assert download.update(DbIp(url), "asn", folder).downloaded
            assert isp_in(folder) == name
        newest.unlink()
        assert not download.update(DbIp(url), "asn", folder).downloaded
    assert isp_in(folder) == "This month's"


def test_a_bad_file_from_db_ip_leaves_the_old_one(tmp_path, monkeypatch):
    site, folder, chance = tmp_path / "site", tmp_path / "geoip", random.Random(1)
    publish(site, "Old", months_ago=1)
    with showing(site) as url:
        download.update(DbIp(url), "asn", folder)
        before = set(folder.iterdir())
        offered, country = publish(site, "New")
        whole = offered.read_bytes()
        place = chance.randrange(20, len(whole) - 8)
        flipped = whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]
        other = write_database(tmp_path / "other", "asn", {"192.0.2.0/24": {"asn": "AS1"}}).read_bytes()
        for content, cause in [
            (b"<html>", "gzip"),
            (whole[:-9], "gzip"),
            (flipped, "gzip"),
            (b"", "damaged"),
            (country.read_bytes(), "DBIP-Country-Lite"),
            (gzip.compress(other), "the download has no field"),
        ]:
            offered.write_bytes(content)
            with pytest.raises(PinglessError, match=cause):
                download.update(DbIp(url), "asn", folder)
        offered.write_bytes(gzip.compress(bytes(1 << 20)))
        monkeypatch.setattr(providers, "_MOST_BYTES", 1 << 16)
        with pytest.raises(PinglessError, match="larger than"):
            download.update(DbIp(url), "asn", folder)
    assert (set(folder.iterdir()), isp_in(folder)) == (before, "Old")


def test_a_server_follows_the_links_to_another_provider(tmp_path, maxmind):
    folder = tmp_path / "geoip"
    publish(tmp_path / "site", "By DB-IP")
    with showing(tmp_path / "site") as url:
        download.update(DbIp(url), "asn", folder)
        lookup = Lookup([folder / "asn.mmdb"])
        download.update(MaxMind(("42", KEY), maxmind.url), "asn", folder)
        assert lookup.refresh()
        assert lookup.hosting("192.0.2.1") == (64500, "Example Net")

        (folder / "country.mmdb").write_text("The operator's own")
        with pytest.raises(PinglessError, match="move it away"):
            download.update(DbIp(url), "country", folder)
    assert (folder / "country.mmdb").read_text() == "The operator's own"


def test_failures_are_tried_again_ever_more_slowly_and_then_it_is_daily(tmp_path):
    pauses = []

    def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 5:
            publish(tmp_path / "site", "Example Net")
        elif len(pauses) == 6:
            next((tmp_path / "site/free").glob("*country*")).unlink()
        elif len(pauses) == 7:
            raise KeyboardInterrupt

    with showing(tmp_path / "site") as url, pytest.raises(KeyboardInterrupt):
        download.keep_updating(DbIp(url), tmp_path / "geoip", sleep)
    assert pauses == [30, 300, 3600, 21_600, 21_600, 86_400, 30]
    assert isp_in(tmp_path / "geoip") == "Example Net"


def test_repeat_ends_in_order_when_told_to(tmp_path):
    publish(tmp_path / "site", "Example Net")
    with showing(tmp_path / "site") as url:
        process = start("geoip", "update", "--repeat", "--download-url", url, "--folder", tmp_path)
        eventually(lambda: (tmp_path / "country.mmdb").exists() or process.poll() is not None)
        process.terminate()
        result = finish(process)
    assert (result.returncode, "Downloaded DBIP-ASN-Lite" in result.stderr) == (0, True)
