"""How many bytes a record costs on the wire, over a phone's day of varied traffic."""

import itertools
import random
import shutil
import socket
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from threading import Event

import dns.message
import dns.rdatatype
import dns.rrset

from bench.agent.contenders import PINGLESS
from bench.agent.upload_day import Connection, live_a_day
from bench.agent.upload_world import World, make_world
from bench.report import Figure, Settings, Target
from labnet.certificates import Chain, write_chain
from labnet.namespaces import INTERNET
from labnet.nginx import nginx
from labnet.programs import Agent, Record
from labnet.quic_server import quic_servers
from labnet.topology import load_topology

_DAY_S = 86_400
# The app makes the first by itself. The others are made on joining, or when the volunteer asks.
_DAILY, _ON_REQUEST = ("Upload", "IdentifyNetwork"), ("GetStudy", "GetPublished")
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


def _spread_over_a_day(store_file: Path) -> None:
    """Gives the stored records the times of a phone's last day, in bursts."""
    chance = random.Random(1)
    with closing(sqlite3.connect(store_file)) as store, store:
        ids = [row[0] for row in store.execute("SELECT id FROM record ORDER BY time_ms, id")]
        means = chance.choices((0.2, 10, 200), (70, 24, 6), k=len(ids))
        moments = list(itertools.accumulate(chance.expovariate(1 / mean) for mean in means))
        start_s = time.time() - _DAY_S
        times_ms = (int(1000 * (start_s + (_DAY_S - 1) * moment / moments[-1])) for moment in moments)
        store.executemany("UPDATE record SET time_ms = ? WHERE id = ?", zip(times_ms, ids, strict=True))


def upload(settings: Settings) -> Iterator[Figure]:
    topology = load_topology()
    world = make_world(topology.scattered, settings.visits)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        agent = Agent(folder / "device")
        with _servers(world):
            records = _use_apps(agent, world, folder)
        store, chain = agent.state / "store.sqlite", write_chain(folder, topology["near"].spare.ipv4)
        _spread_over_a_day(store)
        days = {PINGLESS: live_a_day(topology, store, chain, has_proxy=True)}
        days["without Caddy"] = live_a_day(topology, store, chain, has_proxy=False)
    yield from _figures(days, records, chain)


def _figures(days: dict[str, list[Connection]], records: list[Record], chain: Chain) -> Iterator[Figure]:
    def captured(*calls: str, per: float = 1) -> dict[str, float]:
        return {key: sum(each.captured_bytes for each in day if each.call in calls) / per for key, day in days.items()}

    counts = Counter(each.call for each in days[PINGLESS])
    kinds = Counter("TLS" if "tls_first_byte_ms" in record else record["kind"].upper() for record in records)
    apps, domains, addresses = (len({each[key] for each in records if key in each}) for key in ("app", "domain", "ip"))
    note = (
        f"{len(records):,} records ({', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())}) of {apps}"
        f" apps, {domains} domains and {addresses} addresses, in {counts['Upload']} uploads, from"
        f" {counts['IdentifyNetwork']} networks.\nThe handshakes and the calls are real; the names, distances and times"
        f" of day are synthetic. The certificates take {chain.sent_bytes:,} bytes.\nEach figure has both directions,"
        " with TLS, TCP and IPv4. The study has published nothing."
    )
    yield Figure("Bytes a record, all of a day's calls", captured(*_DAILY, per=len(records)), 1, Target(25), note)
    yield Figure("The uploads alone", captured("Upload", per=len(records)), 1)
    yield Figure("With the terms and published figures too", captured(*_DAILY, *_ON_REQUEST, per=len(records)), 1)
    for call in (*_DAILY, *_ON_REQUEST):
        yield Figure(f"Bytes for each {call}", captured(call, per=counts[call]), 0)
    shares = {key: [100 * each.charged_bytes / each.captured_bytes for each in day] for key, day in days.items()}
    for word, pick in (("least", min), ("most", max)):
        yield Figure(f"The agent's count of a call, % of that, at {word}", {key: pick(shares[key]) for key in days}, 0)
