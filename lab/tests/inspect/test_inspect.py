"""`pingless-agent inspect` between real clients and a real server. Most clients share one run, to save its start."""

import base64
import hashlib
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from playwright.sync_api import expect, sync_playwright

from labnet.namespaces import INTERNET, background
from labnet.programs import Agent, built, read_records

CLIENTS = Path(__file__).with_name("clients")
WATCHED = {"email": "synthetic.user+lab@example.org", "id": "38400000-8cf0-11bd-b23e-10b96e40000d"}
EMAIL, ID = WATCHED.values()
UNKNOWN_ID = "9f8e7d6c5b4a39281706f5e4"
EMPTY = hashlib.sha256().hexdigest()


@dataclass
class Inspected:
    folder: Path
    summary: str
    leaks: list

    def output(self, client):
        """What a client printed, and its exit status."""
        return (self.folder / f"{client}.out").read_text().split()

    def found(self, label):
        leaks = [leak for leak in self.leaks if leak["domain"] == f"{label}.plain.example.com"]
        return {(leak["name"], leak["encoding"], leak["encrypted"]) for leak in leaks if leak["name"] in WATCHED}

    def unread(self, label):
        return " ".join(line for line in self.summary.partition("Unread")[2].splitlines() if f" {label}." in line)


def url(label, port=7443):
    return f"http{'' if port == 7080 else 's'}://{label}.plain.example.com:{port}/"


