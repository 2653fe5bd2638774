"""Who is calling: over TLS, through a proxy, and without a trace."""

import http.client
import json
import random
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import grpc
import psycopg
import pytest
import trustme
from commands import FREE_PORTS, eventually, fail, finish, serving
from geoip_files import write_asn, write_country
from grpc import StatusCode
from phones import Phone, make_batch, status_of
from watching import log_lines, scrape

from pingless.errors import PinglessError
from pingless.service.transport.addresses import Address
from pingless.service.transport.callers import Proxies, forwarded_address, parse_address, subscriber
from pingless.service.transport.tls import Certificate
from pingless.v1 import study_pb2 as pb
from pingless.v1.session_pb2 import Isp
from pingless.v1.study_pb2_grpc import StudyServiceStub

PROXIES = [ip_network("10.0.0.0/8"), ip_network("fd00::/8")]


@pytest.fixture
def geoip(tmp_path):
    networks = {"127.0.0.0/8": (64500, "Near"), "192.0.2.0/24": (64501, "Far"), "2001:db8::/32": (64502, "Six")}
    asn = write_asn(tmp_path / "asn.mmdb", networks)
    return "--geoip", asn, "--geoip", write_country(tmp_path / "country.mmdb", {"192.0.2.0/24": "DE"})


def identify(server, *forwarded):
    metadata = [("x-forwarded-for", value) for value in forwarded]
    return server.stub.IdentifyNetwork(pb.IdentifyNetworkRequest(), metadata=metadata)


@pytest.mark.parametrize(
    ("header", "address"),
    [
        ("192.0.2.1", "192.0.2.1"),
        ("198.51.100.1, 192.0.2.1", "192.0.2.1"),
        ("198.51.100.1,192.0.2.1:4000 , 10.1.1.1, fd00::1", "192.0.2.1"),
        ("10.0.0.1, [2001:db8::1]:443", "2001:db8::1"),
        ("::ffff:192.0.2.1, ::ffff:10.0.0.1", "192.0.2.1"),
        ("192.0.2.1, unknown", None),
        ("192.0.2.1,", None),
        ("", None),
    ],
)
def test_the_caller_is_the_last_stranger_in_the_header(header, address):
    assert forwarded_address(header, PROXIES) == (address and ip_address(address))


def test_nothing_that_a_caller_writes_outweighs_its_proxy():
    draw = random.Random(1)
    for _ in range(3000):
        written = "".join(draw.choices(["10.0.0.1", "1.2.3.4", "::", *"[]:,.% f1"], k=draw.randrange(30)))
        forwarded_address(written, PROXIES)
        assert forwarded_address(f"{written}, 192.0.2.1", PROXIES) == ip_address("192.0.2.1")


def test_an_ipv6_customer_counts_once():
    one, same, other = (subscriber(parse_address(f"2001:db8:0:{end}")) for end in ("1::1", "ff::2", "100::1"))
    assert one == same != other


@pytest.mark.parametrize(
    ("peer", "headers", "counted", "is_known"),
    [
        ("192.0.2.1", {}, "192.0.2.1", True),
        ("192.0.2.1", {"x-forwarded-for": "198.51.100.1"}, "192.0.2.1", False),
        ("192.0.2.1", {"via": "2.0 Caddy"}, "192.0.2.1", False),
        ("192.0.2.1", {"forwarded": "for=198.51.100.1"}, "192.0.2.1", False),
        ("10.0.0.1", {"x-forwarded-for": "192.0.2.1", "via": "2.0 Caddy", "x-real-ip": "192.0.2.1"}, "192.0.2.1", True),
        ("10.0.0.1", {"x-forwarded-for": "192.0.2.1, 10.0.0.2", "x-real-ip": "10.0.0.2"}, "192.0.2.1", True),
        ("10.0.0.1", {"x-forwarded-for": "192.0.2.1", "cf-connecting-ip": "198.51.100.1"}, "192.0.2.1", False),
        ("10.0.0.1", {"x-forwarded-for": "10.0.0.2"}, "10.0.0.2", False),
    ],
)
def test_no_proxys_address_passes_for_a_callers(peer, headers, counted, is_known):
    address = ip_address(counted)
    assert Proxies(PROXIES).caller(ip_address(peer), headers) == (subscriber(address), address if is_known else None)


