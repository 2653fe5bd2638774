"""Prints each of Pingless's figures beside its peers and its target."""

import argparse
import os
import platform
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path

from pingless.errors import PinglessError

from bench.agent.__main__ import SECTIONS as AGENT_PARTS
from bench.report import table
from bench.server.frame import Figure, Run

# Each is a module of `bench.server` with a function of its name.
PARTS = [
    "ingest",
    "phones",
    "crowd",
    "calibration",
    "analysis",
    "reports",
    "importing",
    "dashboards",
    "incidents",
    "results",
    "archive",
    "tenfold",
]

_LAB = Path(__file__).parents[2] / "build/bin/pingless-lab"


def run_server_parts(names: list[str], quick: bool) -> None:
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    print(
        f"Synthetic data on Linux {platform.release()}, {platform.machine()}, {len(os.sched_getaffinity(0))} cores,"
        f" load {os.getloadavg()[0]:.1f}."
    )
    for name in names:
        part: Callable[[Run], Iterable[Figure]] = getattr(import_module(f"bench.server.{name}"), name)
        print(f"\n{name.title()}", flush=True)
        with tempfile.TemporaryDirectory(prefix="pingless-bench-") as folder:
            print(table(list(part(Run(quick, Path(folder))))), flush=True)


def main() -> None:
    known = [*AGENT_PARTS, *PARTS]
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="short runs on less data, for tuning")
    arguments = parser.parse_args()
    chosen = arguments.parts or known
    for name in set(chosen) - set(known):
        parser.error(f"no such part: {name}")
    status = 0
    try:
        if in_lab := [name for name in chosen if name in AGENT_PARTS]:
            options = ["--quick"] if arguments.quick else []
            status = subprocess.call([_LAB, "--", sys.executable, "-m", "bench.agent", *options, *in_lab])
        if on_server := [name for name in chosen if name in PARTS]:
            print(end="\n" if in_lab else "")
            run_server_parts(on_server, arguments.quick)
    except (PinglessError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
    sys.exit(status)


if __name__ == "__main__":
    main()
