"""The Android app's service, under Robolectric, on a real TUN and against the real server."""

import json
import subprocess
from pathlib import Path

import pytest

from labnet.geoip import write_asn_file
from labnet.namespaces import INTERNET
from labnet.study import study_server

ROBOLECTRIC = Path(__file__).resolve().parents[2] / "agent/android/build/robolectric"


def test_connections_and_records_across_changes_of_network(topology):
    assert ROBOLECTRIC.exists(), "run `make test`"
    subprocess.run([ROBOLECTRIC, "org.pingless.android.lab.HandoverLabTest"], check=True, timeout=900)


def test_phones_measure_and_upload(pingless, topology, tmp_path):
    assert ROBOLECTRIC.exists(), "run `make test`"
    geoip = write_asn_file(tmp_path / "asn.mmdb", {topology.device.ipv4: "Lab ISP"})
    host = topology["plain"].spare.ipv4
    options = ["--grpc", f"{host}:0", "--http", f"{host}:0", "--geoip", geoip]

    with study_server(tmp_path / "data", *options, namespace=INTERNET) as link:
        phones = [ROBOLECTRIC, f"-Dpingless.link={link}", "org.pingless.android.lab.ServiceLabTest"]
        subprocess.run(phones, check=True, timeout=900)
        summary = [pingless, "summary", "--data", tmp_path / "data", "--by", "app,domain,network,isp", "--format=json"]
        groups = {(row["app"], row["domain"]): row for row in json.loads(subprocess.check_output(summary))}

    # Each of the two Android versions is a device. What came before consent, and the browser's site, stayed behind.
    assert groups.keys() == {("com.example.news", "far.example.com"), ("com.example.browser", None), (None, None)}
    assert {(row["network"], row["isp"], row["devices"]) for row in groups.values()} == {("wifi", "Lab ISP", 2)}
    news = groups["com.example.news", "far.example.com"]
    assert news["samples"] == 8
    assert news["median_ms"] == pytest.approx(topology["far"].rtt_ms, rel=0.5)