def test_without_look_up_files_the_network_is_unknown(server):
    assert identify(server) == pb.IdentifyNetworkResponse()


def test_a_proxy_that_is_not_trusted_gives_no_isp_and_no_fresh_rate(db, url, geoip):
    with serving("--database-url", url, *geoip, "--trusted-proxy", "127.0.0.9", "--rate", "ask=2/day") as server:
        assert identify(server).isp == Isp(asn=64500, name="Near")
        assert not identify(server, "192.0.2.7").HasField("isp")
        assert status_of(identify, server, "192.0.2.8") == StatusCode.RESOURCE_EXHAUSTED
        server.process.terminate()
        assert finish(server.process).stderr.count("--trusted-proxy") == 1


def test_nor_does_a_proxy_that_adds_no_header(db, url, geoip):
    with serving(
        "--database-url", url, *geoip, "--public-url", "https://127.0.0.1:1", "--log-format", "json"
    ) as server:
        port = next(log_lines(server))["grpc_port"]
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            assert not StudyServiceStub(channel).IdentifyNetwork(pb.IdentifyNetworkRequest()).HasField("isp")


def test_behind_a_proxy_callers_are_told_apart_and_leave_no_trace(new_study, geoip):
    url = new_study
    flags = ("--rate", "ask=2/day", "--metrics", "127.0.0.1:0", "--log-format", "json")
    env = {"PINGLESS_TRUSTED_PROXY": "10.0.0.0/8,127.0.0.1"}
    with serving("--database-url", url, *geoip, *flags, env=env) as server:
        started = next(line for line in log_lines(server) if line["event"] == "Serving")
        answer = identify(server, "2001:db8::7", "192.0.2.7, 10.0.0.1")
        assert (answer.isp, bool(answer.attribution)) == (Isp(asn=64501, name="Far", country="DE"), True)
        assert identify(server, "2001:db8::7").isp.name == "Six"
        # Never the proxy's own network.
        assert not identify(server).HasField("isp")
        assert not identify(server, "198.51.100.7").HasField("isp")

        forwarded = [("x-forwarded-for", "192.0.2.7")]
        server.stub.Upload(Phone(server).enrol().upload_request(make_batch()), metadata=forwarded)
        identify(server, "192.0.2.7")
        refused = server.stub.IdentifyNetwork.future(pb.IdentifyNetworkRequest(), metadata=forwarded)
        assert refused.code() == StatusCode.RESOURCE_EXHAUSTED
        assert identify(server, "192.0.2.8").isp.name == "Far"

        traces = [refused.details(), scrape(started["metrics_port"])]
        server.process.terminate()
        traces.append(server.process.stderr.read())
    with psycopg.connect(url) as connection:
        for (table,) in connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall():
            traces += [row for (row,) in connection.execute(f"SELECT whole::text FROM {table} whole")]
    for address in ("192.0.2.", "c0000207", "2001:db8", "198.51.100.", "127.0.0."):
        assert address not in "\n".join(traces)


def test_no_library_and_no_exception_can_put_an_address_in_the_log():
    program = """
import logging, structlog
from pingless.service.monitoring import logs
logs.configure("json")
logging.getLogger("asyncio").error("peer %s at 12:30:45", ("192.0.2.7", 9))
logging.getLogger("uvicorn.error").error("[2001:db8::7]:9 2001:db8:1:2:3:4:5:6 ::ffff:192.0.2.7")
try:
    raise ValueError("clinic.example")
except ValueError:
    logging.exception("Failed")
    for _ in range(100):
        structlog.get_logger("pingless").exception("Failed too", peer="192.0.2.7.")
"""
    log = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr
    first, _, *failures = map(json.loads, log.splitlines())
    assert first["event"] == "peer ('[address]', 9) at 12:30:45"
    assert [failure["exception"] for failure in failures] == ["ValueError"] * 2
    assert not [text for text in ("192.0", "db8", "clinic") if text in log]


