"""How many bytes a record costs on the wire, in a real upload of varied traffic."""

import gzip
import itertools
import json
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

import dns.message
import dns.rdatatype
import dns.rrset
import dpkt

from bench.agent.capture import capture_frames
from bench.agent.contenders import PINGLESS
from bench.agent.upload_world import World, make_world
from bench.report import Figure, Settings, Target
from labnet.namespaces import INTERNET
from labnet.nginx import nginx
from labnet.programs import Agent, Record
from labnet.quic_server import quic_servers
from labnet.study import study_server
from labnet.topology import LabError, load_topology

_STUDY_PORT = 7000
_APPS_AT_ONCE, _VISITS_PER_START = 12, 80


@contextmanager
def _resolver(world: World) -> Iterator[None]:
    finished = Event()

    def serve() -> None:
        while not finished.is_set():
            with suppress(TimeoutError):
                query, client = link.recvfrom(4096)
                answer = dns.message.make_response(dns.message.from_wire(query), recursion_available=True)
                (question,) = answer.question
                addresses = world.sites[question.name.to_text(omit_final_dot=True)].addresses
                if (":" in addresses[0]) == (question.rdtype == dns.rdatatype.AAAA):
                    answer.answer.append(dns.rrset.from_text_list(question.name, 60, "IN", question.rdtype, addresses))
                link.sendto(answer.to_wire(), client)

    with INTERNET.socket(kind=socket.SOCK_DGRAM) as link, ThreadPoolExecutor(1) as thread:
        link.bind((world.resolver, 53))
        link.settimeout(0.2)
        serving = thread.submit(serve)
        try:
            yield
        finally:
            finished.set()
            serving.result()


@contextmanager
def _servers(world: World) -> Iterator[None]:
    def addresses(*protocols: str) -> set[str]:
        return {each for site in world.sites.values() if site.protocol in protocols for each in site.addresses}

    def change_addresses(verb: str) -> None:
        everywhere = {world.resolver} | addresses("tls13", "tls12", "http", "quic")
        lines = (f"address {verb} {each}/{'128' if ':' in each else '32'} dev lo\n" for each in everywhere)
        INTERNET.run("ip", "-batch", "-", stdin="".join(lines))

    def listen(port: str, *protocols: str) -> str:
        return "".join(f"listen {f'[{each}]' if ':' in each else each}:{port};" for each in addresses(*protocols))

    with ExitStack() as stack:
        change_addresses("add")
        stack.callback(change_addresses, "delete")
        listening = listen("443 ssl", "tls13", "tls12") + listen("80", "http")
        stack.enter_context(nginx(f"access_log off; server {{ {listening} return 200; }}"))
        stack.enter_context(quic_servers(*addresses("quic")))
        stack.enter_context(_resolver(world))
        yield


def _use_apps(agent: Agent, world: World, folder: Path) -> list[Record]:
    """An app is known by its executable, so each one is Python under another name."""
    python = Path(shutil.copy(sys.executable, folder / "python"))
    lines = []
    for app, names in world.visits.items():
        (folder / app).hardlink_to(python)
        visits = [f"{name}={world.sites[name].protocol}" for name in names]
        for first in range(0, len(visits), _VISITS_PER_START):
            lines.append(f"./{app} -m bench.agent.upload_app {' '.join(visits[first : first + _VISITS_PER_START])}\n")
    random.Random(1).shuffle(lines)
    libraries = ":".join(str(Path(each).resolve()) for each in sys.path)
    prefix = sys.base_prefix
    environment = [f"PYTHONHOME={prefix}", f"LD_LIBRARY_PATH={prefix}/lib", f"PYTHONPATH={libraries}"]
    command = ["env", "-C", str(folder), "xargs", "-L1", f"-P{_APPS_AT_ONCE}", "env", *environment]
    return agent.run(*command, options=["--dns", world.resolver], stdin="".join(lines), timeout=900).checked().records


def _spread_over_hours(agent: Agent, records: list[Record]) -> float:
    """Gives the stored records and `records` the times of a phone's day, in bursts. Returns the hours spanned."""
    chance = random.Random(1)
    means_s = chance.choices((0.2, 10, 200), (70, 24, 6), k=len(records))
    ages_s = list(itertools.accumulate(chance.expovariate(1 / mean) for mean in means_s))
    now = time.time()
    times_s = [int(now - age) for age in reversed(ages_s)]
    with closing(sqlite3.connect(agent.state / "store.sqlite")) as store, store:
        ids = [row[0] for row in store.execute("SELECT id FROM record ORDER BY time_ms, id")]
        store.executemany("UPDATE record SET time_ms = 1000 * ? WHERE id = ?", zip(times_s, ids, strict=True))
    records.sort(key=lambda record: record["time"])
    for record, time_s in zip(records, times_s, strict=True):
        record["time"] = datetime.fromtimestamp(time_s, UTC).strftime("%FT%TZ")
    return ages_s[-1] / 3600


def _call(agent: Agent, *arguments: str) -> str:
    return subprocess.run(agent.command(*arguments), check=True, stdout=subprocess.PIPE, text=True).stdout


def upload(settings: Settings) -> Iterator[Figure]:
    topology = load_topology()
    world = make_world(topology.scattered, settings.visits)
    options = ("--grpc", f"{topology['near'].spare.ipv4}:{_STUDY_PORT}", "--http", "127.0.0.1:0")
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        agent = Agent(folder / "device")
        link = stack.enter_context(study_server(folder / "study", *options, namespace=INTERNET))
        _call(agent, "join", link, "--yes")
        with _servers(world):
            records = _use_apps(agent, world, folder)
        hours = _spread_over_hours(agent, records)
        with capture_frames() as frames:
            said = _call(agent, "upload")
    if said.replace(",", "") != f"Uploaded {len(records)} records.\n":
        raise LabError(f"there were {len(records)} records, but the agent said: {said.strip()}")

    packets = [dpkt.ethernet.Ethernet(frame).data for _, frame in frames]
    packets = [each for each in packets if isinstance(each.data, dpkt.tcp.TCP)]
    packets = [each for each in packets if _STUDY_PORT in (each.data.sport, each.data.dport)]
    payload_bytes = sum(len(packet.data.data) for packet in packets)
    lines = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()
    kinds = Counter("TLS" if "tls_first_byte_ms" in record else record["kind"].upper() for record in records)
    apps, domains, addresses = (len({each[key] for each in records if key in each}) for key in ("app", "domain", "ip"))
    note = (
        f"{len(records):,} records ({', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())}) of {apps}"
        f" apps, {domains} domains and {addresses} addresses.\nThe handshakes and the upload are real; the names,"
        f" distances and times of day ({hours:.0f} hours) are synthetic."
    )
    sizes = {PINGLESS: payload_bytes, "gzipped JSON lines": len(gzip.compress(lines)), "JSON lines": len(lines)}
    yield Figure("Bytes a record", {key: size / len(records) for key, size in sizes.items()}, 1, Target(16), note)
    yield Figure("With TCP and IP headers", {PINGLESS: sum(map(len, packets)) / len(records)}, 1)
