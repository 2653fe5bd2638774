"""The guided step, which writes the settings of a study for Compose."""

import os
import random
import stat

import pytest
from click.testing import CliRunner
from commands import finish, start

from pingless.cli.configure import configure
from pingless.terms.compose import Clone
from pingless.terms.settings import read_settings

NEEDED = ("--host", "study.example.org", "--institution", "Example University", "--contact", "team@example.org")
SETTINGS = "deploy/study/study.toml"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "docker-compose.yml").touch()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*flags, **options):
    return CliRunner().invoke(configure, flags, **options)


def contents(clone):
    return {path: path.read_bytes() for path in clone.rglob("*") if path.is_file()}


def test_three_flags_give_a_closed_study_with_its_own_text_and_periods(clone):
    assert run(*NEEDED).exit_code == 0
    study = read_settings(clone / SETTINGS)
    assert (study.retention_days, study.backup_days, len(study.invitation_codes[0])) == (365, 30, 20)
    assert study.shown_text.startswith("Latency study is run by Example University. ")
    assert all(words in study.shown_text for words in ("team@example.org", "365 days", "30 days", "What is sent"))
    assert (clone / ".env").read_text() == "PINGLESS_HOST=study.example.org\nPINGLESS_SETTINGS=/study/study.toml\n"
    assert [stat.S_IMODE((clone / name).stat().st_mode) for name in (".env", SETTINGS)] == [0o600, 0o644]


def test_on_a_terminal_it_asks_and_asks_again_after_a_slip(clone):
    keyboard, terminal = os.openpty()
    answers = ["192.0.2.1", "HTTPS://Study.example.org/", "Wi-Fi é", "", "Us", "us@example.org", "", "0", "90", "42"]
    os.write(keyboard, "".join(f"{answer}\n" for answer in answers).encode())
    result = finish(start("configure", stdin=terminal, env={"PINGLESS_LICENCE_KEY": "the_key"}))
    os.close(keyboard)
    os.close(terminal)
    assert result.returncode == 0, result.stderr
    assert "is not a DNS name" in result.stdout
    study = read_settings(clone / SETTINGS)
    assert (study.name, study.institution, study.retention_days) == ("Wi-Fi é", "Us", 90)
    assert Clone(clone).variables == {
        "PINGLESS_HOST": "study.example.org",
        "PINGLESS_ACCOUNT_ID": "42",
        "PINGLESS_LICENCE_KEY": "the_key",
        "PINGLESS_SETTINGS": "/study/study.toml",
    }


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (NEEDED[2:], "give --host"),
        (NEEDED[:4], "give --contact"),
        ((*NEEDED, "--host", "study.example.org:8443"), "not a DNS name"),
        ((*NEEDED, "--host", "a\nPINGLESS_RATE=enrol=off"), "not a DNS name"),
        ((*NEEDED, "--retention-days", "0"), "range"),
        ((*NEEDED, "--name", "\x1b[2J"), "plain text"),
        ((*NEEDED, "--purpose", "'''"), "apostrophes"),
        ((*NEEDED, "--account-id", "42"), "give --licence-key"),
        ((*NEEDED, "--licence-key", "the_key"), "give --account-id"),
    ],
)
def test_a_bad_answer_is_named_and_nothing_is_written(clone, flags, cause):
    before, result = contents(clone), run(*flags)
    assert cause in f"{result.stderr} {result.exception}"
    assert contents(clone) == before


def test_a_study_is_never_changed(clone):
    run(*NEEDED, "--open")
    assert read_settings(clone / SETTINGS).invitation_codes == ()
    before = contents(clone)
    assert "set up already" in run().stdout
    assert "another PINGLESS_HOST" in str(run("--host", "other.example.org").exception)
    assert "settings already" in run("--retention-days", "7").stderr
    assert contents(clone) == before


@pytest.mark.parametrize(
    "line",
    [
        "PINGLESS_HOST=old.example.org",
        '\ufeffPINGLESS_HOST="old.example.org"\r\n',
        "PINGLESS_HOST=first.example.org\nexport PINGLESS_HOST = 'old.example.org' # ours\n",
        "# PINGLESS_SETTINGS=/study/other.toml\nPINGLESS_HOST=old.example.org  # ours\nPINGLESS_SETTINGS=\n",
    ],
)
def test_a_trial_keeps_its_variables_and_gets_settings(clone, line):
    (clone / ".env").write_bytes(line.encode())
    assert run(*NEEDED[2:]).exit_code == 0
    assert (clone / ".env").read_bytes().startswith(line.encode())
    assert Clone(clone).variables == {"PINGLESS_HOST": "old.example.org", "PINGLESS_SETTINGS": "/study/study.toml"}


def test_settings_under_another_name_are_left_in_force(clone):
    (clone / ".env").write_text("PINGLESS_HOST=old.example.org\nPINGLESS_SETTINGS=/study/ours.toml\n")
    before = contents(clone)
    assert run().exit_code == 0
    assert contents(clone) == before


def test_any_words_come_back_as_they_were_given(clone):
    chance = random.Random(1)
    for _ in range(100):
        words = "x" + "".join(chance.choices(["'", '"', "\\", "#", "$", "=", "[", "é", "\U0001f4f6", "n"], k=8))
        if run(*NEEDED, "--name", words, "--purpose", words).exit_code:
            assert "'''" in words
            continue
        study = read_settings(clone / SETTINGS)
        assert (study.name, study.consent_text.count(words)) == (words, 2)
        (clone / SETTINGS).unlink()
