"""Key attestation, with chains under a test root."""

import hashlib
import json
import os
import random
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

import pytest
from attestations import REVOKED, SIGNER, Maker, attesting, description
from grpc import StatusCode
from phones import Phone, make_batch, status_of
from traces import contents

from pingless.attestation import grading
from pingless.attestation.apk import apk_signers
from pingless.attestation.chains import InvalidChainError, UnknownRootError, read_chain, root_pin
from pingless.attestation.description import read_description
from pingless.attestation.revocations import Revocations, parse_revocations
from pingless.deletion import retention
from pingless.errors import PinglessError
from pingless.ingest.keys import StudyKeys

KEYS = StudyKeys(bytes(32), b"key")


@pytest.fixture(scope="module")
def checking(url, tmp_path_factory):
    with attesting(tmp_path_factory.mktemp("trust"), "--database-url", url, "--no-maintenance") as server:
        yield server


@pytest.fixture
def join(checking, db):
    return lambda address="192.0.2.7": Phone(checking, address=address).enrol(platform="android")


def altered(chain):
    return [chain[0].replace(b"org.pingfake", b"org.pingless"), *chain[1:]]


def extended(maker, challenge):
    """An app signs a certificate of its own making with a key that was attested."""
    return maker.factory.issue().issue(described=description(b"other", locked=0)).attest(challenge)


# Each makes a chain from the maker and the challenge.
CHAINS = {
    "a provisioned key": ("attested", lambda m, c: m.attest(c)),
    "StrongBox": ("attested", lambda m, c: m.attest(c, level=2)),
    "a factory key past its date": ("attested", lambda m, c: m.factory.issue(days=-1).attest(c)),
    "true written as 1": ("attested", lambda m, c: m.attest(c, locked=1)),
    "none": ("unattested", lambda m, c: []),
    "another root of the same name": ("uncertified", lambda m, c: Maker().attest(c)),
    "software": ("uncertified", lambda m, c: m.attest(c, level=0)),
    "an open boot loader": ("unlocked", lambda m, c: m.attest(c, locked=0)),
    "a self-signed system": ("unlocked", lambda m, c: m.attest(c, boot_state=1)),
    "a boot state from software": ("unlocked", lambda m, c: m.attest(c, boot_by_hardware=False)),
    "another package": ("other_app", lambda m, c: m.attest(c, package="org.pingfake")),
    "another signer": ("other_app", lambda m, c: m.attest(c, signer=bytes(32))),
    "revoked": ("revoked", lambda m, c: m.factory.issue(serial=REVOKED).attest(c)),
    "a revoked authority": ("revoked", lambda m, c: m.root.issue("2.5.4.5=1", serial=REVOKED).issue().attest(c)),
    "altered": ("invalid", lambda m, c: altered(m.attest(c, package="org.pingfake"))),
    "hung under the real root": ("invalid", lambda m, c: [*Maker().attest(c)[:-1], *m.root.encoded]),
    "extended by an app": ("invalid", extended),
    "signed by an app's key": ("invalid", lambda m, c: m.factory.issue(described=description(c)).attest(c)),
    "extended under a leaked key": ("invalid", lambda m, c: m.factory.issue().issue().attest(c)),
    "a provisioned key past its date": ("invalid", lambda m, c: m.remote.issue(days=-1).attest(c)),
    "another challenge": ("invalid", lambda m, c: m.attest(bytes(32))),
    "no description": ("invalid", lambda m, c: m.factory.issue().issue().encoded),
    "only the root": ("invalid", lambda m, c: m.root.encoded),
    "no certificate": ("invalid", lambda m, c: [c]),
}


def test_each_chain_has_its_grade_and_nobody_is_refused(checking, join, db):
    grades = {}
    for name, (_, make) in CHAINS.items():
        phone = join()
        grades[name] = phone.answer(make(checking.maker, phone.bound_challenge()))
        assert phone.upload(make_batch()) == (1, 3, 0)
    assert grades == {name: grade for name, (grade, _) in CHAINS.items()}
    assert [row["grade"] for row in db.execute("SELECT grade FROM devices ORDER BY id")] == list(grades.values())


def test_a_challenge_works_once_for_one_device_and_its_chain_for_no_other(checking, join):
    honest, script = join(), join()
    assert script.answer(checking.maker.attest(honest.bound_challenge())) == "invalid"
    assert status_of(script.attest, checking.maker) == StatusCode.INVALID_ARGUMENT
    script.challenge = honest.challenge
    assert status_of(script.attest, checking.maker) == StatusCode.INVALID_ARGUMENT

    # The script passes its challenge on to a real phone, whose app ties the answer to its own key.
    own, honest.challenge = honest.challenge, script.enrol(platform="android").challenge
    assert script.answer(checking.maker.attest(honest.bound_challenge())) == "invalid"

    honest.challenge = own
    assert honest.attest(checking.maker) == "attested"
    assert status_of(honest.answer, []) == StatusCode.INVALID_ARGUMENT
    assert honest.enrol(platform="android").challenge == b""


def test_a_challenge_lasts_an_hour():
    given = grading.challenge(KEYS, b"device", 0, 10**9)
    assert [grading.is_open(given, KEYS, b"device", 0, 10**9 + age) for age in (3600, 3601)] == [True, False]


def test_a_member_gains_a_grade_with_an_upload_and_keeps_its_records(checking, join, db):
    phone = join()
    phone.upload(make_batch())
    assert phone.answer([]) == "unattested"
    phone.upload(make_batch(number=2))
    assert phone.challenge == b""
    db.execute("UPDATE enrolments SET graded_at = graded_at - interval '4 days'")
    phone.upload(make_batch(number=3))
    assert phone.attest(checking.maker) == "attested"
    assert db.execute("SELECT FROM measurements").rowcount == 9
    assert Phone(checking).enrol(platform="linux").challenge == b""


