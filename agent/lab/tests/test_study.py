"""The real agent against the real server and database: joining, uploading, privacy and leaving."""

import hashlib
import json
import os
import pty
import re
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import pytest
from pingless.storage.database import open_database
from psycopg.rows import dict_row

from labnet.namespaces import background

HTTP2_DATA = 0


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("study") / "data"


@pytest.fixture(scope="module")
def query(data):
    with open_database(data) as database, database.connect() as connection:
        connection.row_factory = dict_row
        yield lambda sql, *values: connection.execute(sql, values).fetchall()


@pytest.fixture(scope="module")
def serve(pingless, data, query):
    """Starts a server on the database that `query` keeps running, and gives its link."""

    @contextmanager
    def serving(port=0):
        command = [pingless, "serve", "--data", data, "--grpc", f"127.0.0.1:{port}", "--http", "127.0.0.1:0"]
        with background(command) as server:
            yield next(line for line in server.stdout if line.startswith("Join: ")).split()[1]
            server.terminate()
            server.wait()

    return serving


@pytest.fixture(scope="module")
def link(serve):
    with serve() as link:
        yield link


def grpc_port(link):
    return urlsplit(parse_qs(urlsplit(link).query)["grpc"][0]).port


class AnswerLoser(socketserver.BaseRequestHandler):
    """Relays HTTP/2 to the study's server, and hangs up in place of passing on an answer when told to."""

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.target)) as target, target.makefile("rb") as frames:
            threading.Thread(target=self.forward_requests, args=[target], daemon=True).start()
            with suppress(OSError):
                while header := frames.read(9):
                    if header[3] == HTTP2_DATA and not next(self.server.passes, True):
                        return
                    self.request.sendall(header + frames.read(int.from_bytes(header[:3], "big")))

    def forward_requests(self, target):
        with suppress(OSError):
            while chunk := self.request.recv(65536):
                target.sendall(chunk)
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def proxy(link):
    """`proxy.passes` says which of the next answers get through `proxy.link`."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), AnswerLoser) as proxy:
        proxy.target, proxy.passes = grpc_port(link), iter([])
        url = f"http://127.0.0.1:{proxy.server_address[1]}"
        proxy.link = f"pingless://join?grpc={url}&web={url}"
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()


def call(agent, *arguments, status=0, stdin=subprocess.DEVNULL):
    done = subprocess.run(agent.command(*arguments), stdin=stdin, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done


def failure(agent, *arguments):
    (line,) = call(agent, *arguments, status=1).stderr.splitlines()
    return line


def join(agent, link):
    return re.search(r"^Withdrawal code: (\S+)$", call(agent, "join", link, "--yes").stdout, re.M)[1]


def devices_with(query, code):
    digest = hashlib.sha256(code.replace("-", "").encode()).digest()
    return [row["device_id"] for row in query("SELECT * FROM enrolments WHERE withdrawal_code_hash = %s", digest)]


def stored(query, code, kind="tcp"):
    (device,) = devices_with(query, code)
    return query("SELECT * FROM measurements WHERE device_id = %s AND kind = %s ORDER BY time", device, kind)


def tables_that_know(query, device):
    tables = query(
        "SELECT * FROM information_schema.columns WHERE table_schema = 'public' AND column_name = 'device_id'"
    )
    names = {table["table_name"] for table in tables}
    return {name for name in names if query(f"SELECT 1 FROM {name} WHERE device_id = %s", device)}


def fetch(agent, *paths, program="curl"):
    """Slowly, so that even a busy machine finds each socket's owner."""
    measured = agent.run(program, "-4sSf", *(f"http://{path.domain}/small?rate=200" for path in paths))
    assert measured.returncode == 0, measured.stderr
    return measured


def test_records_from_after_consent_arrive_as_measured(agent, link, query, topology):
    fetch(agent, topology["near"])
    code = join(agent, link)
    measured = fetch(agent, topology["mid"], topology["far"])
    assert call(agent, "upload").stdout == f"Uploaded {len(measured.records)} records.\n"
    assert call(agent, "upload").stdout == "No records were waiting.\n"

    fields = ("app", "domain", "ip", "port", "outcome", "rtt_ms", "timing")
    for kind in ("tcp", "dns"):
        rows = stored(query, code, kind)
        assert len(rows) == 2
        assert {tuple(str(row[field]) for field in fields) for row in rows} == {
            tuple(str(record[field]) for field in fields) for record in measured.of_kind(kind)
        }
        assert all(row["time"].microsecond == 0 and row["clock_checked"] for row in rows)
    (enrolment,) = query("SELECT * FROM enrolments WHERE device_id = %s", *devices_with(query, code))
    coverage = query("SELECT * FROM coverage WHERE device_id = %s", enrolment["device_id"])
    # The device and the server each round to a second.
    assert min((row["start"] - enrolment["enrolled_at"]).total_seconds() for row in coverage) >= -1
    (curl,) = json.loads(call(agent, "stats", "--format", "json").stdout)
    assert (curl["app"], curl["attempts"]) == ("curl", 3)


