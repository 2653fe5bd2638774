"""QUIC records of aioquic, against the client's own account and the paths' delays."""

import json

import pytest

from labnet import mvfst

V1, V2 = 1, 0x6B3343CF
FLAGS = {"quic_retry", "quic_version_negotiation", "early_data_offered", "retransmitted", "ambiguous", "hello_retry"}


@pytest.fixture(scope="module")
def measured(device, quic_output, script):
    return device.run(*script("quic_cases.py")).checked()


@pytest.fixture(scope="module")
def attempt(measured):
    """`attempt(case)` gives the case's last record and the client's account."""

    def attempt(case):
        records = [record for record in measured.records if record.get("domain", "").startswith(f"{case}.")]
        assert records, measured.records
        return records[-1], json.loads(measured.stdout)[case]

    return attempt


def test_each_attempt_has_one_record(measured):
    cases = [case.removesuffix("-first") for case in json.loads(measured.stdout)]
    assert sorted(record["domain"].split(".")[0] for record in measured.records) == sorted(cases)
    assert {(record["kind"], record["domain_source"]) for record in measured.records} == {("quic", "sni")}


@pytest.mark.parametrize(
    ("case", "version", "resumed", "round_trips", "flags"),
    [
        ("v1", V1, False, 1, set()),
        ("v2", V2, False, 1, set()),
        ("compatible", V2, False, 1, set()),
        ("incompatible", V1, False, 2, {"quic_version_negotiation"}),
        ("retry", V1, False, 2, {"quic_retry"}),
        ("retry-v2", V2, False, 2, {"quic_retry"}),
        ("reversed", V1, False, 1, set()),
        ("shared-a", V1, False, 1, set()),
        ("shared-b", V1, False, 1, set()),
        ("shared-c", V1, False, 1, set()),
        ("resumed", V1, True, 1, {"early_data_offered"}),
        ("resumed-v2", V2, True, 1, {"early_data_offered"}),
        ("declined", V1, False, 1, {"early_data_offered"}),
        *((f"{number:x}", number, False, 1, set()) for number in mvfst.SALTS),
    ],
)
def test_handshake(attempt, topology, case, version, resumed, round_trips, flags):
    record, account = attempt(case)
    distance = topology["distant"].rtt_ms
    assert (account["error"], account["version"], account["early_data_accepted"]) == (None, version, resumed)
    assert (record["outcome"], record["quic_version"], record["tls_version"]) == ("ok", version, "1.3")
    assert record["tls_resumed"] == account["resumed"] == resumed
    assert record.keys() & FLAGS == flags
    assert record.get("alpn") == (None if case == "reversed" else "echo")
    assert distance <= record["rtt_ms"] <= account["first_answer_ms"]
    assert record["tls_handshake_ms"] >= record["rtt_ms"] + (round_trips - 1) * distance
    # Early data is echoed before the client has finished.
    if not resumed:
        assert record["tls_handshake_ms"] <= account["echo_ms"] - distance


def test_reversed_hello_spans_packets(attempt):
    assert attempt("reversed")[1]["datagrams_in_hello"] >= 3


def test_answer_to_a_repeated_initial_is_timed_from_the_repeat(attempt, topology):
    record, account = attempt("lost")
    first_repeat_ms = 500
    assert (record["outcome"], record.keys() & FLAGS) == ("ok", {"retransmitted"})
    assert topology["distant"].rtt_ms <= record["rtt_ms"] <= account["first_answer_ms"] - first_repeat_ms * 0.9
    assert record["rtt_ms"] < record["wait_ms"] <= record["tls_handshake_ms"]


def test_retry_after_a_repeat_cannot_be_timed(attempt):
    record, _ = attempt("lost-retry")
    assert (record["outcome"], record.keys() & FLAGS) == ("ok", {"retransmitted", "quic_retry", "ambiguous"})
    assert "rtt_ms" not in record


def test_loss_of_half_the_hello_delays_only_the_handshake(attempt, topology):
    record, account = attempt("half-lost")
    distance = topology["drop-first"].rtt_ms
    assert (account["datagrams_in_hello"], record["outcome"]) == (2, "ok")
    assert distance <= record["rtt_ms"] <= account["first_answer_ms"]
    assert record["tls_handshake_ms"] >= 2 * distance


@pytest.mark.parametrize(
    ("case", "outcome", "timed"),
    [
        ("silence", "timeout", False),
        ("impatient", "aborted", False),
        ("no-host", "unreachable", False),
        ("closed", "refused", True),
        ("no-version", "refused", True),
        ("no-protocol", "refused", True),
    ],
)
def test_failure(attempt, topology, case, outcome, timed):
    record, account = attempt(case)
    assert account["error"] is not None
    assert (record["outcome"], "rtt_ms" in record) == (outcome, timed)
    assert not record.keys() & {"tls_handshake_ms", "tls_resumed"}
    assert not timed or record["rtt_ms"] >= topology["distant"].rtt_ms
