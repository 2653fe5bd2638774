"""Invitation codes that are limited in uses, or withdrawn."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import grpc
import pytest
from commands import serving, succeed
from phones import Phone, make_batch
from studies import label_of

from pingless.errors import PinglessError
from pingless.storage import invitations
from pingless.storage.database import Database


def test_a_code_admits_only_so_many_until_it_is_withdrawn_and_its_members_stay(new_study, tmp_path):
    (tmp_path / "study.toml").write_text('name = "S"\nconsent_text = "T"\ninvitation_codes = ["Kept", "spare"]')
    at = ("--database-url", new_study)
    with serving(*at, "--settings", tmp_path / "study.toml", "--no-maintenance") as server:

        def join(code):
            with suppress(grpc.RpcError):
                return Phone(server).enrol(invitation_code=code)

        code = succeed("invitations", "add", "--uses", "3", *at).stdout.strip()
        with ThreadPoolExecutor(8) as threads:
            leaver, stayer, _ = filter(None, threads.map(join, [code] * 16))
        leaver.leave()
        stayer.enrol(invitation_code="spare")
        # The Kelvin sign's lower case is k in Python, but not in every database.
        assert [bool(join(each)) for each in (code, "\u212aept", "\tKEPT\u00a0")] == [False, False, True]

        assert "It is open" in succeed("invitations", "limit", code, "4", *at).stdout
        assert [bool(join(code)) for _ in range(2)] == [True, False]
        assert "keeps its 1 member" in succeed("invitations", "withdraw", "KEPT", *at).stdout
        assert not join("kept")
        assert stayer.enrol().upload(make_batch()) == (1, 3, 0)
    listed = json.loads(succeed("invitations", "list", "--format", "json", *at).stdout)
    assert {row["code"]: (row["state"], row["uses"], row["most_uses"], row["members"]) for row in listed} == {
        code: ("used up", 4, 4, 3),
        "kept": ("withdrawn", 1, None, 1),
        "spare": ("open", 0, None, 0),
    }
    assert [row["label"] for row in listed] == [label_of(row["code"]) for row in listed]


def test_an_open_study_has_no_code_to_add_or_change(new_study):
    database = Database(new_study)
    with pytest.raises(PinglessError, match="anyone can join"):
        database.run(partial(invitations.add, code=None, most_uses=None))
    with pytest.raises(PinglessError, match="has no code"):
        database.run(partial(invitations.withdraw, code="a\0"))
