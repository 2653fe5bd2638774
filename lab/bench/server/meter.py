"""What a whole command costs."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from pingless.errors import PinglessError

# A child's peak memory starts from its parent's, so a small process stands between.
_METER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024, file=sys.stderr)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def cost_of(program: Path, *arguments: str | Path) -> Cost:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PINGLESS_"))}
    command = [sys.executable, "-S", "-c", _METER, program, *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    *messages, measured = result.stderr.splitlines()
    if result.returncode:
        raise PinglessError(f"{program.name} {arguments[0]} failed: {' '.join(messages[-1:])}")
    seconds, peak_bytes = map(float, measured.split())
    return Cost(seconds, peak_bytes / 1e6, result.stdout)
