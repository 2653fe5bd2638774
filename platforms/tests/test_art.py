"""The release APK's own dex on ART: the verifier, and the whole way from programs' traffic to a study's database."""

import json
import os
import re
import subprocess
import threading
import zipfile
import zlib
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import trustme
from pingless.storage.database import open_database
from psycopg.rows import dict_row

from app_spaces import Space
from labnet.namespaces import background
from labnet.programs import built
from labnet.quic_client import QuicCall, call_over_quic
from labnet.quic_server import QuicPort, quic_servers
from labnet.study import study_server
from labnet.topology import lab_folder, load_topology
from relay_suite import DALVIKVM

APK = built("pingless.apk")
MAPPING = APK.parents[1] / "agent/android/build/outputs/mapping/release/mapping.txt"
ENGINE = tuple(f"org.pingless.{module}." for module in ("relay", "measure", "store", "study", "schema"))
TOPOLOGY = load_topology()
VISITED = "visited.distant.example.com"
REPEATS = 5
FIRST_PORTS = {"curl": 20000, "git": 21000, "aioquic": 22000, "browser": 23000}


def on_art(program, *arguments):
    return [DALVIKVM, "--framework", "-verbose:class", f"org.pingless.platforms.{program}Kt", *arguments]


@pytest.fixture(scope="module")
def source_names():
    """Each class's name in the source, by its name in the APK."""
    return {now: before for before, now in re.findall(r"^(\S+) -> (\S+):$", MAPPING.read_text(), re.MULTILINE)}


