"""Prints each of Pingless's figures beside its peers and its target. Runs inside the lab."""

import argparse
import os
import platform
import resource
import shutil
import subprocess
import sys
from pathlib import Path

from bench.agent.accuracy import accuracy
from bench.agent.attribution import attribution
from bench.agent.contenders import CONTENDERS, LARGE_MTU, LINK_MTU, SLIRP
from bench.agent.cost import growth, latency, phone, throughput, video
from bench.agent.encrypted import encrypted
from bench.agent.footprint import footprint
from bench.agent.inspection import inspect
from bench.agent.loaded import loaded
from bench.agent.resolver import resolver
from bench.agent.upload import upload
from bench.report import Settings, table
from labnet.topology import LabError, lab_folder

SECTIONS = {
    section.__name__: section
    for section in (
        accuracy,
        encrypted,
        resolver,
        attribution,
        loaded,
        upload,
        throughput,
        latency,
        video,
        growth,
        phone,
        footprint,
        inspect,
    )
}

FULL = Settings(
    contenders=CONTENDERS,
    rounds=7,
    round_seconds=1,
    warm_up_seconds=4,
    idle_seconds=10,
    handshakes=2000,
    runs_per_program=150,
    visits=950,
)
QUICK = Settings(
    contenders=[name for name in CONTENDERS if name != SLIRP],
    rounds=3,
    round_seconds=0.5,
    warm_up_seconds=2,
    idle_seconds=2,
    handshakes=300,
    runs_per_program=20,
    visits=950,
)


def run(sections: list[str], settings: Settings) -> None:
    lab_folder()
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    congestion_control = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    print(
        f"Lab traffic on Linux {platform.release()}, {platform.machine()}, {len(os.sched_getaffinity(0))} cores, load"
        f" {os.getloadavg()[0]:.1f}.\n"
        f"Unless a row says otherwise, the MTU is {LINK_MTU} for Pingless and {LARGE_MTU} for its peers.\n"
        f"Congestion control is {congestion_control}; pasta is {shutil.which('pasta')}."
    )
    for name in sections:
        print(f"\n{name.title()}", flush=True)
        print(table(list(SECTIONS[name](settings))), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="short runs without slirp4netns, for tuning")
    arguments = parser.parse_args()
    for name in set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no such section: {name}")
    try:
        run(arguments.sections or list(SECTIONS), QUICK if arguments.quick else FULL)
    except (LabError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
