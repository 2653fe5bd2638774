"""A new study, set up and run as docs/guides/operator.md says. Each test builds on those before it."""

import json
import re
import shutil
from ipaddress import ip_address

import pytest
from commands import eventually
from geoip_files import publish_as_db_ip
from machine import DB_IP, OPERATOR, VOLUMES, copy_working_tree
from volunteers import HOST_NAME, ISPS

SITE = f"https://{HOST_NAME}"
GRPC = ("--http2", "-H", "Content-Type: application/grpc", "-H", "TE: trailers")
IDENTIFY = f"{SITE}/pingless.v1.StudyService/IdentifyNetwork"
PINGLESS = "docker compose exec -T server pingless"
# On podman, Compose takes every container for outdated, and its log would go with it.
RESUME = "docker compose up --wait --no-recreate"
MISBEHAVE = f"""
import socket, ssl
hello = b"POST /withdraw HTTP/1.1\\r\\nHost: {HOST_NAME}\\r\\nContent-Length: 999\\r\\n\\r\\ncode="
for words in (b"", b"\\x16\\x03\\x01nonsense", hello):
    for port in (80, 443):
        with socket.create_connection(("{HOST_NAME}", port)) as plain:
            plain.sendall(words)
    plain = socket.create_connection(("{HOST_NAME}", 443))
    with ssl.create_default_context().wrap_socket(plain, server_hostname="{HOST_NAME}") as secure:
        secure.sendall(words)
"""


@pytest.fixture(scope="module")
def study(machine):
    copy_working_tree(machine.clone)
    machine.use("current")
    assert "run deploy/setup.sh" in machine.attempt("docker compose up --wait").stderr
    machine.run(f"deploy/setup.sh --host {HOST_NAME} --name 'Public study' --institution Us --contact us@example.org")
    machine.add_variables(PINGLESS_DOWNLOAD_URL=f"http://{DB_IP}:8000")
    machine.run("docker compose up --wait")
    return machine


@pytest.fixture(scope="module")
def volunteers(study):
    """One on IPv4 and one on IPv6."""
    return list(map(study.volunteer, ISPS))


def identify(volunteer, *flags):
    (volunteer.writable["/home"] / "empty").write_bytes(bytes(5))
    return volunteer.run("curl", "-sSf", "-o", "-", *GRPC, *flags, "--data-binary", "@/home/empty", IDENTIFY)


def test_the_operator_owns_the_settings_and_nobody_else_can_read_the_ledger_or_backups(study):
    owners = study.run("stat --format '%u %a' .env deploy/study/{study.toml,ledger,backups}").splitlines()
    assert owners == [f"{OPERATOR} 600", f"{OPERATOR} 644", "10001 700", "10001 700"]


def test_signed_uploads_come_through_the_proxy_and_get_the_callers_isp(study, volunteers):
    assert f"Join: pingless://join?grpc={SITE}&web={SITE}&invite=" in study.log("server")
    assert study.attempts_by_isp() == {("Carrier", "DE"): 3, ("Cable", "DE"): 3}
    assert "warning" not in study.log("server")


def test_a_caller_cannot_choose_its_isp(volunteers):
    assert "Carrier" in identify(volunteers[0], "-H", "X-Forwarded-For: 2001:db8:77::77")


def test_plain_http_leads_to_the_studys_own_terms(study, volunteers):
    invitation = re.search(r"invite=\w+", study.log("server"))[0]
    page = volunteers[0].run("curl", "-sSfL", "-w", "%{url_effective}", f"http://{HOST_NAME}/?{invitation}")
    assert all(words in page for words in ("Public study is run by Us", "365 days", "30 days"))
    assert page.endswith(f"{SITE}/?{invitation}")


def test_the_dashboards_open_on_the_machine_with_the_password_in_their_log(study):
    eventually(lambda: "password" in study.log("dashboards"), every_s=2)
    said = re.search(r"Dashboards: (\S+)\nLog in as admin with the password (\w+)", study.log("dashboards"))
    url, password = said.groups()
    origin = "http://127.0.0.1:8088"

    def visit(words):
        curl = "curl -sSfL --noproxy '*' -b ../cookies -c ../cookies -w '\\n%{url_effective}'"
        return study.run(f"{curl} {words}").rsplit("\n", 1)

    assert url.startswith(origin)
    form, login = visit(url)
    assert login.startswith(f"{origin}/login/")
    token = re.search(r'id="csrf_token"[^>]*value="([^"]+)"', " ".join(form.split()))[1]
    visit(f"-d 'username=admin&password={password}&csrf_token={token}' '{login}'")
    assert visit(url)[1] == url
    (database,) = json.loads(visit(f"{origin}/api/v1/database/")[0])["result"]
    assert "dashboards" in json.loads(visit(f"{origin}/api/v1/database/{database['id']}/schemas/")[0])["result"]