def inspect(folder, roots, clients, options=()):
    lines = [
        f"{shlex.join(map(str, command))} >{name}.out 2>{name}.err; echo $? >>{name}.out"
        for name, command in clients.items()
    ]
    watching = [f"--watch={name}={value}" for name, value in WATCHED.items()]
    command = Agent(folder / "state").command("inspect", *watching, "--leaks", "leaks.jsonl", *options, "--")
    done = subprocess.run(
        [*command, "sh", "-c", "\n".join(lines)],
        cwd=folder,
        env=os.environ | {"SSL_CERT_FILE": str(roots), "CURL_CA_BUNDLE": str(roots)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return Inspected(folder, done.stderr, read_records(folder / "leaks.jsonl"))


@pytest.fixture(scope="module")
def roots(topology, tmp_path_factory):
    """Runs collector.js, and gives the authorities of all its servers but the stranger."""
    folder = tmp_path_factory.mktemp("collector")
    second = trustme.CA()
    past = {"not_before": datetime(2020, 1, 1, tzinfo=UTC), "not_after": datetime(2021, 1, 1, tzinfo=UTC)}
    for name, authority, dates in ("stranger", trustme.CA(), {}), ("expired", second, past):
        issued = authority.issue_cert("*.plain.example.com", **dates)
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
    (folder / "roots.pem").write_bytes((topology.folder / "ca.pem").read_bytes() + second.cert_pem.bytes())
    server = INTERNET.command(built("tools/node/bin/node"), CLIENTS / "collector.js", topology.folder, folder)
    with background(server) as collector:
        assert collector.stdout.readline() == "ready\n"
        yield folder / "roots.pem"


@pytest.fixture(scope="module")
def run(roots, topology, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    settings = {"GOROOT": "", "GOFLAGS": "", "GOENV": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    build = [built("tools/clients/bin/go"), "build", "-o", folder / "gopost", CLIENTS / "post.go"]
    subprocess.run(build, env=os.environ | settings, check=True)
    (folder / "large").write_bytes(b"." * (20 << 20) + ID.encode())
    key = x509.load_pem_x509_certificate((topology.folder / "server.pem").read_bytes()).public_key()
    pin = base64.b64encode(hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest())
    curl = [built("tools/clients/bin/curl"), "--silent"]
    java = [built("tools/jdk/lib/jvm/bin/java"), "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1"]
    java += ["-cp", built("agent/lib") / "*", CLIENTS / "OkHttpPost.java"]
    pinned = [*curl, "--cacert", roots, url("pinned") + ID]
    plain = topology["plain"].server
    clients = {
        "curl": [*curl, "--url-query", f"e={EMAIL}", "--header", f"X-Device: {UNKNOWN_ID}", url("curl")],
        "old": [*curl, "--ipv6", "--cookie", f"id={ID.upper()}", url("old", 7444)],
        "one": [*curl, "--http1.1", url("one")],
        "clear": [*curl, "--data", ID, url("clear", 7080)],
        "large": [*curl, "--data-binary", "@large", url("large")],
        "download": [*curl, "--output", "random", "https://download.plain.example.com/random"],
        "address": [*curl, f"https://{plain.ipv4}:7443/{ID}"],
        "stranger": [*curl, url("stranger", 7446) + ID],
        "expired": [*curl, url("expired", 7447) + ID],
        "misnamed": [*curl, "--resolve", f"misnamed.test:7443:{plain.ipv4}", f"https://misnamed.test:7443/{ID}"],
        "closed": [*curl, url("closed", 7999)],
        "mutual": [*curl, url("mutual", 7445)],
        "pinned": pinned,
        "pinned-again": pinned,
        "python": [sys.executable, CLIENTS / "exchanges.py", EMAIL],
        "node": [built("tools/node/bin/node"), CLIENTS / "post.js", url("node"), f"{ID} {UNKNOWN_ID} "],
        "go": ["./gopost", url("go"), EMAIL],
        "okhttp": [*java, url("okhttp"), EMAIL, url("okhttp-pinned"), pin.decode()],
        "chromium": [sys.executable, CLIENTS / "browse.py", built("tools/chromium"), EMAIL],
        "authority": ["printenv", "PINGLESS_AUTHORITY"],
    }
    return inspect(folder, roots, clients, ["--har", "all.har"])


@pytest.mark.parametrize(
    ("label", "found"),
    [
        ("curl", {("email", "url", True)}),
        ("old", {("id", "plain", True)}),
        ("clear", {("id", "plain", False)}),
        ("large", {("id", "plain", True)}),
        ("python", {("email", "base64", True), ("email", "md5", True)}),
        ("socket", {("email", "plain", True)}),
        ("mail", {("email", "plain", False)}),
        ("udp", {("email", "plain", False)}),
        ("node", {("id", "gzip", True)}),
        ("go", {("email", "hex", True)}),
        ("okhttp", {("email", "url", True)}),
        ("browser", {("email", "base64", True)}),
        ("browser-socket", {("email", "deflate", True)}),
        ("one", set()),
    ],
)
def test_leak_is_found(run, label, found):
    assert run.found(label) == found, run.summary


def test_line_names_the_leak_and_nothing_keeps_the_value(run, topology):
    leak = next(leak for leak in run.leaks if leak["domain"] == "clear.plain.example.com")
    assert datetime.fromisoformat(leak.pop("time")) < datetime.now(UTC)
    assert leak.pop("ip") in (topology["plain"].server.ipv4, topology["plain"].server.ipv6)
    assert leak == {
        "app": "curl",
        "domain": "clear.plain.example.com",
        "port": 7080,
        "name": "id",
        "encoding": "plain",
        "encrypted": False,
        "party": "third",
    }
    assert not any(value in run.summary + json.dumps(run.leaks) for value in (EMAIL, ID, UNKNOWN_ID))
    assert not (run.folder / "state").exists()
    assert not Path(run.output("authority")[0]).parent.exists()


def test_traffic_arrives_unchanged_in_the_protocol_that_both_ends_chose(run, topology):
    versions = {"curl": "2.0", "one": "1.1", "old": "1.1", "node": "2.0", "go": "2.0", "chromium": "2.0"}
    assert {client: run.output(client)[0] for client in versions} == versions
    assert run.output("large") == ["2.0", hashlib.sha256((run.folder / "large").read_bytes()).hexdigest(), "0"]
    assert (run.folder / "random").read_bytes() == (topology.folder / "www/random").read_bytes()
    assert run.output("python") == ["1.1", "hello", str(len(EMAIL)), "no", "QUIC", "0"]
    assert run.output("closed") == ["7"]
    assert run.output("address") == ["2.0", EMPTY, "0"]


@pytest.mark.parametrize("label", ["stranger", "expired", "misnamed"])
def test_bad_certificate_stays_bad(run, label):
    assert run.output(label) == ["60"]
    assert "certificate is not valid" in run.unread(label)


def test_app_that_rejects_the_authority_works_on_its_next_try(run):
    assert (run.output("pinned"), run.output("pinned-again")) == (["60"], ["2.0", EMPTY, "0"])
    assert run.output("okhttp")[-2:] == ["200", "0"]
    for label in "pinned", "okhttp-pinned":
        assert "rejects the authority" in run.unread(label)
        assert run.found(label) == set()


def test_what_was_not_opened_is_listed(run):
    assert run.output("mutual") == ["1.1", EMPTY, "0"]
    assert "client certificate" in run.unread("mutual")
    assert "QUIC was refused" in run.unread("quic")
    assert "unknown protocol" in run.unread("mail")
    assert run.unread("curl") == run.unread("go") == ""


def test_value_that_two_apps_send_is_pointed_out(run):
    assert "24 characters was sent by curl to curl.plain.example.com, and by node to node.plain" in run.summary


def test_only_chosen_programs_are_opened(roots, tmp_path):
    clients = {"tls": ["curl", "--cacert", roots, url("tls") + ID], "clear": ["curl", url("clear", 7080) + ID]}
    other = inspect(tmp_path, roots, clients, ["--only", "node"])
    assert other.output("tls")[-1] == "0"
    assert (other.found("tls"), other.found("clear")) == (set(), {("id", "plain", False)})
    assert "not chosen" in other.unread("tls")


def test_all_that_trackhar_finds_in_the_har_was_found(run):
    assert "all.har holds content" in run.summary
    assert (run.folder / "all.har").stat().st_mode & 0o077 == 0
    judge = [built("tools/node/bin/node"), CLIENTS / "trackhar.mjs"]
    judge += [built("tools/trackhar/node_modules/trackhar/dist/index.js"), run.folder / "all.har", json.dumps(WATCHED)]
    theirs = {tuple(pair) for pair in json.loads(subprocess.check_output(judge))}
    assert len(theirs) >= 5
    assert theirs <= {(leak["domain"] or leak["ip"], leak["name"]) for leak in run.leaks}


def test_chromium_imports_the_har(run, tmp_path):
    """This is the importer behind the Network panel's button."""
    importer = """async (text) => {
        const har = await import("./models/har/har.js");
        const log = new har.HARFormat.HARRoot(JSON.parse(text)).log;
        return har.Importer.Importer.requestsFromHARLog(log).map((request) => request.url());
    }"""
    text = (run.folder / "all.har").read_text()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=built("tools/chromium")).new_page()
        page.goto("devtools://devtools/bundled/inspector.html")
        expect(page.get_by_role("tab", name="Network")).to_be_visible(timeout=60_000)
        imported = page.evaluate(importer, text)
    assert sorted(imported) == sorted(entry["request"]["url"] for entry in json.loads(text)["log"]["entries"])
