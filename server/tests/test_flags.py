"""Nothing that chooses or destroys records happens unless the command line asks for it."""

import os
import subprocess

import click
import pytest
from commands import fail, finish, start, summary
from studies import insert

from pingless.cli.main import pingless

PLACES = (
    "DATA DATABASE_URL DATABASE_DISK SNAPSHOT SPARK SCRATCH LEDGER BACKUPS ARCHIVE TO OUTPUT STATE FOLDER GEOIP "
    "DOWNLOAD_URL SETTINGS NOTIFY_FILE"
)
SECRETS = "ACCOUNT_ID LICENCE_KEY"
SERVING = (
    "GRPC HTTP METRICS PUBLIC_URL PUBLIC_HOST TLS_CERT TLS_KEY TRUSTED_PROXY INSTALL_URL APK RATE NO_MAINTENANCE "
    "ARCHIVE_OLDER_THAN OLDER_THAN DASHBOARDS_HTTP DASHBOARDS_PUBLIC_URL PORT NO_BROWSER NO_WAIT DISK_RESERVE NO_GEOIP "
    "APP_PACKAGE APP_SIGNER ATTESTATION_ROOTS REVOCATIONS"
)
# To ignore PINGLESS_PUBLIC would put raw records into a file that is meant for outsiders.
OUTPUT = "FORMAT LOG_FORMAT BY LIST_UNTESTED EXIT_CODE PUBLIC LICENCE"
SIMULATING = "ROWS DEVICES DAYS START SEED HEALTHY"


def variables_of(command):
    yield from (parameter.envvar for parameter in command.params if parameter.envvar)
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from variables_of(command.get_command(None, name))


def test_a_flag_has_a_variable_only_if_it_is_listed_here():
    listed = f"{PLACES} {SECRETS} {SERVING} {OUTPUT} {SIMULATING}".split()
    assert set(variables_of(pingless)) == {f"PINGLESS_{name}" for name in listed}


def test_stray_variables_narrow_no_figure(db, url):
    insert(db, [{"domain": "one.example.com"}, {"domain": "two.example.com"}], time="2026-03-02")
    stray = {"PINGLESS_DOMAIN": "one.example.com", "PINGLESS_UNTIL": "2001-01-01", "PINGLESS_KIND": "dns"}
    rows = summary("--by", "domain", "--database-url", url, env=stray)
    assert sorted(row["domain"] for row in rows) == ["one.example.com", "two.example.com"]


@pytest.fixture
def device(db):
    db.execute("INSERT INTO devices (source, name) VALUES ('import', 'seven')")
    return lambda: db.execute("SELECT FROM devices").rowcount


def test_without_a_terminal_delete_needs_yes(device, url):
    assert "--yes" in fail("delete", "seven", "--database-url", url, stdin=subprocess.DEVNULL)
    assert device() == 1


@pytest.mark.parametrize(("answer", "left"), [("y", 0), ("", 1)])
def test_on_a_terminal_delete_asks(device, url, tmp_path, answer, left):
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    result = finish(start("delete", "seven", "--ledger", tmp_path / "ledger", "--database-url", url, stdin=terminal))
    os.close(keyboard)
    os.close(terminal)
    assert "Delete 1 device for good?" in result.stderr
    assert device() == left
