"""Filters that stand for several values, and names that the study does not have."""

import random
from datetime import UTC, datetime

import pandas as pd
import pytest
from bench.server.scratch_studies import imported
from commands import summary
from studies import insert

from pingless import analysis
from pingless.analysis import Filter, PinglessError
from pingless.disclosure.filters import revealing_part
from pingless.query.filter import EVERYTHING

UNDER = ["example.com", "a.example.com", "b.c.example.com", "%.example.com"]
OTHERS = ["notexample.com", "example.com.evil.test", "exampleXcom", "*"]


def rows_of(*groups):
    """Each group is a range of devices, with the columns of their one attempt each."""
    usual = {"kind": "tcp", "outcome": "ok", "rtt_ms": 10.0, "time": datetime(2025, 3, 3, 12, tzinfo=UTC)}
    return pd.DataFrame([usual | {"device": device} | columns for devices, columns in groups for device in devices])


def test_a_pattern_selects_a_domain_and_those_below_it_and_narrows_like_a_list():
    with imported(rows_of(*(([0], {"domain": name}) for name in [*UNDER, *OTHERS, None]))) as study:

        def domains(where):
            return set(analysis.latency(study, "domain", where)["domain"].astype(object).fillna(""))

        below = Filter().narrow(domain="*.Example.COM.")
        assert domains(below) == set(UNDER)
        assert domains(Filter().excluding(domain="*.example.com")) == {*OTHERS, ""}
        assert domains(below.narrow(domain=["a.example.com", "notexample.com"])) == {"a.example.com"}
        assert domains(Filter().narrow(domain=UNDER[1:] + OTHERS).narrow(domain="*.com")) == {*UNDER[1:], OTHERS[0]}
        assert domains(below.narrow(domain="*.c.example.com")) == {"b.c.example.com"}
        assert domains(below.excluding(domain="*.c.example.com")) == set(UNDER) - {"b.c.example.com"}
        assert domains(Filter().narrow(domain=["*", "*.", "*._.com", "*.'"])) == {"*"}


def test_any_text_is_some_hours_or_a_clear_error():
    draw, ranges = random.Random(1), 0
    for _ in range(3000):
        text = "".join(
            draw.choices(["1", "2", "0", "9", "23", "24", "-", "-", "..", " ", "٣", "\n"], k=draw.randint(1, 4))
        )
        try:
            hours = Filter().narrow(hour=text).only["hour"]
        except PinglessError as error:
            assert "from 0 to 23" in str(error)
            continue
        ends = [int(each) for each in text.replace("..", "-").split("-")]
        assert (hours[0], hours[-1]) == (ends[0], ends[-1])
        assert list(hours) == [(ends[0] + n) % 24 for n in range(len(set(hours)))]
        ranges += len(hours) > 1
    assert ranges > 20


def test_a_command_takes_patterns_and_hours_across_midnight(db, url):
    rows = [{"time": datetime(2025, 3, 3, hour, tzinfo=UTC), "domain": name} for hour in range(24) for name in UNDER]
    insert(db, [*rows, {"time": rows[0]["time"], "domain": OTHERS[0]}])
    flags = ("--domain", "*.example.com", "--only", "hour=22-2", "--without", "hour=23-0", "--database-url", url)
    assert {row["hour"]: row["attempts"] for row in summary("--by", "hour", *flags)} == {22: 4, 1: 4, 2: 4}


def test_no_pattern_or_range_lets_two_reports_set_a_few_devices_apart():
    late = {"time": datetime(2025, 3, 3, 23, tzinfo=UTC)}
    rows = rows_of(
        (range(20), {"domain": "www.a.test"}),
        (range(20, 22), {"domain": "rare.a.test"}),
        (range(20), {"domain": "www.b.test"}),
        *(([device], {"domain": f"{device}.cdn.b.test"}) for device in range(9)),
        *(([device], {"domain": f"{device}.cdn.c.test"}) for device in range(9)),
        ([30], {"domain": "rare.c.test"}),
        (range(3), {"domain": "www.b.test", **late}),
        (range(20), {"domain": "other.example"}),
    )
    with imported(rows) as study:

        def refused(where):
            return revealing_part(study, where, EVERYTHING)

        assert refused(EVERYTHING.narrow(domain="*.b.test")) is None
        assert refused(EVERYTHING.narrow(domain="*.cdn.c.test", hour="10-14")) is None
        for pattern in ("*.a.test", "*.c.test", "*.rare.a.test"):
            assert refused(EVERYTHING.narrow(domain=pattern)) == f"domain={pattern}"
            assert refused(EVERYTHING.excluding(domain=pattern)) == f"domain={pattern}"
        assert refused(EVERYTHING.narrow(hour="12-0")) == "hour=23"


def test_a_comparison_says_which_name_is_mistyped():
    app = {"app": "org.mail", "domain": "a.test"}
    rows = rows_of(([0], app | {"isp": "Northnet", "app_version": "1.0"}), ([1], {"isp": "Southnet"}))
    with imported(rows) as study:
        assert analysis.compare_isps(study, "northnet", "Southnet").empty
        for mistake, words in (
            (lambda: analysis.compare_isps(study, "Nortnet"), r"no ISP called 'Nortnet'\. Did you mean 'Northnet'"),
            (lambda: analysis.compare_isps(study, "Northnet", "Zzz"), "no ISP called 'Zzz'$"),
            (lambda: analysis.compare_versions(study, "org.mial", "1.0", "2.0"), "no app called 'org.mial'"),
            (lambda: analysis.compare_versions(study, "org.mail", "1.0", "2.0"), "no version called '2.0'"),
        ):
            with pytest.raises(PinglessError, match=words):
                mistake()
