"""What the kernel has counted for a process."""

import ctypes
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from labnet.topology import LabError


def _status_field(status: Path, name: str) -> str:
    fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
    return fields[name].split()[0]


@dataclass(frozen=True)
class Process:
    pid: int

    def cpu_seconds(self) -> float:
        """User and system time of all threads, from the scheduler: /proc rounds it to 10 ms."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)) != 0:
            raise LabError(f"process {self.pid} has ended")
        return time.clock_gettime(clock.value)

    def thread_cpu_seconds(self, name: str) -> float:
        return int(Path(f"/proc/{self.pid}/task/{self.thread(name)}/schedstat").read_text().split()[0]) / 1e9

    def sleeps(self) -> dict[int, int]:
        """How often each thread has gone to sleep, by thread id."""
        counts = {}
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                counts[int(task.name)] = int(_status_field(task / "status", "voluntary_ctxt_switches"))
        return counts

    def wake_ups_since(self, earlier: dict[int, int]) -> dict[int, int]:
        return {thread: count - earlier.get(thread, 0) for thread, count in self.sleeps().items()}

    def thread(self, name: str) -> int:
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                if (task / "comm").read_text().strip() == name:
                    return int(task.name)
        raise LabError(f"process {self.pid} has no thread named {name}")

    def resident_bytes(self) -> int:
        return int(_status_field(Path(f"/proc/{self.pid}/status"), "VmRSS")) * 1024

    def packets(self) -> int:
        """Packets received and sent in the process's network namespace."""
        links = [line.split(":")[1].split() for line in Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()[2:]]
        return sum(int(counters[1]) + int(counters[9]) for counters in links)

    def has_default_route(self) -> bool:
        routes = Path(f"/proc/{self.pid}/net/route").read_text().splitlines()[1:]
        return any(route.split()[1] == "00000000" for route in routes)

    def await_rest(self) -> None:
        """Waits, for at most five seconds, until the process uses under 2% of a core."""
        for _ in range(100):
            before = self.cpu_seconds()
            time.sleep(0.05)
            if self.cpu_seconds() - before < 0.001:
                return