def test_tls_on_both_ports_and_a_renewal_without_a_restart(db, url, tmp_path):
    chain, key = tmp_path / "chain.pem", tmp_path / "key.pem"
    old, new = trustme.CA(), trustme.CA(key_type=trustme.KeyType.RSA)
    first, second = old.issue_cert("127.0.0.1"), new.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    first.cert_chain_pems[0].write_to_path(chain)
    first.private_key_pem.write_to_path(key)

    with serving("--database-url", url, "--tls-cert", chain, "--tls-key", key, "--log-format", "json") as server:

        def verified_by(authority):
            credentials = grpc.ssl_channel_credentials(authority.cert_pem.bytes())
            options = [("grpc.enable_http_proxy", 0)]
            with grpc.secure_channel(urlsplit(server.grpc_url).netloc, credentials, options) as channel:
                code = StudyServiceStub(channel).GetStudy.future(pb.GetStudyRequest()).code()
            context = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
            connection = http.client.HTTPSConnection(urlsplit(server.web_url).netloc, context=context)
            try:
                connection.request("GET", "/healthz")
                return code == StatusCode.OK, connection.getresponse().status == 200
            except ssl.SSLCertVerificationError:
                return code == StatusCode.OK, False
            finally:
                connection.close()

        assert [urlsplit(address).scheme for address in (server.grpc_url, server.web_url)] == ["https"] * 2
        assert (verified_by(old), verified_by(new)) == ((True, True), (False, False))
        assert status_of(server.stub.GetStudy, pb.GetStudyRequest()) == StatusCode.UNAVAILABLE

        second.cert_chain_pems[0].write_to_path(chain)
        # Each line must be JSON, which gRPC's own are not.
        assert any("is not the key of" in line.get("error", "") for line in log_lines(server))
        assert verified_by(old) == (True, True)
        second.private_key_pem.write_to_path(key)
        eventually(lambda: verified_by(new) == (True, True))

        for address in (server.grpc_url, server.web_url):
            with socket.create_connection(Address.parse(urlsplit(address).netloc)) as stranger:
                stranger.sendall(b"no TLS\r\n\r\n")
                with suppress(ConnectionResetError):
                    stranger.recv(1)
        server.process.send_signal(signal.SIGTERM)
        log = server.process.stderr.read()
        assert server.process.wait() == 0
    assert [json.loads(line)["event"] for line in log.splitlines()][-1] == "Stopping"
    assert "127.0.0." not in log


def test_a_bad_certificate_is_named(tmp_path):
    chain, key, missing = tmp_path / "chain.pem", tmp_path / "key.pem", tmp_path / "missing.pem"
    issued = trustme.CA().issue_cert("*.example.org")
    issued.cert_chain_pems[0].write_to_path(chain)
    issued.private_key_pem.write_to_path(key)
    assert [Certificate(chain, key).covers(host) for host in ("a.example.org", "example.org")] == [True, False]
    for files, cause in [
        ((key, key), "not a certificate"),
        ((chain, chain), "private key"),
        ((chain, missing), "No such"),
    ]:
        with pytest.raises(PinglessError, match=cause):
            Certificate(*files)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tls-key", "key.pem"], "go together"),
        (["--trusted-proxy", "0.0.0.0/0"], "every caller"),
        (["--trusted-proxy", "proxy"], "--trusted-proxy"),
        (["--public-host", "https://example.org"], "without a scheme"),
        (["--rate", "enroll=1/day"], "is not one of"),
    ],
)
def test_a_bad_flag_is_named(url, flags, cause):
    assert cause in fail("serve", *FREE_PORTS, "--database-url", url, *flags)
