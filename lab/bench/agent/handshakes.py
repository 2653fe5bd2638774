"""The app of the accuracy section. Usage: python -m bench.agent.handshakes COUNT idle|busy

Makes COUNT connections and COUNT queries, and prints as JSON how long each took by its own clock.
"""

import json
import multiprocessing
import socket
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial

import dns.message

from bench.agent.load import PACED_PORT
from labnet.topology import Topology, load_topology

FIRST_PORT = 10_000
"""Each connection has a port of its own and each query a name, which is how records and packets are matched."""

_WORKERS = 4


def _connect_and_ask(topology: Topology, number: int) -> dict[str, float]:
    version, family = (4, socket.AF_INET) if number % 2 else (6, socket.AF_INET6)
    name = f"q{number}.{topology['near'].domain}"
    query = dns.message.make_query(name, "A").to_wire()
    server, resolver = topology["near"].spare.address(version), topology["resolver"].server.address(version)
    with socket.socket(family) as stream, socket.socket(family, socket.SOCK_DGRAM) as datagrams:
        datagrams.connect((resolver, 53))
        datagrams.settimeout(10)
        began = time.perf_counter()
        stream.connect((server, FIRST_PORT + number))
        connected = time.perf_counter()
        datagrams.send(query)
        datagrams.recv(512)
        answered = time.perf_counter()
    return {str(FIRST_PORT + number): (connected - began) * 1000, name: (answered - connected) * 1000}


def _start_download(topology: Topology) -> Callable[[Callable[[], bool]], float]:
    """Brings a 200 Mb/s download up to speed. The result goes on with it until told to stop, and returns Mb/s."""
    connection = socket.create_connection((topology["near"].server.ipv4, PACED_PORT), timeout=10)
    connection.sendall(b"25000 1000 1000000")
    buffer = bytearray(1 << 20)

    def download(finished: Callable[[], bool]) -> float:
        began, received = time.perf_counter(), 0
        while not finished():
            received += connection.recv_into(buffer)
        return received * 8 / (time.perf_counter() - began) / 1e6

    up_to_speed = time.monotonic() + 1
    download(lambda: time.monotonic() > up_to_speed)
    return download


def report_times(shake_hands: Callable[[Topology, int], Mapping[str, object]]) -> None:
    """Reads COUNT and the load from the command line, calls `shake_hands` for each number, and prints the JSON."""
    count, busy = int(sys.argv[1]), sys.argv[2] == "busy"
    topology = load_topology()
    # Processes, since a thread's clock would include its wait for the interpreter's lock.
    with multiprocessing.Pool(_WORKERS) as pool:
        download = _start_download(topology) if busy else None
        results = pool.map_async(partial(shake_hands, topology), range(count))
        megabits = download(results.ready) if download else 0
        times = {key: value for result in results.get() for key, value in result.items()}
    json.dump({"times_ms": times, "download_megabits": megabits}, sys.stdout)


if __name__ == "__main__":
    report_times(_connect_and_ask)
