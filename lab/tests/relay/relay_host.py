"""The relay embedded in a test host (org.pingless.lab.host), with its settings and its TUNs in a case's hands."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from app_spaces import Space
from streams import PATIENCE, wait_until

from labnet.topology import load_topology

ROOT = Path(__file__).resolve().parents[3]
JAVA = [
    ROOT / "build/tools/jdk/lib/jvm/bin/java",
    *("-XX:-UsePerfData", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:MarkSweepDeadRatio=0"),
    *("-cp", ROOT / "build/lab/lib/*"),
]


class RelayHost:
    def __init__(self, space, descriptors, **settings):
        """Takes `descriptors` over and attaches the first. `space` is where the apps are."""
        self.space = space
        self.descriptors = descriptors
        self.process = subprocess.Popen(
            [*JAVA, "org.pingless.lab.host.RelayHostKt", json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
            pass_fds=descriptors,
        )
        for descriptor in descriptors:
            os.close(descriptor)
        self.order("attach", descriptors[0])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.process.kill()
            self.process.stdout.close()

    def order(self, *words):
        """Returns the relay's status afterwards."""
        print(*words, file=self.process.stdin)
        answer = self.process.stdout.readline()
        assert answer, "the relay has died"
        return json.loads(answer)

    def __getitem__(self, counter):
        return self.order("status")[counter]

    def open_descriptors(self):
        return {int(entry.name) for entry in Path(f"/proc/{self.process.pid}/fd").iterdir()}

    def wake_ups(self):
        """How often the relay's thread has gone to sleep."""
        statuses = (file.read_text() for file in Path(f"/proc/{self.process.pid}/task").glob("*/status"))
        status = next(text for text in statuses if "pingless-relay" in text)
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def await_no_connections(self):
        """The relay looks for flows whose reset was lost only when an app connects, so one keeps trying."""

        def is_empty():
            with self.space.socket(socket.AF_INET, socket.SOCK_STREAM) as app:
                app.settimeout(PATIENCE)
                app.connect_ex((load_topology()["plain"].spare.ipv4, 9))
            return self["tcpFlows"] == 0

        wait_until(is_empty)

    def stop(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0


@contextmanager
def hosted_relay(tuns=1, mtu=1500, **settings):
    """A relay whose apps have a namespace of their own. They use tun0; tun1 and so on are spares."""
    with Space(relayed=True) as space:
        descriptors = [space.open_tun(f"tun{number}", mtu) for number in range(tuns)]
        space.route_through("tun0")
        space.call(Path("/proc/sys/net/ipv4/ping_group_range").write_text, "0 0")
        with RelayHost(space, descriptors, **settings) as host:
            yield host
