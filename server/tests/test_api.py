"""The JSON API, its tokens, and what `pingless publish` releases."""

import asyncio
import csv
import json
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import psycopg
import pytest
from commands import PINGLESS, fail, run, serving, summary
from psycopg_pool import AsyncConnectionPool
from traces import tables_with

from pingless.diagnosis import FIELDS
from pingless.disclosure import publications
from pingless.storage.pool import SingleConnection
from pingless.v1.study_pb2 import GetPublishedRequest

TODAY = datetime.now(UTC).date()
MONTH = f"{TODAY - timedelta(118):%Y-%m}"


@pytest.fixture(scope="module")
def server(simulated):
    with serving("--database-url", simulated, "--simulation") as server:
        yield server


@pytest.fixture(scope="module")
def pingless(simulated):
    return lambda *arguments: run(simulated, *arguments).stdout.strip()


@pytest.fixture(scope="module")
def token(pingless):
    return pingless("token", "issue", "A researcher")


def get(server, path, token=None, **parameters):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.get(
        f"{server.web_url}/api/v1/{path}", params=parameters, headers=headers, trust_env=False, timeout=120
    )


def test_a_researcher_gets_the_figures_of_the_commands(server, token, pingless, simulated):
    asked = {"by": "isp,week", "kind": "dns", "since": str(TODAY - timedelta(20)), "only": "country=IN"}
    without = ["resolver=", "domain=*.quillo.example", "local_hour=22-2"]
    answer = get(server, "summary", token, **asked, without=without).json()
    flags = ["--kind=dns", f"--since={asked['since']}", "--country=IN", *(f"--without={each}" for each in without)]
    expected = summary("--by=isp,week", *flags, "--database-url", simulated)
    assert len(expected) > 5 and "Synthetic" in answer["notes"][0]
    flat = [group.pop("key") | group.pop("counts") | group for group in answer["groups"]]
    assert [row | {"sources": "synthetic"} for row in flat] == expected

    for path, flag in (("load", "--under-load"), ("goodput", "--kind=transfer")):
        groups = get(server, path, token, by="network").json()["groups"]
        expected = summary("--by=network", flag, "--database-url", simulated)
        assert [group.pop("key") | group | {"sources": "synthetic"} for group in groups] == expected != []

    found = get(server, "findings", token).json()
    printed = json.loads(pingless("diagnose", "--format", "json"))
    assert len(printed) >= 6 and found["untested"] and found["proxied_isps"]
    assert set(found["findings"][0]) == set(FIELDS)
    assert found["findings"] == [{name: row[name] for name in FIELDS} for row in printed]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"isp": "misplaced"}, "isp: Extra inputs"),
        ({"since": "2024-02-01", "until": "2024-01-01"}, "after its end"),
        ({"only": "nation=IN"}, "is not one of app, "),
        ({"without": "IN"}, "not of the form DIMENSION=VALUE"),
        ({"only": "radio=6g"}, "radio is one of"),
        ({"only": "app=\0"}, "not a value of app"),
        ({"kind": "dns", "metric": "handshake"}, "needs the kind tcp or quic"),
    ],
)
def test_a_wrong_question_is_told_its_cause(server, token, parameters, cause):
    answer = get(server, "summary", token, **parameters)
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)


def test_only_a_token_that_has_not_been_revoked_opens_the_figures(server, pingless, simulated):
    token = pingless("token", "issue", "leaver")
    assert "already" in fail("token", "issue", "leaver", "--database-url", simulated)
    assert "leaver" in pingless("token", "list") and not tables_with(simulated, token[9:])
    assert get(server, "summary", token).json()["groups"][0]["devices"] == 500
    pingless("token", "revoke", "leaver")
    assert "no token named" in fail("token", "revoke", "leaver", "--database-url", simulated)
    for path in ("summary", "findings", "incidents"):
        assert [get(server, path, each).status_code for each in (token, None, "guess")] == [401] * 3


