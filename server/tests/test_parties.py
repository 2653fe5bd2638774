"""Parties and categories: the rule in SQL, and the commands that correct it."""

import json
import random
from importlib import metadata

import psycopg
import pytest
from cases import CASES
from commands import fail, succeed, summary
from phones import Phone, make_batch
from psycopg.conninfo import make_conninfo
from publicsuffixlist import PublicSuffixList

from pingless.corrections import trackers
from pingless.corrections.tracker_files import parse_trackers
from pingless.storage.database import Database
from pingless.v1.batch_pb2 import App
from pingless.v1.record_pb2 import OWNER_KIND_APP


def party_of(db, app, domain):
    return db.execute("SELECT party_of(%s, %s)", [app, domain]).fetchone()["party_of"]


@pytest.mark.parametrize("party", ["first", "third"])
def test_the_rule(db, party):
    # Each line is an app and its domains.
    cases = (CASES / f"parties/{party}.txt").read_text()
    pairs = [(app, domain) for app, *domains in map(str.split, cases.strip().splitlines()) for domain in domains]
    assert [pair for pair in pairs if party_of(db, *pair) != party] == []


def test_any_name_has_a_party_unless_it_is_unknown(db):
    draw = random.Random(1)
    parts = [".", ".", "*", "!", "-", "_", " ", "%", "\\", "{", "微", "com", "ck", "www", "uk", "co", "cdn"]
    for _ in range(500):
        app, domain = ("".join(draw.choices(parts, k=draw.randrange(9))) for _ in range(2))
        assert party_of(db, app, domain) in ("first", "third")
    assert (party_of(db, None, "example.com"), party_of(db, "curl", None)) == (None, None)


def test_public_suffixes_agree_with_the_library(db):
    rules = [row["rule"] for row in db.execute("SELECT rule FROM public_suffixes")]
    assert len(rules) > 9000
    names = [prefix + rule.lstrip("!").replace("*", "any") for rule in rules for prefix in ("", "a.b.")]
    whole, registries = PublicSuffixList(), PublicSuffixList(only_icann=True)
    for row in db.execute("SELECT * FROM unnest(%s::text[]) AS name, public_suffix_labels(name)", [names]):
        expected = [suffixes.publicsuffix(row["name"]).count(".") + 1 for suffixes in (whole, registries)]
        assert [row["listed"], row["registry"]] == expected, row["name"]


@pytest.mark.parametrize(("stored", "is_replaced"), [("1.0.2.20200101", True), ("999.0", False)])
def test_setup_replaces_only_an_older_suffix_list(new_study, stored, is_replaced):
    with psycopg.connect(new_study, autocommit=True) as connection:
        connection.execute("UPDATE public_suffix_version SET version = %s", [stored])
        connection.execute("DELETE FROM public_suffixes WHERE rule = 'co.uk'")
        succeed("setup", "--database-url", new_study)
        found = connection.execute("SELECT version, party_of('bbc', 'bbc.co.uk') FROM public_suffix_version").fetchall()
    assert found == [(metadata.version("publicsuffixlist"), "first") if is_replaced else (stored, "third")]


def test_the_most_specific_correction_wins(db):
    db.execute(
        "INSERT INTO party_corrections VALUES ('*', 'x.net', 'first'), ('com.a.*', 'x.net', 'third'),"
        "('com.a.b', 'x.net', 'first'), ('*', 'ads.x.net', 'third'), ('com.x', 'x.com', 'third')"
    )
    expected = {
        ("curl", "cdn.x.net"): "first",
        ("curl", "notx.net"): "third",
        ("com.a.c", "x.net"): "third",
        ("com.a.b", "x.net"): "first",
        ("com.a.b", "eu.ads.x.net"): "third",
        ("com.x", "x.com"): "third",
    }
    assert {pair: party_of(db, *pair) for pair in expected} == expected


def upload(phone, number, *domains):
    columns = {"domain": range(1, len(domains) + 1)}
    apps = [App(name="com.whatsapp", kind=OWNER_KIND_APP)]
    phone.upload(make_batch(len(domains), number, columns, apps=apps, strings=domains))


