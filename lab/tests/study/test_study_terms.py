"""The real agent against a study's settings: TLS, invitations, domains, a new consent text, the end, a restore."""

from datetime import date

import trustme
from study_tables import devices_with, stored
from volunteer import call, failure, fetch, join
from wiretap import grpc_address, wiretap


def test_only_a_trusted_certificate_for_the_right_name_is_accepted(
    agent, serve, query, topology, tmp_path, monkeypatch
):
    authority = trustme.CA()
    certificate, own, other = tmp_path / "server.pem", tmp_path / "own.pem", tmp_path / "other.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    authority.cert_pem.write_to_path(own)
    trustme.CA().cert_pem.write_to_path(other)
    with serve("--tls-cert", certificate, "--tls-key", certificate) as link:
        refused = "cannot make a secure connection"
        assert refused in failure(agent, "join", link, "--yes")
        monkeypatch.setenv("SSL_CERT_FILE", str(own))
        assert refused in failure(agent, "join", link, "--yes", "--ca", other)
        assert refused in failure(agent, "join", link.replace("127.0.0.1", "localhost"), "--yes")
        described = call(agent, "join", link, status=1)
        assert "The first text." in described.stdout
        assert "without TLS" not in described.stdout

        monkeypatch.undo()
        code = join(agent, link, "--ca", own)
        own.unlink()
        fetch(agent, topology["near"])
        call(agent, "upload")
    assert len(stored(query, code)) == 1


def test_a_study_from_its_invitation_to_its_end(agent, serve, query, topology):
    near, mid, far = (topology[name] for name in ("near", "mid", "far"))
    first = {"invitation_codes": ["open-sesame"], "domains": [near.domain, mid.domain], "retention_days": 90}
    second = {**first, "consent_text": "The second text.", "domains": [near.domain, far.domain]}
    with serve(**first) as link, wiretap(link) as tap:
        port = grpc_address(link)[1]
        for invitation in ("", "&invite=wrong"):
            assert "needs an invitation code" in failure(agent, "join", tap.link + invitation, "--yes")
        code = join(agent, tap.link + "&invite=open-sesame")
        fetch(agent, near, mid, far)
        call(agent, "upload")
        assert [name in tap.sent for name in (near.domain.encode(), far.domain.encode())] == [True, False]
        tap_port = tap.server_address[1]

    with serve(port=port, **second) as link, wiretap(link, tap_port) as tap:
        fetch(agent, near, mid, far)
        assert "consent text has changed" in failure(agent, "upload")
        asked = call(agent, "join", status=1).stdout
        assert all(text in asked for text in ("terms have changed", "The second text.", far.domain, "90 days"))
        assert len(stored(query, code)) == 3
        assert code in call(agent, "join", "--yes").stdout
        call(agent, "upload")
        assert far.domain.encode() not in tap.sent
    rows = stored(query, code)
    assert sorted(row["domain"] or "" for row in rows) == ["", "", "", mid.domain, near.domain, near.domain]
    assert all((row["ip"] is None) == (row["domain"] is None) for row in rows)

    with serve(port=port, end_date=date(2020, 1, 1), **second) as link, wiretap(link, tap_port) as tap:
        fetch(agent, near)
        assert "the study has ended" in failure(agent, "upload")
        calls = len(tap.messages)
        fetch(agent, near)
        assert "Standing: the study has ended" in call(agent, "status").stdout
        assert len(tap.messages) == calls
        assert len(stored(query, code)) == 6
        call(agent, "leave", "--yes")
    assert not devices_with(query, code)


def test_a_server_restored_to_before_the_joining_gets_what_is_waiting(
    agent, serve, query, topology, operator, tmp_path
):
    with serve() as link:
        operator("backup", "-o", tmp_path / "backup", "--ledger", tmp_path / "ledger")
        code = join(agent, link)
        fetch(agent, topology["near"])
        call(agent, "upload")
        operator("restore", tmp_path / "backup", "--replace", "--ledger", tmp_path / "ledger")
        assert not devices_with(query, code)
        fetch(agent, topology["mid"])
        call(agent, "upload")
    assert [row["domain"] for row in stored(query, code)] == [topology["mid"].domain]