def test_anyone_gets_only_what_is_published_and_it_never_changes(server, pingless, simulated, tmp_path):
    # A month is published only once its late uploads are in.
    with psycopg.connect(simulated) as connection:
        connection.execute("CREATE TEMP TABLE old AS TABLE measurements; UPDATE old SET time = time - interval '100 d'")
        connection.execute("INSERT INTO measurements OVERRIDING USER VALUE TABLE old")

    def for_phones():
        return server.stub.GetPublished(GetPublishedRequest())

    assert (get(server, "published").json(), get(server, f"published/{MONTH}").status_code) == ([], 404)
    assert for_phones().ByteSize() == 0
    assert "have ended" in fail("publish", f"{TODAY:%Y-%m}", "--database-url", simulated)
    assert "nothing to publish" in fail("publish", "2001-01", "--database-url", simulated)

    pingless("publish", MONTH)
    pingless("export", "--public", "-o", tmp_path / "public.csv")
    with (tmp_path / "public.csv").open() as file:
        exported = [row for row in csv.DictReader(file) if row["month"] == MONTH]
    tables = get(server, f"published/{MONTH}").json()
    assert [month["month"] for month in get(server, "published").json()] == [MONTH]
    assert [(row["app"] or "", row["device_median_ms"]) for row in tables["rows"]] == [
        (row["app"], float(row["device_median_ms"])) for row in exported
    ]
    assert min(row["devices"] for row in tables["rows"]) == 5 and "Synthetic" in tables["notes"][0]
    assert get(server, f"published/{MONTH}", isp="Jorvani Mobile").json() == tables
    by_isp = [row for row in tables["rows"] if (row["table"], row["kind"]) == ("apps_by_isp", "tcp")]
    assert {(group.app, group.isp, group.median_ms) for group in for_phones().groups} == {
        (row["app"], row["isp"], row["device_median_ms"]) for row in by_isp if row["app"] and row["isp"]
    }
    assert for_phones().synthetic

    pingless("publish", "--retract", MONTH)
    assert (get(server, f"published/{MONTH}").status_code, for_phones().month) == (404, "")
    with psycopg.connect(simulated) as connection:
        connection.execute("UPDATE measurements SET rtt_ms = rtt_ms + 50")
    assert "as the first time" in pingless("publish", MONTH)
    assert get(server, f"published/{MONTH}").json() == tables


@pytest.fixture
def january(new_study, tmp_path):
    """A study that has published 2024-01."""
    rows = "".join(f"2024-01-05T00:00:00Z,{device},tcp,app,Net,{20 + device}\n" for device in range(6))
    (tmp_path / "rows.csv").write_text(f"time,device,kind,app,isp,rtt_ms\n{rows}")
    run(new_study, "import", tmp_path / "rows.csv")
    run(new_study, "publish", "2024-01")
    return new_study


def test_a_restore_undoes_neither_a_retraction_nor_a_revocation(january, tmp_path):
    def pingless(*arguments):
        return run(january, *arguments, PINGLESS_LEDGER=str(tmp_path / "ledger")).stdout

    pingless("token", "issue", "leaver")
    pingless("backup", "-o", tmp_path / "backup")
    pingless("publish", "--retract", "2024-01")
    pingless("token", "revoke", "leaver")
    pingless("restore", tmp_path / "backup", "--replace")
    assert "Nothing is published" in pingless("publish") and "leaver" not in pingless("token", "list")


def test_visitors_give_up_together_while_the_database_is_down(tmp_path):
    async def failures():
        async with AsyncConnectionPool(f"host={tmp_path}", timeout=0.05, open=False) as pool:
            lane = SingleConnection(pool)
            await asyncio.gather(*(lane.run(publications.editions) for _ in range(200)), return_exceptions=True)
            return pool.get_stats()["requests_num"]

    # One after the other, each would have had its own turn at the pool.
    assert asyncio.run(failures()) < 100


def test_the_api_keeps_to_its_own_schema(january, tmp_path):
    token = run(january, "token", "issue", "test").stdout.strip()
    with serving("--database-url", january) as server:
        options = ["--header", f"Authorization: Bearer {token}", "--seed=1", "--max-examples=12", "--no-color"]
        options += ["--phases=examples,fuzzing", "--generation-database=none", "--request-timeout=120"]
        # A schema cannot say that a period must not end before it begins, or which values a dimension has.
        options += ["--checks=all", "--exclude-checks=positive_data_acceptance"]
        command = [PINGLESS.with_name("schemathesis"), "run", f"{server.web_url}/openapi.json", *options]
        result = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "Tested: 7" in result.stdout
