"""`import --from atlas`, on made-up results in the documented form."""

import base64
import bz2
import json
import random

import dns.message
import dns.rcode
import pytest
from commands import succeed, summary
from geoip_files import write_asn
from traces import tables_with

from pingless.errors import PinglessError
from pingless.exchange import Layout
from pingless.exchange.atlas import AtlasFile
from pingless.exchange.checking import checked_rows
from pingless.geoip import Lookup
from pingless.v1.record_pb2 import FLAG_DNS_OVER_TCP


def answer(rcode):
    response = dns.message.make_response(dns.message.make_query("WWW.Example.org", "AAAA"))
    response.set_rcode(rcode)
    return base64.b64encode(response.to_wire()).decode()


PROBE = {"fw": 5080, "prb_id": 11, "from": "198.51.100.77", "timestamp": 1700000000}
REPLIES = [{"rtt": 10.5}, {"rtt": 11, "dup": 1}, {"x": "*"}, {"late": 1, "rtt": 1500}, {"error": "sendto failed"}]
RESULTS = [
    PROBE | {"type": "ping", "dst_name": "example.org", "dst_addr": "192.0.2.1", "result": REPLIES},
    PROBE
    | {"type": "ping", "timestamp": 1700000001, "name": "2001:db8::1", "addr": "2001:db8::1", "result": [{"rtt": 3}]},
    PROBE | {"type": "dns", "timestamp": 1700000002, "dst_addr": "192.0.2.53", "result": {"rt": 7.25, "abuf": "AA=="}},
    PROBE
    | {
        "type": "dns",
        "resultset": [
            {"time": 1700000003, "dst_addr": "192.168.1.1", "result": {"rt": 1, "abuf": answer(dns.rcode.NOERROR)}},
            {"time": 1700000004, "dst_addr": "198.51.100.53", "result": {"rt": 2, "abuf": answer(dns.rcode.NXDOMAIN)}},
            {"time": 1700000005, "dst_addr": "192.0.2.53", "error": {"timeout": 5000}},
        ],
    },
]
LINES = "".join(json.dumps(result) + "\n" for result in RESULTS)


