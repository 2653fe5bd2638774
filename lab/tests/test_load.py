"""Attempts say how busy the link was, and flows keep their bytes. lab/bench judges how exact the times are."""

import select
import socket
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from labnet.bottleneck import bottleneck, port_of, relayed_apps, transfer
from labnet.namespaces import INTERNET

SIZE = 1_500_000


@pytest.fixture(scope="module")
def run(topology, tmp_path_factory):
    """One run: a connect on a quiet link, one in the midst of a download and of an upload, and a few datagrams."""
    folder, ports = tmp_path_factory.mktemp("load"), {}
    with relayed_apps(folder, topology["near"].spare.ipv4) as apps, bottleneck(20, 100):

        def listener(name):
            made = apps.listener()
            ports[name] = port_of(made)
            return made

        def connect_late_in(direction):
            def connect(received):
                if received > 1_100_000 and f"during {direction}" not in ports:
                    with apps.connected(listener(f"during {direction}")):
                        pass

            return connect

        with apps.connected(listener("quiet")):
            pass
        with apps.connected(listener("download")) as (app, server):
            transfer(server, app, SIZE, after_reading=connect_late_in("download"))
            server.close()
            assert app.recv(1) == b""
        with apps.connected(listener("upload")) as (app, server):
            transfer(app, server, SIZE, after_reading=connect_late_in("upload"))
        with INTERNET.socket(kind=socket.SOCK_DGRAM) as peer, apps.namespace.socket(kind=socket.SOCK_DGRAM) as app:
            peer.bind((apps.server, 0))
            peer.settimeout(10)
            ports["datagrams"] = port_of(peer)
            app.sendto(bytes(300), peer.getsockname())
            peer.sendto(bytes(700), peer.recvfrom(300)[1])
            assert select.select([app], [], [], 10)[0]
    (store,) = (folder / "state").glob("*.sqlite")
    return SimpleNamespace(apps=apps, ports=ports, store=store)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("quiet", ("idle", None)), ("during download", ("heavy", "download")), ("during upload", ("heavy", "upload"))],
)
def test_an_attempt_has_the_links_load(run, name, expected):
    (attempt,) = run.apps.attempts(run.ports[name])
    assert (attempt["load"], attempt.get("load_direction")) == expected


def test_each_flow_has_its_bytes_and_a_large_transfer_its_speed(run):
    flows = {name: run.apps.flow(run.ports[name]) for name in ("download", "upload", "datagrams")}
    carried = {name: (flow["protocol"], flow["bytes_up"], flow["bytes_down"]) for name, flow in flows.items()}
    assert carried == {"download": ("tcp", 0, SIZE), "upload": ("tcp", SIZE, 0), "datagrams": ("udp", 300, 700)}
    speeds = {name: [key for key in flow if key.endswith("_kbps")] for name, flow in flows.items()}
    assert speeds == {"download": ["download_kbps"], "upload": ["upload_kbps"], "datagrams": []}


def test_a_transfer_is_stored_with_a_step_of_speed_and_is_no_line_among_the_attempts(run):
    assert {record["kind"] for record in run.apps.records} == {"tcp"}
    with closing(sqlite3.connect(run.store)) as store:
        steps = dict(store.execute("SELECT port, goodput_kbps FROM record WHERE goodput_kbps IS NOT NULL"))
        assert store.execute("SELECT sum(bytes_up + bytes_down) FROM flow").fetchone() == (2 * SIZE + 1000,)
    assert steps.keys() == {run.ports["download"], run.ports["upload"]}
    for direction in ("download", "upload"):
        step = steps[run.ports[direction]]
        assert str(step).rstrip("0") in ("1", "25", "5")
        assert step <= run.apps.flow(run.ports[direction])[f"{direction}_kbps"] < 2.5 * step
