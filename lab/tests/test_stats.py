"""`pingless-agent stats` names a real trouble in the lab, and counts each app's data."""

import subprocess
import time

from labnet.bottleneck import bottleneck, relayed_apps, transfer
from labnet.programs import Agent

SIZE = 5_000_000


def test_a_long_queue_is_named_and_kept_out_of_the_headline(topology, tmp_path):
    with relayed_apps(tmp_path, topology["near"].spare.ipv4) as apps, bottleneck(10, 400):
        listener = apps.listener("cubic")
        with apps.handshakes(apps.listener()):
            time.sleep(1)
            with apps.connected(listener) as (app, server):
                transfer(server, app, SIZE)
    printed = subprocess.check_output(Agent(tmp_path / "state").command("stats"), text=True)
    times, data, load, answer = printed.split("\n\n")
    assert float(times.split()[-2]) < 60
    assert f"{SIZE:,}" in data
    assert load.splitlines()[1].split()[0] == "download"
    assert answer.startswith("Your connection lags during downloads.")