def test_corrections_apply_to_stored_and_later_rows(server, url, tmp_path):
    env = {"PINGLESS_DATABASE_URL": url}

    def first_parties():
        return {row["domain"] for row in summary("--by", "domain,party", env=env) if row["party"] == "first"}

    phone = Phone(server).enrol()
    upload(phone, 1, "g.whatsapp.net", "a.fbcdn.net")
    assert first_parties() == {"g.whatsapp.net"}
    succeed("parties", "set", "com.whatsapp", "*.FBCDN.net", "first", env=env)
    upload(phone, 2, "b.fbcdn.net")
    assert first_parties() == {"g.whatsapp.net", "a.fbcdn.net", "b.fbcdn.net"}

    saved = succeed("parties", "list", "--format", "csv", env=env).stdout
    assert saved == "app,domain,party\ncom.whatsapp,fbcdn.net,first\n"
    file = tmp_path / "parties.csv"
    file.write_text(saved.replace("first", "third") + "com.*,whatsapp.net,third\n", "utf-8-sig", newline="\r\n")
    assert succeed("parties", "load", file, env=env).stdout == "Stored 2 corrections.\n"
    assert first_parties() == set()

    succeed("parties", "remove", "com.*", "whatsapp.net", env=env)
    assert first_parties() == {"g.whatsapp.net"}
    assert "no correction" in fail("parties", "remove", "com.*", "whatsapp.net", env=env)
    file.write_text("app,domain,party\na,b.com,first\na,c.com,second\n")
    assert "line 3: 'second' is not first or third" in fail("parties", "load", file, env=env)
    assert succeed("parties", "clear", env=env).stdout == "Removed 1 correction.\n"


def test_a_trackers_purpose_comes_before_its_technique(db, url):
    listed = {
        "Social": ["social.example"],
        "Content": ["cdn.example"],
        "Email": ["social.example"],
        "FingerprintingGeneral": ["social.example", "js.social.example", "spy.cdn.example", "only.example"],
    }
    text = json.dumps({"categories": {name: [{"Owner": {"site": domains}}] for name, domains in listed.items()}})
    trackers.store(Database(url), "list", parse_trackers(text, None).entries)
    asked = ["graph.social.example", "js.social.example", "spy.cdn.example", "only.example"]
    found = [row["category_of"] for row in db.execute("SELECT category_of(unnest(%s::text[]))", [asked])]
    assert found == ["Social", "Social", "FingerprintingGeneral", "FingerprintingGeneral"]


def test_tracker_lists_apply_to_stored_and_later_rows(server, db, url, tmp_path):
    env = {"PINGLESS_DATABASE_URL": url}

    def categories():
        return {row["domain"]: row["category"] for row in summary("--by", "domain,category", env=env)}

    phone = Phone(server).enrol()
    upload(phone, 1, "a.t.example", "nott.example")
    assert "No tracker list" in succeed("summary", "--by", "category", env=env).stderr
    assert categories() == {"a.t.example": None, "nott.example": None}

    services, hosts = tmp_path / "services.json", tmp_path / "hosts"
    company = [{"T": {"https://t.example/": ["t.example"]}}]
    services.write_text(json.dumps({"categories": {"Social": company, "Analytics": company}}))
    hosts.write_text("0.0.0.0 ads.t.example\n/banner/\n")
    assert succeed("trackers", "load", services, env=env).stdout == "Loaded the list services.json: 1 domain.\n"
    assert "Skipped 1" in succeed("trackers", "load", hosts, "--category", "Pixels", env=env).stderr
    upload(phone, 2, "eu.ads.t.example")
    assert categories() == {"a.t.example": "Analytics", "nott.example": "unlisted", "eu.ads.t.example": "Pixels"}

    hosts.write_text("nott.example\n")
    assert succeed("trackers", "load", hosts, "--category", "Ads", env=env).stdout.startswith("Replaced")
    succeed("trackers", "remove", "services.json", env=env)
    assert "no list called" in fail("trackers", "remove", "services.json", env=env)
    hosts.write_text("<html>Not found</html>")
    assert "lists no domain" in fail("trackers", "load", hosts, "--category", "Ads", env=env)
    listed = succeed("trackers", "list", "--format", "csv", env=env).stdout
    assert listed == "list,category,domains\nhosts,Ads,1\n"

    db.execute("CREATE ROLE analyst LOGIN IN ROLE pg_read_all_data")
    rows = summary("--by", "party,category", "--database-url", make_conninfo(url, user="analyst"))
    assert [tuple(row.values())[:3] for row in rows] == [("third", "unlisted", 2), ("third", "Ads", 1)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["parties", "set", "curl", "https://example.com/", "first"], "not a domain"),
        (["parties", "set", "com.*.app", "example.com", "first"], "before its end"),
        (["parties", "load", "missing.csv"], "No such file"),
        (["parties", "load", "list"], "not UTF-8"),
        (["trackers", "load", "."], "Is a directory"),
        (["trackers", "load", "huge", "--category", "Ads"], "larger than 128 MiB"),
        (["trackers", "load", "list", "--category", " "], "not a name"),
    ],
)
def test_bad_input_is_named_before_a_database_is_made(tmp_path, arguments, cause):
    (tmp_path / "list").write_text("example.com", "utf-16")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(129 * 2**20)
    assert cause in fail(*arguments, "--data", "data", cwd=tmp_path)
    assert not (tmp_path / "data").exists()
