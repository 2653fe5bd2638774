"""A study's settings: the file, and what a server does with it."""

import json
import random
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import grpc
import psycopg
import pytest
from commands import FREE_PORTS, eventually, fail, serving, succeed
from grpc import StatusCode
from phones import NOW_S, Phone, make_batch, status_of

from pingless.errors import PinglessError
from pingless.record.rows import EnrolmentRow
from pingless.storage import devices
from pingless.storage.database import open_database
from pingless.storage.terms import adopt, current_terms
from pingless.terms import Terms, trial_terms
from pingless.terms.facts import FACTS, on_the_wire
from pingless.terms.settings import example_settings, read_settings
from pingless.v1 import study_pb2 as pb
from pingless.v1.record_pb2 import KIND_STUN, KIND_TCP, LOAD_HEAVY, Fact

LEAST = 'name = "Latency"\nconsent_text = "I agree."\n'
WHOLE = """
name = "Étude"
institution = "Example University"
contact = "study@example.org"
consent_version = 2
consent_text = '''
I agree.

Really.
'''
retention_days = 30
backup_days = 7
end_date = 2999-06-30
invitation_codes = ["First-Code", "second-code"]
domains = ["Example.ORG.", "*.bücher.example", "example.org"]
"""
STUDY = Terms(
    name="Étude",
    consent_text="I agree.\n\nReally.",
    institution="Example University",
    contact="study@example.org",
    consent_label="2",
    retention_days=30,
    end_date=date(2999, 6, 30),
    invitation_codes=("First-Code", "second-code"),
    domains=("example.org", "xn--bcher-kva.example"),
    backup_days=7,
)


@pytest.fixture
def file(tmp_path):
    def write(text):
        path = tmp_path / "study.toml"
        path.write_text(text)
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        WHOLE,
        "\ufeff" + WHOLE.replace("\n", "\r\n"),
        WHOLE.replace("\n", "  \n"),
        WHOLE.replace("2999-06-30", '"2999-06-30"').replace("= 30", '= "30"').replace("= 2\n", '= "2"\n'),
    ],
    ids=["plain", "windows", "trailing-spaces", "quoted"],
)
def test_a_file_means_the_same_however_it_is_saved(file, text):
    assert read_settings(file(text)) == STUDY