def verdicts(apk):
    """For each class: "verified", an error, or "needs" and the class for want of which it did not link."""
    environment = os.environ | {"PINGLESS_TESTED_APK": str(apk)}
    done = subprocess.run(on_art("Verifier", apk), env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = dict(line.split("\t") for line in done.stdout.splitlines())
    for name, missing in re.findall(r"Setting (\S+) to erroneous\.\n.*Failed resolution of: L(\S+);", done.stderr):
        missing = missing.replace("/", ".")
        found[name] = found[missing] if found.get(missing, "").startswith("needs") else f"needs {missing}"
    return found


def test_verifier_accepts_every_class(source_names):
    found = {source_names.get(name, name): verdict for name, verdict in verdicts(APK).items()}
    # As on a phone with Android 10, a class does not link if it extends one that came later, or a maker's extension.
    absent = ("needs android.", "needs androidx.window.extensions.", "needs androidx.window.sidecar.")
    unlinked = {name for name, verdict in found.items() if verdict.startswith(absent)}
    assert {name: verdict for name, verdict in found.items() if verdict != "verified" and name not in unlinked} == {}
    assert len(unlinked) < len(found) / 100
    assert not any(name.startswith(ENGINE) for name in unlinked)
    assert found["org.pingless.relay.Relay"] == found["org.pingless.android.tunnel.TunnelService"] == "verified"


def test_verifier_rejects_a_spoilt_method(tmp_path):
    with zipfile.ZipFile(APK) as apk:
        dex = bytearray(apk.read("classes.dex"))
    # These four code units are a constructor that only calls its parent's. Its `return-void` becomes a `return`.
    dex[re.search(rb"\x04\0\0\0\x70\x10..\0\0\x0e\0", dex).end() - 2] = 0x0F
    dex[8:12] = zlib.adler32(dex[12:]).to_bytes(4, "little")
    with zipfile.ZipFile(tmp_path / "spoilt.apk", "w") as spoilt:
        spoilt.writestr("classes.dex", dex)
    assert any("VerifyError" in verdict for verdict in verdicts(tmp_path / "spoilt.apk").values())


@dataclass
class Trial:
    records: list
    """What the recorder made, before the privacy filter."""
    rows: list
    """The server's table of measurements."""
    log: str
    """What ART wrote, with the file from which it loaded each class."""


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """A device joins a study over TLS, measures and uploads. Each step is a process, so only the store joins them."""
    folder = tmp_path_factory.mktemp("trial")
    data, certificate, ca, log = (folder / name for name in ("data", "server.pem", "ca.pem", "art.log"))
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    authority.cert_pem.write_to_path(ca)
    options = ["--tls-cert", certificate, "--tls-key", certificate, "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    apps = [
        {"name": name, "isBrowser": name == "browser", "firstPort": port, "lastPort": port + 999}
        for name, port in FIRST_PORTS.items()
    ]

    @contextmanager
    def running(*program):
        with log.open("a") as errors, background(["env", "ANDROID_LOG_TAGS=*:i", *on_art(*program)], errors) as process:
            try:
                yield process
                process.stdin.close()
                assert process.wait(120) == 0
            finally:
                print(*(line for line in log.open() if not re.match(r"\S+ I ", line)), sep="")

    with open_database(data) as database, study_server(data, *options) as link:
        with running("Volunteer", folder, "join", link, ca):
            pass
        with running("EngineHost", json.dumps({"state": str(folder), "apps": apps})) as host, Space() as space:
            assert host.stdout.readline() == "ready on Dalvik\n"
            subprocess.run(["ip", "link", "set", "tun0", "netns", str(space.call(threading.get_native_id))], check=True)
            space.ip("link set tun0 up")
            space.route_through("tun0")
            make_traffic(space)
            host.stdin.close()
            records = [json.loads(line) for line in host.stdout]
        with running("Volunteer", folder, "upload"):
            pass
        with database.connect() as connection:
            connection.row_factory = dict_row
            return Trial(records, connection.execute("SELECT * FROM measurements").fetchall(), log.read_text())


def make_traffic(space):
    def as_app(name):
        return space.setting("ipv4/ip_local_port_range", f"{FIRST_PORTS[name]} {FIRST_PORTS[name] + 999}")

    def curl(*arguments):
        return space.call(subprocess.run, ["curl", "--silent", "--max-time", "60", *arguments], capture_output=True)

    far = TOPOLOGY["far"]
    with as_app("curl"):
        for _ in range(REPEATS):
            assert curl("-4", "https://far.example.com/random").stdout == (lab_folder() / "www/random").read_bytes()
            assert curl("-6", "--tls-max", "1.2", "https://near.example.com/small").returncode == 0
            assert curl(f"http://{far.spare.ipv4}/").returncode == 7
    with as_app("git"):
        assert "HEAD" in space.run("git", "ls-remote", "https://mid.example.com/repository.git")
    with as_app("aioquic"), quic_servers(far.spare.ipv4):
        for call in [QuicCall(far.domain) for _ in range(REPEATS)]:
            space.call(call_over_quic, (far.spare.ipv4, QuicPort.ECHO), call)
            assert call.account.echo_ms, call.account
    with as_app("browser"):
        assert curl("-4", f"https://{VISITED}/small").returncode == 0


def having(rows, **values):
    return [row for row in rows if all(row.get(name) == value for name, value in values.items())]


def test_engine_comes_from_the_apk_alone(trial, source_names):
    loaded = re.findall(r"Loaded class L(\S+); from (.+)", trial.log)
    files = {source_names.get(name.replace("/", "."), name.replace("/", ".")): file for name, file in loaded}
    engine = {name: file for name, file in files.items() if name.startswith(ENGINE)}
    assert set(engine.values()) == {str(APK)}
    parts = ["relay.Relay", "measure.Recorder", "store.Store", "store.RecordWriter", "study.Participant"]
    assert {f"org.pingless.{part}" for part in parts} <= engine.keys()


def test_each_record_becomes_one_row(trial):
    def counts(rows):
        return Counter((row["app"], row["kind"], row["outcome"]) for row in rows)

    assert counts(trial.rows) == counts(trial.records)
    assert 0 < counts(trial.rows)["curl", "transfer", "ok"] <= REPEATS
    assert {key: count for key, count in counts(trial.rows).items() if key[1] not in ("dns", "transfer")} == {
        ("curl", "tcp", "ok"): 2 * REPEATS,
        ("curl", "tcp", "refused"): REPEATS,
        ("git", "tcp", "ok"): 1,
        ("aioquic", "quic", "ok"): REPEATS,
        ("browser", "tcp", "ok"): 1,
    }


@pytest.mark.parametrize(
    ("path", "column", "which"),
    [
        ("far", "rtt_ms", {"kind": "tcp", "domain": "far.example.com", "ip_version": 4, "timing": "kernel_tcp"}),
        ("near", "rtt_ms", {"kind": "tcp", "domain": "near.example.com", "ip_version": 6, "timing": "kernel_tcp"}),
        ("far", "tls_first_byte_ms", {"kind": "tcp", "domain": "far.example.com", "tls_version": "1.3"}),
        ("near", "tls_first_byte_ms", {"kind": "tcp", "domain": "near.example.com", "tls_version": "1.2"}),
        ("resolver", "rtt_ms", {"kind": "dns", "domain": "far.example.com", "timing": "kernel_receive"}),
        ("far", "rtt_ms", {"kind": "quic", "domain": "far.example.com", "quic_version": 1}),
    ],
    ids=["TCP", "TCP over IPv6", "TLS 1.3", "TLS 1.2", "DNS", "QUIC"],
)
def test_times_are_near_the_set_ones(trial, path, column, which):
    times = [row[column] for row in having(trial.rows, **which)]
    assert len(times) == REPEATS
    # A busy machine only ever makes the lab's delay line and its servers late, so the shortest time is the test.
    assert TOPOLOGY[path].rtt_ms <= min(times) < TOPOLOGY[path].rtt_ms + 10


def test_no_refusal_is_timed_shorter_than_the_path(trial):
    """After a slow call of connect() the relay cannot know when the SYN left, and gives no time."""
    times = [row["rtt_ms"] for row in having(trial.rows, outcome="refused")]
    assert [time for time in times if time is not None and time < TOPOLOGY["far"].rtt_ms] == []


def test_browsers_site_stays_on_the_device(trial):
    assert {record["domain"] for record in having(trial.records, app="browser")} == {VISITED}
    (row,) = having(trial.rows, app="browser", kind="tcp")
    assert (row["domain"], row["ip"]) == (None, None)
    assert row["rtt_ms"] >= TOPOLOGY["distant"].rtt_ms
    assert "distant" not in str(trial.rows)
