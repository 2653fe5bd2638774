"""The engine as the app has it, on a TUN without offloads, in the host of `platforms/host`."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bench.process import Process
from labnet.namespaces import Command, background
from labnet.topology import LabError

HOTSPOT, ART, INTERPRETED = "HotSpot", "ART", "ART, interpreted"

_ROOT = Path(__file__).parents[3]
_JARS = _ROOT / "build/platforms/gradle/jvm/*"
_DALVIKVM = _ROOT / "platforms/art/dalvikvm.sh"
RUNTIMES: dict[str, Command] = {
    HOTSPOT: [_ROOT / "build/tools/jdk/lib/jvm/bin/java", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", _JARS],
    ART: [_DALVIKVM],
    INTERPRETED: [_DALVIKVM, "-Xusejit:false"],
}


def are_built() -> bool:
    return (_ROOT / "build/platforms/native").exists() and (_ROOT / "build/pingless.apk").exists()


@contextmanager
def engine_host(runtime: str, client: Process, mtu: int, log: IO[str]) -> Iterator[Process]:
    """Carries the traffic of the client's network namespace."""
    with background([*RUNTIMES[runtime], "org.pingless.platforms.EngineHostKt", "{}"], stderr=log) as host:
        assert host.stdout
        if not host.stdout.readline():
            raise LabError(f"the engine did not start on {runtime}: {Path(log.name).read_text().strip()}")
        # The host prints its records, and would stop measuring once the pipe was full.
        threading.Thread(target=host.stdout.read, daemon=True).start()
        subprocess.run(["ip", "link", "set", "tun0", "netns", str(client.pid)], check=True)
        subprocess.run(
            ["nsenter", f"--net=/proc/{client.pid}/ns/net", "ip", "-batch", "-"],
            input=f"link set tun0 mtu {mtu} up\naddress add 192.0.2.2/32 dev tun0\nroute add default dev tun0\n",
            text=True,
            check=True,
        )
        yield Process(host.pid)
