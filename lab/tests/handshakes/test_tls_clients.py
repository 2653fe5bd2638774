"""TLS records of real clients, against the server's own view and the paths' delays."""

import json
import os
import shlex
import subprocess

import pytest
from programs.ports import ONLY_1_2, PICKY, STRANGER, WILLING
from programs.split_hellos import PAUSE, SPLITS

from labnet.programs import built

VERSIONS = {"TLSv1": "1.0", "TLSv1.1": "1.1", "TLSv1.2": "1.2", "TLSv1.3": "1.3"}


def named(measured, name):
    return [record for record in measured.of_kind("tcp") if record.get("domain") == name]


def assert_agrees(record, view):
    version = VERSIONS[view["version"]]
    assert (record["outcome"], record["tls_version"], record["tls_resumed"]) == ("ok", version, view["reused"] == "r")
    assert record.get("alpn", "") == ("" if version == "1.3" else view["alpn"])


def assert_takes_at_least(round_trips, record, path):
    assert path.rtt_ms <= record["tls_first_byte_ms"] <= record["tls_handshake_ms"]
    assert record["tls_handshake_ms"] >= round_trips * path.rtt_ms


def assert_takes(round_trips, record, path):
    """Only the slow path leaves a busy machine enough slack for this."""
    assert_takes_at_least(round_trips, record, path)
    assert record["tls_handshake_ms"] < (round_trips + 1) * path.rtt_ms
    assert record["tls_first_byte_ms"] < 2 * path.rtt_ms


# Options, the port of a second connection that offers the first one's session, and what the last one must show:
# version, resumed, round trips and flags.
OPENSSL = {
    "v1-0": ("-tls1", None, "1.0", False, 2, set()),
    "v1-1": ("-tls1_1", None, "1.1", False, 2, set()),
    "v1-2": ("-tls1_2 -alpn unheard-of,http/1.1", None, "1.2", False, 2, set()),
    "v1-3": ("-alpn http/1.1 -groups X25519", None, "1.3", False, 1, set()),
    "post-quantum": ("-groups X25519MLKEM768", None, "1.3", False, 1, set()),
    "no-middlebox": ("-no_middlebox", None, "1.3", False, 1, set()),
    "retry": ("", None, "1.3", False, 2, {"hello_retry"}),
    "psk": ("", WILLING, "1.3", True, 1, set()),
    "psk-declined": ("", STRANGER, "1.3", False, 1, set()),
    "ticket": ("-tls1_2", WILLING, "1.2", True, 1, set()),
    "ticket-declined": ("-tls1_2", STRANGER, "1.2", False, 2, set()),
    "id": ("-tls1_2 -no_ticket", WILLING, "1.2", True, 1, set()),
    "id-declined": ("-tls1_2 -no_ticket", STRANGER, "1.2", False, 2, set()),
    "id-v1-0": ("-tls1 -no_ticket", WILLING, "1.0", True, 1, set()),
    "early": ("", WILLING, "1.3", True, 1, {"early_data_offered"}),
    "early-declined": ("", STRANGER, "1.3", False, 1, {"early_data_offered"}),
}


@pytest.fixture(scope="module")
def openssl(device, topology, views, tmp_path_factory):
    folder = tmp_path_factory.mktemp("openssl")
    (folder / "request").write_text("GET / HTTP/1.0\r\n\r\n")
    lanes = [f"cd {folder}"]
    for case, (options, second_port, *_, flags) in OPENSSL.items():
        client = (
            f"{shlex.quote(str(built('tools/clients/bin/openssl')))} s_client -quiet -cipher DEFAULT:@SECLEVEL=0"
            f" {options} -servername {case}.slow.example.com <request -connect {topology['slow'].spare.ipv4}"
        )
        lane = f"{client}:{PICKY if case == 'retry' else WILLING} -sess_out {case}"
        if second_port:
            early = "-early_data request" if "early_data_offered" in flags else ""
            lane += f"; {client}:{second_port} -sess_in {case} {early}"
        lanes.append(f"({lane}) &")
    return device.run("sh", "-c", "\n".join([*lanes, "wait"])).checked()


@pytest.mark.parametrize("case", OPENSSL)
def test_openssl(openssl, views, topology, case):
    _, second_port, version, resumed, round_trips, flags = OPENSSL[case]
    name = f"{case}.slow.example.com"
    records = named(openssl, name)
    assert len(records) == (2 if second_port else 1)
    for record, view in zip(records, views(name), strict=True):
        assert_agrees(record, view)
        assert record["domain_source"] == "sni"
    assert (record["tls_version"], record["tls_resumed"]) == (version, resumed)
    assert record.keys() & {"hello_retry", "early_data_offered", "encrypted_hello"} == flags
    assert_takes(round_trips, record, topology["slow"])


def test_openssl_cases_are_what_they_claim(openssl, views):
    def last(case):
        return views(f"{case}.slow.example.com")[-1]

    assert len(openssl.records) == sum(2 if case[1] else 1 for case in OPENSSL.values())
    assert (last("post-quantum")["group"], last("retry")["group"]) == ("X25519MLKEM768", "secp384r1")
    assert (last("early")["early"], last("early-declined")["early"]) == ("1", "")
    assert last("v1-2")["alpn"] == "http/1.1"