def test_the_example_works_as_it_is_and_with_every_setting_on(file):
    example = succeed("settings", "example").stdout
    assert "Joining:         open" in succeed("settings", "check", file(example)).stdout
    lines = [line.removeprefix("# ") if " = " in line else line for line in example.splitlines()]
    study = read_settings(file("\n".join(lines)))
    assert [name for name, value in vars(study).items() if not value] == ["is_trial"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "name: it is missing"),
        ('name = "a"\nconsent_text = " "', "consent_text: it is missing or empty"),
        (LEAST + "retention = 3", "did you mean retention_days?"),
        ("[study]\n" + LEAST, "in no [table]"),
        (LEAST + "contact = me@example.org", "line 3, column 11): 'contact = me@example.org'"),
        (LEAST + "contact = 5", "contact: it must be text"),
        (LEAST + 'contact = "a\\u0000"', "contact: it must be one line"),
        ('name = "a"\nconsent_text = "\\u001b[2J"', "consent_text: it holds the control character"),
        (f'name = "a"\nconsent_text = "{"a" * 50_001}"', "consent_text: it is longer"),
        (LEAST + "consent_version = 1.10", "consent_version: it must be text"),
        (LEAST + "retention_days = -1", "retention_days: it must be a whole number"),
        (LEAST + "retention_days = true", "retention_days: it must be a whole number"),
        (LEAST + "backup_days = 0", "backup_days: it must be a whole number of days from 1"),
        (LEAST + 'end_date = "01/02/2030"', "end_date: it must be a day"),
        (LEAST + 'end_date = "2030-02-30"', "end_date: day"),
        (LEAST + "end_date = 9999-12-31", "end_date: it must be a day"),
        (LEAST + "end_date = 2030-01-01T12:00:00", "without a time"),
        (LEAST + 'invitation_codes = "abc"', "invitation_codes: it must be a list"),
        (LEAST + 'invitation_codes = [""]', "invitation_codes: '' is not"),
        (LEAST + "invitation_codes = []", "invitation_codes: the list is empty"),
        (LEAST + 'domains = ["https://example.org/"]', "domains: 'https://example.org/' is not a domain"),
        (LEAST + "domains = " + "[" * 5000, "nest too deeply"),
        (LEAST + "#" * 2**20, "larger than 1 MiB"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_is_named(file, text, cause):
    with pytest.raises(PinglessError, match=r"study\.toml: ") as error:
        read_settings(file(text))
    assert cause in str(error.value)


def test_the_example_takes_values_as_they_are_typed(file):
    name = 'A "naïve" \\1 study = 😀'
    given = [f"name={name}", "backup_days=3", "end_date=2030-01-02", "domains=a.example, b.example"]
    study = read_settings(file(succeed("settings", "example", *(f"--set={each}" for each in given)).stdout))
    assert (study.name, study.backup_days, study.end_date) == (name, 3, date(2030, 1, 2))
    assert study.domains == ("a.example", "b.example")
    assert "did you mean backup_days?" in fail("settings", "example", "--set", "backups=3")
    with pytest.raises(PinglessError, match="name: it must be one line"):
        example_settings(name='a"\nretention_days = 1')


def test_volunteers_read_the_periods_in_force_and_are_asked_again_only_for_longer_ones(new_study):
    assert "deleted after 30 days" in STUDY.shown_text and "backups for up to 7 days" in STUDY.shown_text
    shorter = replace(STUDY, retention_days=20, backup_days=1)
    assert "deleted after 20 days" in shorter.shown_text and "backups for up to 1 day." in shorter.shown_text
    assert shorter.consent_version == STUDY.consent_version
    with open_database(url=new_study) as database:
        database.run(lambda connection: adopt(connection, shorter))
        enrolment = EnrolmentRow(STUDY.consent_version, "linux", None, None, None, None, bytes(32))
        database.run(lambda connection: devices.enrol(connection, bytes(16), enrolment))
        with pytest.raises(PinglessError, match="backup_days: volunteers were told 1 days"):
            database.run(lambda connection: adopt(connection, replace(shorter, backup_days=2)))


def test_a_damaged_file_is_read_or_refused(file):
    draw = random.Random(1)
    for _ in range(500):
        text = draw.choice([WHOLE, example_settings()[:1500] + "'''"])
        at = draw.randrange(len(text))
        text = text[:at] + "".join(draw.choices("\"'[]{}=,.#\n\\0-9e\0 ", k=draw.randrange(3))) + text[at + 1 :]
        with suppress(PinglessError):
            assert read_settings(file(text)).consent_text


def test_a_study_without_facts_keeps_the_version_and_the_text_that_it_had_before_there_were_any():
    assert STUDY.consent_version == "2-61f4cb2b0a40"
    assert STUDY.shown_text.startswith("I agree.\n\nReally.\n\nHow long it is kept\n")


def test_each_fact_is_named_in_the_text_and_needs_new_consent(file):
    assert on_the_wire(FACTS) == Fact.values()[1:]
    assert read_settings(file(example_settings())).facts == trial_terms().facts == tuple(FACTS)
    assert read_settings(file(f"{WHOLE}facts = []")) == STUDY
    each = {fact: read_settings(file(f'{WHOLE}facts = ["{fact}"]')) for fact in FACTS}
    assert len({terms.consent_version for terms in (STUDY, *each.values())}) == len(FACTS) + 1
    for fact, terms in each.items():
        assert [named for named, words in FACTS.items() if words in terms.shown_text] == [fact]
    with pytest.raises(PinglessError, match="facts: 'sizes' is not one of load, "):
        read_settings(file(f'{WHOLE}facts = ["sizes"]'))


def test_a_trial_keeps_the_facts_that_it_began_with(new_study):
    earlier = trial_terms(facts=())
    with psycopg.connect(new_study) as db:
        db.execute("INSERT INTO consents VALUES (%s, '', %s, '{}')", [earlier.consent_version, earlier.consent_text])
    with open_database(url=new_study) as database:
        assert database.run(lambda connection: adopt(connection, trial_terms())) == earlier


def test_the_version_follows_the_text_the_domains_and_the_label():
    changes = [{}, {"consent_text": "Other"}, {"domains": ()}, {"domains": ("example.org",)}, {"consent_label": "3"}]
    assert len({replace(STUDY, **change).consent_version for change in changes}) == len(changes)
    assert replace(STUDY, contact="", invitation_codes=()).consent_version == STUDY.consent_version


def test_the_last_day_is_included():
    today = datetime.now(UTC).date()
    assert replace(STUDY, end_date=today).ends_at.isoformat() == f"{today + timedelta(1)}T00:00:00+00:00"
    assert replace(STUDY, end_date=today - timedelta(1)).has_ended


def test_a_study_from_its_first_day_to_its_last(new_study, file):
    url = new_study
    with serving("--database-url", url, "--settings", file(WHOLE)) as server, open_database(url=url) as database:

        def change(**changes):
            before = server.stub.GetStudy(pb.GetStudyRequest())
            database.run(lambda connection: adopt(connection, replace(STUDY, **changes)))
            eventually(lambda: server.stub.GetStudy(pb.GetStudyRequest()) != before)

        assert server.join_line.endswith("&invite=First-Code\n")
        assert server.stub.GetStudy(pb.GetStudyRequest()) == pb.GetStudyResponse(
            name="Étude",
            institution="Example University",
            contact="study@example.org",
            consent_text=STUDY.shown_text,
            consent_version=STUDY.consent_version,
            retention_days=30,
            ends_at_s=int(datetime(2999, 7, 1, tzinfo=UTC).timestamp()),
            invitation_required=True,
            domains=STUDY.domains,
        )
        for code in ("", "first", "é"):
            with pytest.raises(grpc.RpcError) as refusal:
                Phone(server).enrol(invitation_code=code)
            assert refusal.value.code() == StatusCode.INVALID_ARGUMENT
            assert ("pingless-refusal", "invitation") in refusal.value.trailing_metadata()
        phone = Phone(server).enrol(invitation_code="SECOND-code")
        assert phone.upload(make_batch()) == (1, 3, 0)

        # The operator forgets to raise the version, and retires this phone's code.
        change(consent_text="I agree to more.", invitation_codes=("third",))
        assert status_of(phone.upload, make_batch(number=2)) == StatusCode.FAILED_PRECONDITION
        assert status_of(phone.enrol, consent_version=STUDY.consent_version) == StatusCode.FAILED_PRECONDITION
        (status,) = json.loads(succeed("status", "--database-url", url, "--format", "json").stdout)
        assert (status["study"], status["retention_days"], status["devices_paused"]) == ("Étude", 30, 1)
        assert phone.enrol().upload(make_batch(number=2)) == (2, 3, 0)
        with database.connect() as connection:
            assert set(connection.execute("SELECT text FROM consents")) == {
                (STUDY.consent_text,),
                ("I agree to more.",),
            }
            assert list(connection.execute("SELECT invitation_code FROM enrolments")) == [("SECOND-code",)]

        change(facts=("load",))
        assert server.stub.GetStudy(pb.GetStudyRequest()).facts == [Fact.FACT_LOAD]
        loaded = make_batch(2, 3, {"kind": [KIND_TCP, KIND_STUN], "load": [LOAD_HEAVY] * 2})
        assert status_of(phone.upload, loaded) == StatusCode.FAILED_PRECONDITION
        assert phone.enrol().upload(loaded) == (3, 1, 1)
        with database.connect() as connection:
            assert list(connection.execute("SELECT kind FROM measurements WHERE load = 'heavy'")) == [("tcp",)]

        change(end_date=date(2021, 1, 1))
        assert server.stub.GetStudy(pb.GetStudyRequest()).ended
        assert status_of(phone.upload, make_batch(number=4)) == StatusCode.OUT_OF_RANGE
        assert status_of(Phone(server).enrol, invitation_code="first-code") == StatusCode.OUT_OF_RANGE
        phone.leave()


def test_a_study_keeps_its_terms_without_its_file_and_guards_its_retention(new_study, file):
    url = new_study
    with open_database(url=url) as database:
        succeed("settings", "apply", file(WHOLE), "--database-url", url)
        with serving("--database-url", url) as server:
            assert server.join_line.endswith("&invite=First-Code\n")
            assert server.stub.GetStudy(pb.GetStudyRequest()).retention_days == 30
            old = make_batch(1, columns={"time_delta_s": [NOW_S - 20 * 86_400]})
            assert Phone(server).enrol(invitation_code="first-code").joined_days_ago(20, url).upload(old) == (1, 1, 0)

        shorter = file(WHOLE.replace("= 30", "= 3"))
        assert "--shorten-retention" in fail("serve", *FREE_PORTS, "--database-url", url, "--settings", shorter)
        assert "--shorten-retention" in fail("settings", "apply", shorter, "--database-url", url)
        for days in (31, None):
            with pytest.raises(PinglessError, match="volunteers were told 30 days"):
                database.run(lambda connection, days=days: adopt(connection, replace(STUDY, retention_days=days)))
        assert database.run(current_terms) == STUDY

        # Asking again allows longer, and shorter is free while it deletes nothing.
        for study in (replace(STUDY, retention_days=90, consent_label="3"), replace(STUDY, retention_days=25)):
            database.run(lambda connection, study=study: adopt(connection, study))
            assert database.run(current_terms) == study
        with serving("--database-url", url, "--settings", shorter, "--shorten-retention"):
            assert database.run(current_terms).retention_days == 3


def test_the_server_applies_the_domain_list_for_an_agent_that_does_not_know_it(new_study, file):
    url = new_study
    with serving("--database-url", url, "--settings", file(LEAST + 'domains = ["example.org"]')) as server:
        named = {"domain": [1, 2], "address": [1, 1], "port": [443, 443]}
        batch = make_batch(2, columns=named, strings=["a.example.org", "badexample.org"], addresses=[b"\xc0\0\2\1"])
        assert Phone(server).enrol().upload(batch) == (1, 2, 0)
    with psycopg.connect(url) as connection:
        stored = connection.execute("SELECT domain, host(ip), port FROM measurements ORDER BY rtt_ms").fetchall()
    assert stored == [("a.example.org", "192.0.2.1", 443), (None, None, None)]