def test_pings_and_queries_become_attempts_and_the_probes_address_is_not_kept(load, db, url, tmp_path):
    path = tmp_path / "results.txt.bz2"
    path.write_bytes(bz2.compress(LINES.encode()))
    asn = write_asn(tmp_path / "asn.mmdb", {"198.51.100.0/24": (64500, "Home"), "192.0.2.0/24": (64501, "Away")})
    succeed("import", path, "--from", "atlas", "--geoip", asn, "--database-url", url)
    rows = db.execute(
        "SELECT kind, domain, hosting, outcome, rtt_ms, resolver FROM measurements ORDER BY time, outcome"
    )
    assert [tuple(row.values()) for row in rows] == [
        ("ping", "example.org", "Away", "ok", 10.5, None),
        ("ping", "example.org", "Away", "timeout", None, None),
        ("ping", "example.org", "Away", "unreachable", None, None),
        ("ping", None, None, "ok", 3, None),
        ("dns", None, "Away", "ok", 7.25, "public"),
        ("dns", "www.example.org", None, "ok", 1, "local"),
        ("dns", "www.example.org", "Home", "nxdomain", 2, "isp"),
        ("dns", None, "Away", "timeout", None, "public"),
    ]
    assert db.execute("SELECT source, name FROM devices").fetchall() == [{"source": "atlas", "name": "11"}]
    assert tables_with(url, PROBE["from"]) == set()
    (row,) = summary("--by", "isp", "--kind", "ping", "--database-url", url)
    assert (row["isp"], row["attempts"], row["samples"]) == ("Home", 4, 2)

    for text in (
        json.dumps(RESULTS),
        LINES.replace(": 11,", ": 11.0,"),
        "\ufeff\n" + json.dumps(RESULTS, indent=2),
        "".join(json.dumps(r, indent=1) for r in RESULTS),
    ):
        assert load(text, "again.json").is_repeat


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LINES + '\n{"type": "ping"', "line 6 is not JSON"),
        (json.dumps(RESULTS)[:-9], "line 1 is not JSON, is cut short"),
        (json.dumps(RESULTS)[:-1], "array is not closed"),
        (LINES + json.dumps(PROBE | {"type": "traceroute"}), "line 5: it is a traceroute result"),
        (LINES.replace('"prb_id"', '"probe"'), "line 1 is not a RIPE Atlas result: it has no 'prb_id'"),
        (LINES.replace("7.25", '"slow"'), 'line 3: rtt_ms "slow"'),
        ("[" * 100_000, "too deep"),
        (json.dumps([*RESULTS, 1]), "line 1, result 5 does not have the form"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_result_is_named_and_nothing_is_loaded(db, load, text, cause):
    with pytest.raises(PinglessError, match=cause):
        load(text, "bad.json")
    assert db.execute("SELECT FROM measurements").rowcount == 0


def test_a_query_over_tcp_is_timed_without_its_handshake_and_a_timeout_has_its_name(load, db):
    asked = base64.b64encode(dns.message.make_query("Slow.example", "A").to_wire()).decode()
    query = PROBE | {"type": "dns", "dst_addr": "192.0.2.53"}
    results = [
        query | {"proto": "TCP", "result": {"rt": 60, "qt": 20, "abuf": answer(dns.rcode.NOERROR)}},
        query | {"proto": "TCP", "result": {"rt": 61}, "qbuf": asked},
        query | {"proto": "UDP", "error": {"timeout": 5000}, "qbuf": asked},
        query | {"resultset": [{"proto": "TCP", "error": {"TUCONNECT": "refused"}, "qbuf": "?"}]},
    ]
    load(json.dumps([each | {"timestamp": 1700000000 + n} for n, each in enumerate(results)]), "dns.json")
    rows = db.execute("SELECT domain, outcome, rtt_ms, wait_ms, flags FROM measurements ORDER BY time")
    assert [tuple(row.values()) for row in rows] == [
        ("www.example.org", "ok", 20, 60, FLAG_DNS_OVER_TCP),
        ("slow.example", "ok", None, 61, FLAG_DNS_OVER_TCP),
        ("slow.example", "timeout", None, None, 0),
        (None, "unreachable", None, None, FLAG_DNS_OVER_TCP),
    ]


def test_other_results_and_broken_lines_can_be_skipped(load):
    others = (json.dumps(PROBE | {"type": "traceroute"}) + "\n") * 2
    imported = load(others + '{"type": \n' + LINES + '{"type"', "mixed.json", skip_bad_rows=True)
    assert (imported.measurements, imported.skipped_rows) == (8, 4)
    assert imported.notes[0].startswith("skipped 2 for this cause: line 1: it is a traceroute")
    assert imported.notes[1].startswith("skipped 2 for this cause: line 3 is not JSON")


def test_look_up_files_name_an_earlier_import_and_forgetting_them_loses_nothing(load, db, tmp_path):
    lookup = Lookup([write_asn(tmp_path / "asn.mmdb", {"198.51.100.0/24": (64500, "Home")})])
    results = [load(LINES, "results.json", lookup=each) for each in (None, lookup, None)]
    assert [(each.replaced_measurements, each.is_repeat) for each in results] == [(0, False), (8, False), (0, True)]
    assert db.execute("SELECT isp, count(*) FROM measurements GROUP BY isp").fetchall() == [{"isp": "Home", "count": 8}]


def test_any_value_in_any_place_is_read_or_refused(tmp_path):
    chance = random.Random(2)
    path = tmp_path / "odd.json"
    refused = 0
    for _ in range(300):
        node = results = json.loads(json.dumps(RESULTS))
        while True:
            key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not isinstance(node[key], dict | list) or chance.random() < 0.2:
                break
            node = node[key]
        node[key] = chance.choice([None, True, -1, 1e300, "", "\0", "\ud800", [], [[]], {}, {"rt": {}}])
        path.write_text("\n".join(map(json.dumps, results)))
        try:
            list(checked_rows(AtlasFile(path, Lookup([])), Layout()))
        except ValueError:
            refused += 1
    assert 50 < refused < 300
