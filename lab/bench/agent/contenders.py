"""The load generator's client behind each relay."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from bench.agent.engine_hosts import RUNTIMES, engine_host
from bench.agent.load import compiled
from bench.process import Process
from labnet.namespaces import Command, background
from labnet.programs import Agent
from labnet.topology import LabError

PINGLESS, PASTA, SLIRP, DIRECT = CONTENDERS = ("Pingless", "pasta", "slirp4netns", "direct")
BASELINE = "baseline"
"""Another build of Pingless, whose launcher PINGLESS_BASELINE names."""
OUR_OWN = (PINGLESS, BASELINE, *RUNTIMES)
LINK_MTU = 1500
"""The lab's, and so Pingless's default."""
LARGE_MTU = 10000
"""Android's largest. The peers are at their best with it."""

STALL_SECONDS = 0.2
"""Linux's shortest retransmission timeout."""

# Without `none`, pasta would also scan for ports to forward, once a second.
_NO_FORWARDING = ["-t", "none", "-u", "none", "-T", "none", "-U", "none"]
_PEERS: dict[str, Callable[[str, str], Command]] = {
    PASTA: lambda pid, mtu: ["pasta", "--foreground", "--config-net", "--ipv4-only", "-m", mtu, *_NO_FORWARDING, pid],
    SLIRP: lambda pid, mtu: ["slirp4netns", "--configure", "--mtu", mtu, pid, "tap0"],
}


@dataclass(frozen=True)
class Round:
    amount: float
    """Bytes, connections, or a median in nanoseconds, depending on the job."""
    seconds: float
    stalled: bool
    cpu_seconds: float = 0
    wake_ups: int = 0


class Contender:
    """One running client, and the relay that carries its traffic. Without `mtu`, Pingless has its default."""

    def __init__(self, name: str, server: str, resources: ExitStack, mtu: int | None = None) -> None:
        self.name = name
        self._mtu = mtu
        self._server = server
        self._resources = resources.enter_context(ExitStack())
        self.relay: Process | None = None
        self._start()

    def run(self, job: str, seconds: float) -> Round:
        if self.relay is None:
            return Round(*self._ask(job, seconds))
        cpu_seconds, sleeps = self.relay.cpu_seconds(), self.relay.sleeps()
        outcome = self._ask(job, seconds)
        wake_ups = sum(self.relay.wake_ups_since(sleeps).values())
        # Work that the relay has put off is its own cost, and must not slow the next contender.
        self.relay.await_rest()
        return Round(*outcome, self.relay.cpu_seconds() - cpu_seconds, wake_ups)

    def _ask(self, job: str, seconds: float) -> tuple[float, float, bool]:
        print(job, seconds, file=self._input, flush=True)
        if not (answer := self._output.readline()):
            if self.name not in _PEERS:
                raise LabError(f"the {job} job failed through {self.name}: {self._complaints()}")
            # A peer that breaks a connection has stalled, and gets a new start.
            self._resources.close()
            self._start()
            raise PeerFailedError(f"the {job} job failed through {self.name}")
        amount, elapsed, longest_pause = map(float, answer.split())
        return amount, elapsed, longest_pause >= STALL_SECONDS

    def _start(self) -> None:
        folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
        self._log = folder / "log"
        log = self._resources.enter_context(self._log.open("w"))
        command: Command = [compiled("load_client"), self._server]
        if self.name in (PINGLESS, BASELINE):
            mtu = ["--mtu", str(self._mtu)] if self._mtu else []
            command = Agent(folder / "state").command("run", *mtu, "--", *command)
            if self.name == BASELINE:
                command = [os.environ["PINGLESS_BASELINE"], *command[1:]]
            # The footprint is read by attaching to the JVM, which the launcher turns off.
            options = os.environ.get("PINGLESS_JAVA_OPTIONS", "")
            command = ["env", f"PINGLESS_JAVA_OPTIONS=-XX:-DisableAttachMechanism {options}", *command]
        elif self.name != DIRECT:
            command = ["unshare", "--map-root-user", "--net", *command]
        process = self._resources.enter_context(_until_end_of_input(command, log))
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        if not (pid := self._output.readline().strip()):
            raise LabError(f"{self.name} did not start: {self._complaints()}")
        self.client = Process(int(pid))

        if self.name in (PINGLESS, BASELINE):
            self.relay = Process(process.pid)
        elif self.name in RUNTIMES:
            self.relay = self._resources.enter_context(engine_host(self.name, self.client, self._mtu or LINK_MTU, log))
        elif self.name in _PEERS:
            command = _PEERS[self.name](pid, str(self._mtu or LARGE_MTU))
            peer = self._resources.enter_context(background(command, stderr=log))
            while not self.client.has_default_route():
                if peer.poll() is not None:
                    raise LabError(f"{self.name} did not start: {self._complaints()}")
                time.sleep(0.01)
            self.relay = Process(peer.pid)
            self.relay.await_rest()

    def _complaints(self) -> str:
        return self._log.read_text().strip()


class PeerFailedError(LabError):
    """A peer lost a connection. It has been started again."""


@contextmanager
def _until_end_of_input(command: Command, stderr: IO[str]) -> Iterator[subprocess.Popen[str]]:
    """Lets the command end by itself, as a killed JVM would leave its attach socket in /tmp."""
    with background(command, stderr=stderr) as process:
        try:
            yield process
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=30)