def test_curl(device, views, topology):
    path = topology["far"]
    cases = {"curl-new": (WILLING, 4, 1), "curl-old": (ONLY_1_2, 6, 2), "curl-retry": (PICKY, 4, 2)}
    arguments = []
    for case, (port, ip_version, _) in cases.items():
        times = "%{time_connect} %{time_starttransfer}\n"
        arguments += ["--next", f"-{ip_version}fsS", "-w", times, f"https://{case}.{path.domain}:{port}/"]
    measured = device.run(built("tools/clients/bin/curl"), *arguments[1:]).checked()
    for (case, (port, _, round_trips)), times in zip(cases.items(), measured.stdout.splitlines(), strict=True):
        (record,), (view,) = named(measured, f"{case}.{path.domain}"), views(f"{case}.{path.domain}")
        assert_agrees(record, view)
        assert (record["port"], view["alpn"], "hello_retry" in record) == (port, "h2", port == PICKY)
        assert_takes_at_least(round_trips, record, path)
        connected, answered = map(float, times.split())
        assert record["tls_handshake_ms"] <= (answered - connected) * 1000 - path.rtt_ms


def assert_full_then_resumed(measured, views, client, path):
    for case, round_trips in ((f"{client}-new", (1, 1)), (f"{client}-old", (2, 1))):
        records = named(measured, f"{case}.{path.domain}")
        assert [record["tls_resumed"] for record in records] == [False, True]
        for record, view, least in zip(records, views(f"{case}.{path.domain}"), round_trips, strict=True):
            assert_agrees(record, view)
            assert_takes_at_least(least, record, path)


def test_okhttp(device, views, topology, programs):
    urls = [f"https://okhttp-new.far.example.com:{WILLING}/", f"https://okhttp-old.far.example.com:{ONLY_1_2}/"]
    java = [built("tools/jdk/lib/jvm/bin/java"), "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1"]
    measured = device.run(*java, "-cp", built("agent/lib") / "*", programs / "OkHttpFetch.java", *urls * 2).checked()
    assert_full_then_resumed(measured, views, "okhttp", topology["far"])


@pytest.fixture(scope="module")
def gotls(programs, tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "gotls"
    settings = {"GOROOT": "", "GOFLAGS": "", "GOENV": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    build = [built("tools/clients/bin/go"), "build", "-o", program, programs / "gotls.go"]
    subprocess.run(build, env=os.environ | settings, check=True)
    return program


def test_go(device, views, topology, gotls):
    address = topology["far"].spare.ipv4
    targets = [f"{address}:{WILLING},go-new.far.example.com", f"{address}:{ONLY_1_2},go-old.far.example.com"]
    measured = device.run(gotls, "fetch", *targets * 2).checked()
    assert_full_then_resumed(measured, views, "go", topology["far"])
    assert views("go-new.far.example.com")[0]["group"] == "X25519MLKEM768"


def test_encrypted_hello_is_named_by_dns_or_else_marked_unverified(device, topology, gotls, start_in_internet):
    path, hidden, decoy = topology["distant"], "hidden.distant.example.com", "decoy.example.net"
    ech = start_in_internet(gotls, "serve", ":7443", decoy).stdout.readline().strip()
    targets = [f"{host}:7443,{hidden},{ech}" for host in (path.spare.ipv4, hidden)]
    # A distant resolver leaves a busy machine the time to find who asked.
    measured = device.run(gotls, "fetch", *targets, options=["--dns", path.server.ipv4]).checked()
    assert measured.stdout.split() == ["true", "true"]
    records = measured.of_kind("tcp")
    assert [(each["domain"], each["domain_source"]) for each in records] == [
        (decoy, "unverified_sni"),
        (hidden, "own_dns"),
    ]
    for record in records:
        assert (record["encrypted_hello"], record["tls_version"]) == (True, "1.3")
        assert_takes_at_least(1, record, path)


@pytest.fixture(scope="module")
def split(device, views, script):
    return device.run(*script("split_hellos.py")).checked()


@pytest.mark.parametrize("case", SPLITS)
def test_hello_in_pieces(split, views, topology, case):
    path = topology["far"]
    (record,), (view,) = named(split, f"{case}.{path.domain}"), views(f"{case}.{path.domain}")
    assert_agrees(record, view)
    assert (record["domain_source"], view["group"]) == ("sni", "X25519MLKEM768")
    assert_takes_at_least(1, record, path)
    assert record["tls_handshake_ms"] <= json.loads(split.stdout)[case] - path.rtt_ms


def test_times_run_from_the_hellos_first_byte(split, topology):
    (record,) = named(split, "first-byte.far.example.com")
    assert record["tls_first_byte_ms"] > topology["far"].rtt_ms + PAUSE * 1000 / 4


def test_proxy_shows_as_a_connect_far_quicker_than_the_first_byte(device, topology, ip_version):
    urls = [f"https://{topology[name].domain}/small" for name in ("proxied", "distant")]
    proxied, direct = device.run("curl", "--fail-early", f"-{ip_version}fsS", *urls).checked().of_kind("tcp")
    distance = topology["proxied"].rtt_ms
    assert proxied["rtt_ms"] < distance / 2 < distance <= proxied["tls_first_byte_ms"]
    assert min(direct["rtt_ms"], direct["tls_first_byte_ms"]) >= distance
