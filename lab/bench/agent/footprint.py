"""Memory and wake-ups with 1,000 idle connections, and allocation under load."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bench.agent.contenders import PINGLESS, Contender, PeerFailedError
from bench.agent.cost import started
from bench.process import Process
from bench.report import Figure, Settings, Target
from labnet.topology import LabError

_RELAY_THREAD = "pingless-relay"
_BUSY_JOBS = ("download", "upload", "tcp-video", "udp-video")
_MB = 1e6
_LARGEST_STACK_KIB = 16 * 1024


def footprint(settings: Settings) -> Iterator[Figure]:
    with started(settings) as contenders:
        relays = {}
        for contender in contenders:
            if contender.relay:
                # An engine that has been busy is the one that a volunteer has.
                for job in _BUSY_JOBS:
                    with suppress(PeerFailedError):
                        contender.run(job, settings.round_seconds)
                contender.run("hold", 0)
                relays[contender.name] = contender.relay

        # The last acknowledgements, look-ups and writes to the store are not idleness.
        time.sleep(settings.warm_up_seconds)
        before = {name: relay.sleeps() for name, relay in relays.items()}
        time.sleep(settings.idle_seconds)
        wake_ups = {name: relay.wake_ups_since(before[name]) for name, relay in relays.items()}
        loops = {name: relay.thread(_RELAY_THREAD) if name == PINGLESS else relay.pid for name, relay in relays.items()}

        in_loop = {name: counts[loops[name]] / settings.idle_seconds for name, counts in wake_ups.items()}
        yield Figure("Idle: wake-ups a second, event loop", in_loop, 1, Target(0))
        in_process = {name: sum(counts.values()) / settings.idle_seconds for name, counts in wake_ups.items()}
        yield Figure("Idle: wake-ups a second, whole process", in_process, 1)
        resident = {name: relay.resident_bytes() / _MB for name, relay in relays.items()}
        yield Figure("Idle: whole process resident, MB", resident, 1)

        for contender in contenders:
            if contender.name == PINGLESS:
                yield from _inside_the_jvm(contender, relays[PINGLESS], settings)


def _inside_the_jvm(agent: Contender, jvm: Process, settings: Settings) -> Iterator[Figure]:
    # The heap comes first, because attaching by JMX adds to it.
    heap = int(_jdk_tool(jvm, "jcmd", str(jvm.pid), "GC.class_histogram")[-1])
    buffers = _resident_buffer_bytes(jvm)
    note = f"Live heap {heap / _MB:.1f} MB, resident packet buffers {buffers / _MB:.1f} MB"
    yield Figure("Idle: live heap and buffers, MB", {PINGLESS: (heap + buffers) / _MB}, 1, Target(12), note)

    allocated = _allocated_bytes(jvm)
    for job in _BUSY_JOBS:
        packets = agent.client.packets()
        # Long enough for a slow stream's packets to outweigh the opening of its flow.
        agent.run(job, 10 if "video" in job else 2)
        earlier, allocated = allocated, _allocated_bytes(jvm)
        per_packet = (allocated - earlier) / (agent.client.packets() - packets)
        note = "The smallest object has 16 bytes; less than that per packet is what opening the flow allocates"
        yield Figure(f"Bytes allocated per packet, {job}", {PINGLESS: per_packet}, 3, Target(1), note)


def _resident_buffer_bytes(jvm: Process) -> int:
    """The relay keeps its buffers in one mapping. It and the threads' small stacks alone refuse huge pages."""
    smaps = Path(f"/proc/{jvm.pid}/smaps").read_text()
    mappings = re.findall(r"^Size: +(\d+) kB.*?^Rss: +(\d+) kB.*?^VmFlags:([^\n]*)", smaps, re.MULTILINE | re.DOTALL)
    sizes = [(int(size), int(resident)) for size, resident, flags in mappings if "nh" in flags.split()]
    size_kib, resident_kib = max(sizes, default=(0, 0))
    if size_kib <= _LARGEST_STACK_KIB:
        raise LabError("cannot find the relay's buffers among the agent's mappings")
    return resident_kib * 1024


def _allocated_bytes(jvm: Process) -> int:
    return int(_jdk_tool(jvm, "java", Path(__file__).with_name("AllocatedBytes.java"), str(jvm.pid), _RELAY_THREAD)[0])


def _jdk_tool(jvm: Process, tool: str, *arguments: str | Path) -> list[str]:
    """Returns the words printed by a tool of the JDK that runs the agent."""
    program = Path(os.path.realpath(f"/proc/{jvm.pid}/exe")).with_name(tool)
    return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout.split()
