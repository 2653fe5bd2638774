"""The rules that the agent holds too, on the cases that its tests run."""

from ipaddress import ip_address

import pytest
from batch_rows import rows_of_upload
from cases import cases, flags_of
from phones import NOW_S, make_batch
from studies import insert

from pingless import analysis
from pingless.analysis import Filter
from pingless.files.spreadsheets import from_cell, to_cell
from pingless.record.fields import held_by
from pingless.record.labels import LABELS
from pingless.v1.batch_pb2 import App
from pingless.v1.study_pb2 import Upload


def unfiltered_upload(case, **given):
    """One record, in which every field that the case does not name has a value too."""

    def number(name):
        return {label: number for number, label in LABELS[name].items()}.get(case[name], 0)

    columns = {field.wire: 1 for field in held_by("record")}
    columns |= {name: number(name) for name in ("kind", "outcome", "resolver_scope", "domain_source") if name in case}
    columns |= {"time_delta_s": NOW_S, "flags": flags_of(case), "ip_version": 4, "domain": 2 if case["domain"] else 0}
    columns["port"] = case.get("port", 1)
    batch = make_batch(
        1,
        columns={name: [value] for name, value in (columns | given).items()},
        strings=["text", case["domain"]],
        addresses=[ip_address(case["ip"]).packed],
        apps=[App(name="app", kind=number("owner_kind"))],
    )
    return Upload(batch=batch.SerializeToString())


def test_the_privacy_filter_lets_through_the_same_classes():
    for case in cases("privacy"):
        domains, facts = set(case["study_domains"].split()), ["stun", "encrypted_dns"]
        rows = rows_of_upload(unfiltered_upload(case), NOW_S, domains=domains, facts=facts).measurements
        fields = [field for field in held_by("record") if field.name != "resolver_scope" and case.get(field.name) != ""]
        stored = [field.name for field in fields if rows[field.name] not in ([], [None])]
        assert stored == [field.name for field in fields if field.privacy in case["uploaded"].split()], case
        if "uploaded_scope" in case:
            assert rows["resolver_scope"] == [case["uploaded_scope"]], case


def test_consent_lets_through_the_same_facts():
    names = ("domain", "domain_source", "ip", "load", "load_direction", "goodput_kbps")
    for case in cases("consent"):
        rows = rows_of_upload(unfiltered_upload(case), NOW_S, facts=case["facts"].split()).measurements
        assert [name for name in names if rows[name] not in ([], [None])] == case["uploaded"].split(), case


def test_an_exact_speed_is_lowered_to_the_same_step():
    transfer = next(case for case in cases("consent") if case["kind"] == "transfer")
    for case in cases("goodput"):
        rows = rows_of_upload(unfiltered_upload(transfer, goodput_kbps=case["kbps"]), NOW_S, facts=["transfers"])
        assert rows.measurements["goodput_kbps"] == [case["step"]], case


@pytest.fixture
def study_of(db, url):
    """A study with one attempt for each case, whose app is the case's number."""

    def make(given):
        rows = [
            {"app": f"{n:03}", "kind": case.get("kind", "tcp"), "outcome": case["outcome"], "flags": flags_of(case)}
            | {"load": case.get("load") or None}
            for n, case in enumerate(given)
        ]
        insert(db, rows, time="2026-03-02", tls_first_byte_ms=20, tls_handshake_ms=30)
        return analysis.open_study(url=url)

    return make


def test_the_same_times_are_samples(study_of):
    given = cases("samples")
    with study_of(given) as study:
        for metric, time in (("rtt", "rtt"), ("first-byte", "tls"), ("handshake", "tls")):
            found = analysis.latency(study, "app", Filter(None), metric=metric).sort_values("app")
            assert list(found["samples"]) == [time in case["samples"].split() for case in given], metric


def test_the_same_attempts_are_failures(study_of):
    given = cases("failures")
    with study_of(given) as study:
        counts = analysis.latency(study, "app", counts=True).sort_values("app")
        rates = analysis.failure_rates(study, "app").sort_values("app")
    by_outcome = counts[["refused", "timeout", "unreachable", "nxdomain", "servfail"]].sum(axis=1)
    for found in (counts["failures"], by_outcome, rates["failed"]):
        assert list(found) == [case["failure"] for case in given]


@pytest.mark.parametrize("case", cases("spreadsheets"), ids=lambda case: ascii(case["name"]))
def test_a_name_has_the_same_cell_and_comes_back(case):
    assert (to_cell(case["name"]), from_cell(case["cell"])) == (case["cell"], case["name"])