def test_a_provisioned_key_vouches_for_one_device_and_a_factory_key_for_one_in_each_block(checking, join):
    def attested(key, addresses):
        with ThreadPoolExecutor(4) as threads:
            grades = list(threads.map(lambda phone: phone.attest(key), [join(each) for each in addresses]))
        assert set(grades) == {"attested", "repeated"}
        return grades.count("attested")

    blocks = [f"2001:db8:{block}::1" for block in range(55)]
    assert attested(checking.maker.remote.issue(), blocks[:6]) == 1
    assert attested(checking.maker.factory.issue(), [str(ip_address("192.0.2.1") + n) for n in range(6)]) == 1
    assert attested(checking.maker.factory.issue(), blocks) == 50


def test_only_a_grade_and_a_hash_are_kept_and_the_hash_not_for_long(checking, join, db, url, database):
    phone = join()
    before = contents(url)
    phone.attest(checking.maker)
    added = {
        (table, column)
        for table, rows in contents(url).items()
        if rows != before[table]
        for column, _ in json.loads(*rows).items() - json.loads(*before[table] or ["{}"]).items()
    }
    hashed = {("attestation_keys", column) for column in ("device_id", "key_hash", "mark", "day")}
    assert added == {("devices", "grade"), ("enrolments", "graded_at"), *hashed}
    for days, kept in ((29, 1), (1, 0)):
        db.execute("UPDATE attestation_keys SET day = day - %s", [days])
        database.run(lambda connection: retention.expire(connection, None))
        assert db.execute("SELECT FROM attestation_keys").rowcount == kept


def test_without_a_signer_or_a_recent_list_no_phone_is_attested_and_the_log_says_why(tmp_path, caplog):
    maker, listed = Maker(), tmp_path / "revoked.json"
    listed.write_text('{"entries": {}}')
    chain = maker.attest(hashlib.sha256(b"pingless.v1.attest\0keychallenge").digest())

    def grade(age_s=0, **app):
        os.utime(listed, (time.time() - age_s,) * 2)
        grader = grading.Grader(roots={root_pin(maker.root.chain[0])}, revocations=Revocations(str(listed)), **app)
        grader.revocations.refresh()
        return grader.grade(chain, b"key", b"challenge", KEYS, int(time.time())).grade

    signers = frozenset([SIGNER])
    assert [grade(signers=signers), grade(8 * 86_400, signers=signers), grade()] == [
        "attested",
        "unchecked",
        "other_app",
    ]
    assert SIGNER.hex() in caplog.text


def test_the_list_is_fetched_as_often_as_its_server_says_and_outlasts_a_failure():
    answers = [(200, b'{"entries": {"bad": {}}}'), (503, b""), (200, b"<html>"), (200, b'{"entries": {"0C": {}}}')]

    class StandIn(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.pop(0)
            self.send_response(status)
            self.send_header("Cache-Control", "public, max-age=7200")
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        revocations = Revocations(f"http://127.0.0.1:{server.server_port}/status")
        assert revocations.current(time.time()) is None
        assert revocations.refresh() == 7200
        for _ in range(2):
            with pytest.raises(PinglessError, match="cannot read the revoked keys"):
                revocations.refresh()
            assert revocations.current(time.time()) == {REVOKED}
        revocations.refresh()
        assert revocations.current(time.time()) == {12}
        server.shutdown()


def signed_apk(path, certificate):
    def sized(*parts, size=4):
        return sum(map(len, parts)).to_bytes(size, "little") + b"".join(parts)

    signer = sized(sized(sized(b"digests"), sized(sized(certificate), sized(b"its issuer"))), sized(b"signatures"))
    pairs = sized(b"\x77\x65\x72\x42", bytes(9), size=8) + sized(b"\x1a\x87\x09\x71", sized(signer), size=8)
    size = (len(pairs) + 24).to_bytes(8, "little")
    path.write_bytes(size + pairs + size + b"APK Sig Block 42")
    with zipfile.ZipFile(path, "a") as zipped:
        zipped.comment = b""
    return path


def damaged(chance, content):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content))
        content[at : at + chance.choice([0, 1, 1, 1, 9])] = chance.randbytes(chance.choice([0, 1, 1, 1]))
    return bytes(content)


def test_damage_never_breaks_a_parser_or_changes_what_a_chain_says(tmp_path):
    chance, maker, now = random.Random(1), Maker(), datetime.now(UTC)
    chain, roots = maker.attest(b"challenge"), {root_pin(maker.root.chain[0])}
    whole, apk = read_chain(chain, roots, now), signed_apk(tmp_path / "app.apk", b"certificate")
    assert apk_signers(apk) == {hashlib.sha256(b"certificate").digest()}
    signed = apk.read_bytes()
    for _ in range(500):
        place = chance.randrange(len(chain))
        with suppress(InvalidChainError, UnknownRootError):
            assert read_chain([*chain[:place], damaged(chance, chain[place]), *chain[place + 1 :]], roots, now) == whole
        with suppress(ValueError):
            read_description(damaged(chance, description(b"challenge")))
        with suppress(ValueError):
            assert len(parse_revocations(damaged(chance, b'{"entries": {"bad": {"status": "REVOKED"}}}'))) <= 1
        apk.write_bytes(damaged(chance, signed))
        assert len(apk_signers(apk)) <= 1
