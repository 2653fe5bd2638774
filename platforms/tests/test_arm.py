"""The engine on an emulated ARM machine: its clients must work, and its records must match the delay that was set."""

import json
import subprocess
from collections import Counter
from pathlib import Path
from statistics import median

import pytest

SET_MS = 200
MACHINES = {
    "arm64": "aarch64 64 4096",
    "arm64-16k": "aarch64 64 16384",
    "arm32": "armv7l 32 4096",
    "arm32-on-64": "aarch64 32 4096",
}


@pytest.fixture(scope="module")
def said(pytestconfig):
    """`said("client")` gives the rest of each line of the guest's console that begins with that word."""
    boot = [Path(__file__).parents[1] / "arm/boot.sh", pytestconfig.getoption("machine")]
    console = subprocess.run(boot, stdout=subprocess.PIPE, text=True, errors="replace", check=True).stdout
    lines = console.splitlines()
    assert "status: 0" in lines, console
    return lambda word: [line.removeprefix(f"{word}: ") for line in lines if line.startswith(f"{word}: ")]


@pytest.fixture(scope="module")
def records(said):
    every = [json.loads(line) for line in said("record")]
    return lambda kind, outcome: [record for record in every if (record["kind"], record["outcome"]) == (kind, outcome)]


def test_processor_word_size_and_page_size(said, pytestconfig):
    assert said("machine") == [MACHINES[pytestconfig.getoption("machine")]]


def test_every_client_works(said):
    assert Counter(line.split()[0] for line in said("client")) == {"ok": 11}, said("client")


def test_one_record_for_each_attempt(records):
    assert Counter(record["port"] for record in records("tcp", "ok")) == {80: 2, 443: 3, 7000: 1}
    assert len(records("tcp", "refused")) == 2
    assert {record["domain"] for record in records("dns", "nxdomain")} == {"none.example.com"}


@pytest.mark.parametrize(("kind", "clock"), [("tcp", "kernel_tcp"), ("dns", "kernel_receive")])
def test_round_trips_are_the_kernels_and_near_the_set_one(records, kind, clock):
    assert {record["timing"] for record in records(kind, "ok")} == {clock}
    times = [record["rtt_ms"] for record in records(kind, "ok")]
    # Emulation makes the server slow at times, so none may be early and only the median must be near.
    assert min(times) >= SET_MS
    assert median(times) < SET_MS * 1.25


def test_no_refusal_is_timed_shorter_than_the_path(records):
    """After a slow call of connect(), as is usual here, the relay cannot know when the SYN left, and gives no time."""
    assert [record for record in records("tcp", "refused") if record.get("rtt_ms", SET_MS) < SET_MS] == []


def test_tls_versions_and_names(records):
    secure = [record for record in records("tcp", "ok") if record["port"] == 443]
    assert sorted(record["tls_version"] for record in secure) == ["1.2", "1.3", "1.3"]
    assert {record["domain"] for record in secure} == {"far.example.com"}
