"""The readers of corrections and tracker lists. Every sample is made up."""

import json
import random

import pytest

from pingless.corrections.party_files import parse_corrections
from pingless.corrections.tracker_files import parse_trackers
from pingless.record.names import parse_domain

CORRECTIONS = "app,domain,party\ncom.a,a.example,first\ncurl,xn--bcher-kva.example,third\n"
DISCONNECT = json.dumps(
    {
        "license": "None",
        "categories": {
            "Advertising": [{"A": {"https://a.example/": ["a.example", "a.example/ads"], "performance": "true"}}],
            "Social": [{"B": {"https://b.example/": ["B.example"]}}],
        },
    }
)
EXODUS = json.dumps(
    {
        "trackers": {
            "1": {"network_signature": r"\.a\.example|^b\.example$|c\.d\.|e[0-9]\.example", "categories": ["Z", "Y"]},
            "2": {"network_signature": r"f.example|k\-1\.example", "categories": []},
            "3": {"network_signature": r"(g|h\.i|j)\.example"},
            "4": {"network_signature": ""},
        }
    }
)
DUCKDUCKGO = json.dumps(
    {
        "trackers": {
            "a.example": {"owner": {"name": "A"}, "default": "block"},
            "b.example": {"domain": "b.example", "categories": ["Z", "Y"], "default": "ignore", "rules": []},
        },
        "cnames": {"f.example": "site.b.example", "g.example": "unlisted.example"},
    }
)
HOSTS = (
    "# Title\n127.0.0.1 localhost localhost.localdomain\nfe80::1%lo0 localhost\n0.0.0.0\ta.example b.example # two\n"
)
ADBLOCK = """[Adblock Plus 2.0]
! Title
||a.example^
||b.example^$third-party
||c.example^$domain=d.example
||c.example/ads^
@@||c.example^
c.example##.banner
banner.gif
"""


@pytest.mark.parametrize(
    "text",
    [
        CORRECTIONS,
        CORRECTIONS.replace(",", ";"),
        CORRECTIONS.replace(",", "\t"),
        CORRECTIONS.replace(",", " , "),
        "Our corrections\n\n" + CORRECTIONS + ",,\n# Again\n" + CORRECTIONS,
        'Party,"Why, briefly",Domain,App\nFirst,"two\nlines",A.example.,com.a\nthird,,*.Bücher.example,"curl"',
    ],
)
def test_corrections_as_people_save_them(text):
    assert parse_corrections(text) == [("com.a", "a.example", "first"), ("curl", "xn--bcher-kva.example", "third")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("com.a,a.example,first", "no header"),
        (CORRECTIONS + "com.a,A.example,third", "line 4 contradicts line 2"),
        (CORRECTIONS + "com.a,b.example", "line 4: it needs"),
        (CORRECTIONS + "com.a,192.0.2.1,first", "line 4: '192.0.2.1' is not a domain"),
        (CORRECTIONS + "a\0,b.example,first", "line 4: .* is not a name"),
        (CORRECTIONS + '"com.a,b.example,first', "line 4 is not CSV"),
    ],
)
def test_bad_corrections_are_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_corrections(text)


@pytest.mark.parametrize(
    ("text", "category", "expected", "skipped"),
    [
        (DISCONNECT, None, {"a": "Advertising", "b": "Social"}, 1),
        (DISCONNECT, "X", {"a": "X", "b": "X"}, 1),
        (EXODUS, None, {"a": "Y", "b": "Y", "f": "Tracker", "k-1": "Tracker"}, 3),
        (DUCKDUCKGO, None, {"a": "Tracker", "b": "Y", "f": "Y"}, 0),
        (HOSTS, "X", {"a": "X", "b": "X"}, 0),
        (ADBLOCK, "X", {"a": "X", "b": "X"}, 5),
        (" a.example \n\n*.b.example\n||f.example^\nc.example##.ad\n192.0.2.1", "X", dict.fromkeys("abf", "X"), 2),
    ],
)
def test_tracker_lists(text, category, expected, skipped):
    found = parse_trackers(text, category)
    assert found.entries == {(f"{name}.example", category) for name, category in expected.items()}
    assert found.skipped == skipped


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "empty"),
        (HOSTS, "--category"),
        (DISCONNECT[:-5], "line 1 is not JSON"),
        ('{"entities": {}}', "neither"),
        ('{"categories": {"Ads": ["a.example"]}}', "'a.example' in place of an object"),
        ('{"categories": {}}', "lists no domain"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_tracker_lists_are_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_trackers(text, None)


@pytest.mark.parametrize("sample", [CORRECTIONS, DISCONNECT, DUCKDUCKGO, EXODUS, HOSTS, ADBLOCK], ids=range(6))
def test_a_damaged_file_gives_domains_or_a_refusal(sample):
    draw = random.Random(1)
    pieces = ["", "null", "7", "[]", "{}", "\\ud800", *'"\n\0\\,;.*|^# ü\u2028']
    accepted = 0
    for _ in range(2000):
        start = draw.randrange(len(sample))
        text = sample[:start] + draw.choice(pieces) + sample[start + draw.randrange(12) :]
        try:
            if sample is CORRECTIONS:
                domains = [correction.domain for correction in parse_corrections(text)]
            else:
                domains = [domain for domain, _ in parse_trackers(text, None if text[0] == "{" else "X").entries]
        except ValueError:
            continue
        accepted += 1
        assert all(domain.isascii() and parse_domain(domain) == domain for domain in domains)
    assert accepted > 100
