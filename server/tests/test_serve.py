"""`pingless serve` as a process."""

import signal
import socket
from contextlib import nullcontext
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from urllib.parse import urlsplit

import pytest
from commands import FREE_PORTS, fail, finish, serving, succeed
from geoip_files import write_asn, write_country
from holding import held_at
from phones import Phone, make_batch, status_of
from traces import contents
from watching import health, log_lines

from pingless.errors import PinglessError
from pingless.geoip import Lookup
from pingless.service import startup
from pingless.service.links import parse_public_url
from pingless.service.transport.addresses import Address
from pingless.terms import Terms, trial_terms

REAL = Terms("Real", "Yes.")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_stops_cleanly_and_has_logged_no_address(db, url, number):
    with serving("--database-url", url) as server:
        assert health(server) == 200
        Phone(server).enrol().upload(make_batch())
        status_of(Phone(server).upload, make_batch())
        for address in (server.grpc_url, server.web_url):
            with socket.create_connection(Address.parse(urlsplit(address).netloc)) as stranger:
                stranger.sendall(b"neither gRPC nor HTTP\r\n\r\n")
                stranger.recv(1)
        server.process.send_signal(number)
        result = finish(server.process)
    assert (result.returncode, result.stdout) == (0, "")
    assert "127.0.0." not in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("flag", ["--grpc", "--http"])
def test_a_port_in_use_is_named(server, url, flag):
    taken = urlsplit(server.grpc_url).netloc
    line = fail("serve", *FREE_PORTS, flag, taken, "--database-url", url)
    assert line == f"pingless: cannot listen on {taken}: Address already in use"


def test_the_link_has_the_public_url(db, url):
    with serving("--database-url", url, env={"PINGLESS_PUBLIC_URL": "https://127.0.0.1:8443/"}) as server:
        assert server.join_line == "Join: pingless://join?grpc=https://127.0.0.1:8443&web=https://127.0.0.1:8443\n"


def test_a_public_study_needs_an_asn_file_unless_it_goes_without_on_purpose(new_study, tmp_path):
    settings = tmp_path / "study.toml"
    settings.write_text('name = "Real"\nconsent_text = "Yes."\n')
    public = ("--database-url", new_study, "--public-host", "study.example", "--no-maintenance")
    only_country = write_country(tmp_path / "country.mmdb", {"192.0.2.0/24": "DE"})
    assert "--no-geoip" in fail("serve", *FREE_PORTS, *public, "--settings", settings, "--geoip", only_country)
    assert not contents(new_study)["study_settings"]
    with serving(*public, "--settings", settings, "--no-geoip"):
        pass
    assert "`pingless geoip update`" in fail("serve", *FREE_PORTS, *public)


@pytest.mark.parametrize(
    ("study", "link", "has_asn_file", "starts"),
    [
        (REAL, "https://study.example", True, True),
        (REAL, "http://0.0.0.0:50051", False, False),
        (REAL, "http://192.168.0.2:50051", False, False),
        (REAL, "https://localhost.example", False, False),
        (REAL, "https://localhost", False, True),
        (REAL, "http://[::1]:50051", False, True),
        (replace(REAL, end_date=date(2020, 1, 1)), "https://study.example", False, True),
        (trial_terms(), "https://study.example", False, True),
    ],
)
def test_a_study_is_public_if_other_machines_can_join_it(tmp_path, study, link, has_asn_file, starts):
    files = [write_asn(tmp_path / "asn.mmdb", {"192.0.2.0/24": (64500, "Example")})] if has_asn_file else []
    with nullcontext() if starts else pytest.raises(PinglessError, match="ASN file"):
        startup._check_lookup(study, link, Lookup(files))


def test_a_call_in_progress_is_finished_before_the_server_stops(db, url):
    with serving("--database-url", url, "--no-maintenance", "--log-format", "json") as server:
        request = Phone(server).enrol().upload_request(make_batch())
        with held_at(url, "rows") as backend:
            call = server.stub.Upload.future(request)
            backend()
            server.process.terminate()
            assert any(line["event"] == "Stopping" for line in log_lines(server))
        assert call.result().stored_records == 3
        assert finish(server.process).returncode == 0


@pytest.mark.parametrize("text", ["8000", ":8000", "host", "host:65536", "host:-1", "::1:80", "a b:80", "h:\u0661"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(ValueError, match="HOST:PORT"):
        Address.parse(text)


@pytest.mark.parametrize("text", ["127.0.0.1:0", "[::1]:8000", "study.example:65535"])
def test_an_address_reads_back(text):
    assert str(Address.parse(text)) == text


@pytest.mark.parametrize("text", ["a.example", "ftp://a", "https://", "https://a/b", "https://u@a", "https://a?b"])
def test_a_bad_public_url_is_refused(text):
    with pytest.raises(ValueError, match="https://HOST"):
        parse_public_url(text)


@pytest.mark.parametrize("command", [[], ["serve"], ["summary"], ["withdraw"], ["setup"], ["status"]])
def test_help_and_version(command):
    assert succeed(*command, "--version").stdout == f"pingless {version('pingless')}\n"
    assert ("PINGLESS_DATABASE_URL" if command else "withdraw") in succeed(*command, "--help").stdout
