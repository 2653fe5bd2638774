"""The bytes that a phone's day of calls to its study takes, from a capture of the agent's own code."""

import math
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import dpkt

from bench.agent.capture import Frame, capture_frames
from labnet.certificates import Chain
from labnet.geoip import write_asn_file
from labnet.namespaces import INTERNET, Command, background
from labnet.programs import built
from labnet.study import study_server
from labnet.topology import LabError, Topology

_PORT, _INNER_PORT = 7000, 7001
_MTU = 1500
# The part of deploy/images/Caddyfile that a phone can see, with a given certificate.
_CADDYFILE = """
{{
    admin off
    persist_config off
    auto_https off
    log {{
        level error
    }}
    servers {{
        protocols h1 h2
    }}
}}
https://:{port} {{
    tls {chain.certificates} {chain.key}
    reverse_proxy h2c://127.0.0.1:{inner_port}
}}
"""


class Connection(NamedTuple):
    call: str
    captured_bytes: int
    charged_bytes: int
    """What the agent counted against the phone's allowance."""


def live_a_day(topology: Topology, store: Path, chain: Chain, has_proxy: bool) -> list[Connection]:
    """Takes the records of an agent's store through a day on a new phone, in a new study."""
    with tempfile.TemporaryDirectory() as name, _study(topology, Path(name), chain, has_proxy) as link:
        java: Command = [built("tools/jdk/lib/jvm/bin/java"), "-XX:TieredStopAtLevel=1", "-cp", f"{built('lab/lib')}/*"]
        command: Command = [*java, "org.pingless.lab.PhoneDay", store, name, link, chain.authority]
        with capture_frames() as frames:
            calls = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
            # The last connection is still closing.
            time.sleep(1)
    sizes = _bytes_by_connection(frames)
    # Joining follows the terms, and takes two connections: to enrol and to attest.
    sizes[1:3] = [sum(sizes[1:3])]
    if len(sizes) != len(calls):
        raise LabError(f"the capture has {len(sizes)} connections for {len(calls)} calls")
    return [
        Connection(call, size, int(charged)) for (call, charged), size in zip(map(str.split, calls), sizes, strict=True)
    ]


@contextmanager
def _study(topology: Topology, folder: Path, chain: Chain, has_proxy: bool) -> Iterator[str]:
    address = topology["near"].spare.ipv4
    networks = write_asn_file(folder / "asn.mmdb", {topology.device.ipv4: "Synthetic Telecom AG"})
    options = ["--http", "127.0.0.1:0", "--geoip", str(networks)]
    with ExitStack() as stack:
        if has_proxy:
            options += ["--grpc", f"127.0.0.1:{_INNER_PORT}", "--trusted-proxy", "127.0.0.1"]
            options += ["--public-url", f"https://{address}:{_PORT}"]
            (folder / "Caddyfile").write_text(_CADDYFILE.format(chain=chain, port=_PORT, inner_port=_INNER_PORT))
            caddy: Command = [built("tools/services/bin/caddy"), "run", "--config", folder / "Caddyfile"]
            stack.enter_context(background(INTERNET.command("env", f"XDG_DATA_HOME={folder}", *caddy)))
        else:
            options += ["--grpc", f"{address}:{_PORT}", "--tls-cert", str(chain.certificates)]
            options += ["--tls-key", str(chain.key)]
        yield stack.enter_context(study_server(folder / "study", *options, namespace=INTERNET))


def _bytes_by_connection(frames: list[Frame]) -> list[int]:
    """Both directions, with IP and TCP headers, in the order in which the connections began."""
    sizes: defaultdict[int, int] = defaultdict(int)
    for _, frame in frames:
        packet = dpkt.ethernet.Ethernet(frame).data
        if isinstance(segment := packet.data, dpkt.tcp.TCP) and _PORT in (segment.sport, segment.dport):
            payload, headers = len(segment.data), len(packet) - len(segment.data)
            # With offloads, one frame stands for several packets.
            packets = max(1, math.ceil(payload / (_MTU - headers)))
            sizes[segment.sport + segment.dport - _PORT] += payload + packets * headers
    return list(sizes.values())