@pytest.mark.parametrize("port", [5432, 8000, 8088, 8443, 50051])
def test_no_other_port_answers_another_machine(volunteers, port):
    refused = 7
    for volunteer in volunteers:
        assert volunteer.attempt("curl", "-s", f"http://{HOST_NAME}:{port}/").returncode == refused


def test_the_database_wants_the_generated_password(study):
    assert "password" in study.attempt("docker compose exec -T server env -u PGPASSFILE pingless status").stderr


def test_no_log_or_file_holds_a_volunteers_address_whatever_fails(study, volunteers):
    def status(volunteer, *flags):
        return volunteer.attempt("curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", *flags).stdout

    for volunteer in volunteers:
        volunteer.run("python", "-c", MISBEHAVE)
        (volunteer.writable["/home"] / "large").write_bytes(b"\0\0\x20\0\0" + bytes(6 << 20))
        status(volunteer, *GRPC, "--data-binary", "@/home/large", IDENTIFY)
        status(volunteer, f"http://{HOST_NAME}/.well-known/acme-challenge/unknown")
        assert status(volunteer, "https://www.example.com/") == "000"
        assert status(volunteer, f"{SITE}/nothing") == "404"
    study.run("docker compose stop --timeout 0 server")
    assert {status(volunteers[0], SITE), status(volunteers[1], *GRPC, "-d", "", IDENTIFY)} <= {"502", "503"}
    study.run(RESUME)

    study.run("docker compose exec -T database psql -h 127.0.0.1 -U pingless -c CHECKPOINT")
    log = study.clone / "deploy/study/everything.log"
    log.write_text(study.log(""))
    assert "certificate obtained" in log.read_text()
    files = [path for folder in (VOLUMES, log.parent) for path in folder.rglob("*") if path.is_file()]
    assert any(path.name == "PG_VERSION" for path in files)
    spellings = [form for each in ISPS for form in (each.encode(), ip_address(each).exploded.encode())]
    spellings += [ip_address(each).packed for each in ISPS if ":" in each]
    assert [file for file in files if any(map(file.read_bytes().__contains__, spellings))] == []


def test_a_failed_download_stops_nothing_and_a_new_file_needs_no_restart(study, volunteers):
    shutil.move(study.db_ip / "free", study.db_ip / "gone")
    study.run(f"docker compose restart geoip && {RESUME}")
    eventually(lambda: "Will try again" in study.log("geoip"), every_s=2)
    assert "Carrier" in identify(volunteers[0])
    publish_as_db_ip(study.db_ip, {"198.51.100.0/24": (64999, "Newcomer")}, {"198.51.100.0/24": "DE"})
    eventually(lambda: "Newcomer" in identify(volunteers[0]), every_s=2)


def test_a_shorter_retention_can_be_accepted(study):
    study.run("sed -i 's/^retention_days = 365/retention_days = 90/' deploy/study/study.toml")
    study.run("docker compose run --rm -T server pingless settings apply /study/study.toml --shorten-retention")
    assert "for 90 days" in study.run(f"{PINGLESS} status")


def test_after_every_volume_is_lost_a_backup_comes_back_without_whoever_has_left(study, volunteers):
    carrier, cable = volunteers
    assert list(study.clone.glob("deploy/study/backups/*.backup")), "the server took none by itself"
    backup = re.search(r"/srv/backups/\S+\.backup", study.run(f"{PINGLESS} backup"))[0]
    cable.run(*cable.agent("leave", "--yes"))
    assert study.attempts_by_isp() == {("Carrier", "DE"): 3}
    assert not list(VOLUMES.rglob("*.backup"))

    study.run("docker compose down --volumes")
    # As after a copy to a new machine.
    study.run(f"chown -R {OPERATOR} deploy/study")
    study.run("docker compose up --wait server proxy")
    assert study.attempts_by_isp() == {}
    assert "Left out 1 device" in study.run(f"{PINGLESS} restore {backup} --replace")
    assert study.attempts_by_isp() == {("Carrier", "DE"): 3}

    study.trust_the_proxy()
    carrier.measure(2)
    carrier.run(*carrier.agent("upload"))
    assert sum(study.attempts_by_isp().values()) == 5


def test_the_operator_can_delete_a_device_from_a_script(study):
    (device,) = json.loads(study.run(f"{PINGLESS} devices --format json"))
    study.run(f"{PINGLESS} delete --yes {device['device']}")
    assert study.attempts_by_isp() == {}
    assert len(re.findall("^[0-9a-f]{32}$", study.run("cat deploy/study/ledger/withdrawals.ledger"), re.M)) == 2