@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"\n", 1), (b"\x04", 1)])
def test_joining_needs_a_typed_yes(agent, link, query, typed, status):
    before = len(query("SELECT * FROM enrolments"))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    done = call(agent, "join", link, status=status, stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "trial without TLS" in done.stdout
    assert "Join this study? [y/N]" in done.stderr
    assert len(query("SELECT * FROM enrolments")) - before == len(list(agent.state.glob("*.key"))) == 1 - status


def test_joining_twice_changes_nothing(agent, link, proxy, query):
    assert "no consent" in failure(agent, "join", link)
    code = join(agent, link)
    assert join(agent, link) == code
    assert len(devices_with(query, code)) == 1
    assert "already in another study" in failure(agent, "join", proxy.link, "--yes")


def test_with_the_server_down_records_wait_and_are_then_stored_once(agent, serve, query, topology):
    with serve() as link:
        code = join(agent, link)
    fetch(agent, topology["near"])
    assert re.search("cannot reach the study's server.*kept 2 records", failure(agent, "upload"))
    assert code in failure(agent, "leave", "--yes")
    fetch(agent, topology["mid"])
    with serve(grpc_port(link)):
        call(agent, "upload")
        call(agent, "upload")
    assert [row["domain"] for row in stored(query, code)] == [topology["near"].domain, topology["mid"].domain]


def test_a_lost_acknowledgement_stores_nothing_twice(agent, proxy, query, topology):
    code = join(agent, proxy.link)
    fetch(agent, topology["near"])
    proxy.passes = iter([False])
    assert "no valid answer" in failure(agent, "upload")
    assert len(stored(query, code)) == 1
    fetch(agent, topology["mid"])
    call(agent, "upload")
    assert len(stored(query, code)) == 2


def test_a_device_whose_enrolment_was_not_confirmed_can_leave(agent, proxy, query):
    proxy.passes = iter([True, False])
    code = re.search(r"withdrawal code is ([\w-]+)", failure(agent, "join", proxy.link, "--yes"))[1]
    assert devices_with(query, code)
    call(agent, "leave", "--yes")
    assert not devices_with(query, code)


def test_two_runs_and_two_uploads_at_once_store_each_record_once(agent, link, query, topology, start):
    code = join(agent, link)
    urls = f"http://{topology['plain'].domain}/small?[1-50]"
    run = agent.command("run", "--", "curl", "-4sSf", "-H", "Connection: close", "-o", os.devnull, urls)
    upload = agent.command("upload")
    for commands in ([run, run, upload], [upload, upload]):
        processes = [start(*command) for command in commands]
        assert [process.wait(120) for process in processes] == [0] * len(commands)
    assert len(stored(query, code)) == 100


def test_a_restored_state_folder_is_noticed(agent, link, query, topology, tmp_path):
    code = join(agent, link)
    shutil.copytree(agent.state, tmp_path / "copy")
    fetch(agent, topology["near"])
    call(agent, "upload")
    shutil.copytree(tmp_path / "copy", agent.state, dirs_exist_ok=True)
    fetch(agent, topology["mid"])
    assert "another copy" in failure(agent, "upload")
    call(agent, "upload", "--renumber")
    assert [row["domain"] for row in stored(query, code)] == [topology["near"].domain, topology["mid"].domain]


def test_the_database_holds_nothing_that_the_filter_withholds(agent, link, query, topology, tmp_path):
    code = join(agent, link)
    near = topology["near"]
    browsed = fetch(agent, near, program=shutil.copy(shutil.which("curl"), tmp_path / "firefox"))
    hosts = ["mistyped.example.com", "printer.lan", "192.168.77.1"]
    private = agent.run("curl", "-4s", "--connect-timeout", "2", *(f"http://{host}/" for host in hosts))
    assert {record.get("domain") for record in browsed.records} == {near.domain}
    assert {record.get("domain", record["ip"]) for record in private.records} == set(hosts)
    call(agent, "upload")

    (connection,) = stored(query, code)
    assert (connection["app"], connection["rtt_ms"]) == ("firefox", browsed.of_kind("tcp")[0]["rtt_ms"])
    assert [connection[field] for field in ("domain", "ip", "port", "alpn")] == [None] * 4
    resolver = browsed.of_kind("dns")[0]["ip"]
    assert sorted(
        (row["app"], row["outcome"], row["domain"], str(row["ip"])) for row in stored(query, code, "dns")
    ) == [
        ("curl", "nxdomain", None, resolver),
        ("firefox", "ok", None, resolver),
    ]


def test_leaving_deletes_both_sides(agent, link, query, topology):
    code = join(agent, link)
    (device,) = devices_with(query, code)
    fetch(agent, topology["near"])
    call(agent, "upload")
    assert "nothing was changed" in failure(agent, "leave")
    assert tables_that_know(query, device) >= {"measurements", "sessions", "coverage", "enrolments"}

    call(agent, "leave", "--yes")
    assert tables_that_know(query, device) == set()
    (store,) = agent.state.iterdir()
    assert topology["near"].domain.encode() not in store.read_bytes()
    assert "has not joined" in failure(agent, "upload")


def test_a_withdrawn_device_stays_deleted_and_may_join_afresh(agent, link, query, topology, pingless, data):
    code = join(agent, link)
    (device,) = devices_with(query, code)
    fetch(agent, topology["near"])
    call(agent, "upload")
    fetch(agent, topology["mid"])
    subprocess.run([pingless, "withdraw", code, "--data", data], check=True)
    assert "was withdrawn" in failure(agent, "upload")
    assert tables_that_know(query, device) == set()

    assert "no consent" in failure(agent, "join", link)
    new_code = join(agent, link)
    fetch(agent, topology["far"])
    call(agent, "upload")
    assert new_code != code
    assert [row["domain"] for row in stored(query, new_code)] == [topology["far"].domain]
