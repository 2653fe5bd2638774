"""Simulated devices, their batches, and a real `pingless serve` for them to call."""

import hashlib
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import grpc
import numpy as np
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pingless.errors import PinglessError
from pingless.storage.database import Database
from pingless.v1 import record_pb2 as record
from pingless.v1 import session_pb2 as session
from pingless.v1 import study_pb2 as pb
from pingless.v1.batch_pb2 import App, Batch, Clock, Columns, Coverage
from pingless.v1.study_pb2_grpc import StudyServiceStub

from bench.server.frame import PINGLESS_COMMAND, Run
from labnet.certificates import Chain
from labnet.geoip import write_asn_file

_HOSTING_NETWORKS = 200
_BOOT = 1
# The devices enrol now, and a server takes no records from over a day before that.
_SPAN_S = 43_200
_BOOTED_S = int(time.time()) - 2 * 86400


class Variety(NamedTuple):
    """How long a batch's records span, and how many of each thing they name."""

    span_s: int
    servers: int
    networks: int
    apps: int
    sessions: int


AN_HOUR = Variety(span_s=3600, servers=35, networks=10, apps=15, sessions=2)


def unnumbered_batch(count: int, seed: int, variety: Variety | None = None) -> bytes:
    """DNS, TLS and QUIC records. By default they are half a day's, with a new server for every tenth record."""
    chance = np.random.default_rng(seed)
    span_s, servers, networks, apps, sessions = variety or (_SPAN_S, max(count // 10, 1), _HOSTING_NETWORKS, 30, 10)
    kind = chance.choice([record.KIND_DNS, record.KIND_TCP, record.KIND_QUIC], count, p=[0.35, 0.5, 0.15])
    is_dns, server = kind == record.KIND_DNS, chance.integers(1, servers + 1, count)
    start_s = _BOOTED_S + 2 * 86400 - span_s
    rtt_us = chance.lognormal(10.3, 0.6, count).astype(int)
    one = np.ones(count, int)
    columns = {
        "time_delta_s": np.diff(start_s + np.sort(chance.integers(0, span_s, count)), prepend=0),
        "clock": one,
        "session": np.sort(chance.integers(1, sessions + 1, count)),
        "kind": kind,
        "outcome": one * record.OUTCOME_OK,
        "flags": (chance.random(count) < 0.02) * record.FLAG_RETRANSMITTED,
        "app": server % apps + 1,
        "domain": server,
        "domain_source": np.where(is_dns, record.DOMAIN_SOURCE_QUESTION, record.DOMAIN_SOURCE_SNI),
        "address": np.where(is_dns, 1, server),
        "port": np.where(is_dns, 53, 443),
        "ip_version": one * 4,
        "rtt_us": rtt_us,
        "timing": np.where(kind == record.KIND_TCP, record.TIMING_KERNEL_TCP, record.TIMING_KERNEL_RECEIVE),
        "wait_beyond_rtt_us": chance.integers(100, 2000, count),
        "dns_type": is_dns * 1,
        "resolver_scope": is_dns * record.RESOLVER_SCOPE_PUBLIC,
        "tls_version": ~is_dns * record.TLS_VERSION_1_3,
        "resumption": ~is_dns * chance.integers(1, 3, count),
        "tls_first_byte_us": ~is_dns * (rtt_us + chance.integers(500, 5000, count)),
        "tls_handshake_us": ~is_dns * (rtt_us + chance.integers(5000, 20_000, count)),
        "quic_version": (kind == record.KIND_QUIC) * 1,
    }
    hosts = chance.integers(0, networks << 8, servers).tolist()
    return Batch(
        agent_version="0.1.0",
        record_count=count,
        columns=Columns(**{name: values.tolist() for name, values in columns.items()}),
        strings=[f"api{host}.service{host % 97}.example" for host in hosts],
        addresses=[(ip_address("198.18.0.0") + host).packed for host in hosts],
        apps=[App(name=f"org.example.app{i}", version="12.3.4", kind=record.OWNER_KIND_APP) for i in range(apps)],
        sessions=[
            session.Session(
                id=seed * 10 + i + 1,
                network=session.NETWORK_TYPE_CELLULAR,
                radio=session.RADIO_4G,
                carrier_code="00101",
                signal_dbm=-90,
            )
            for i in range(sessions)
        ],
        clocks=[Clock(boot=_BOOT, boot_time_s=_BOOTED_S)],
        coverage=[
            Coverage(session=i + 1, clock=1, start_s=start_s + i * span_s // sessions, duration_s=span_s // sessions)
            for i in range(sessions)
        ],
    ).SerializeToString()


@dataclass(frozen=True)
class Server:
    address: str
    pid: int
    # The URL of its web pages.
    site: str
    # What to trust, if it has TLS.
    authority: Path | None

    def channel(self) -> grpc.Channel:
        """A connection of its own, compressed as an agent's is."""
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        return grpc.insecure_channel(self.address, options, grpc.Compression.Gzip)


@contextmanager
def serving(run: Run, database: Database, *options: str, chain: Chain | None = None) -> Iterator[Server]:
    command = [
        PINGLESS_COMMAND,
        "serve",
        "--database-url",
        database.shared_conninfo,
        "--geoip",
        _asn_file(run),
        *options,
        *(["--tls-cert", chain.certificates, "--tls-key", chain.key] if chain else []),
    ]
    addresses = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    # No setting of the user's own server applies.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PINGLESS_")}
    log = run.folder / "serve.log"
    with (
        log.open("a") as errors,
        subprocess.Popen(
            [*map(str, command), *addresses], env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):
        try:
            link = process.stdout.readline() if process.stdout else ""
            if not link:
                raise PinglessError(f"the server did not start: {log.read_text().strip()}")
            urls = parse_qs(urlsplit(link.split()[1]).query)
            authority = chain.authority if chain else None
            yield Server(urlsplit(urls["grpc"][0]).netloc, process.pid, urls["web"][0], authority)
        finally:
            process.terminate()


def _asn_file(run: Run) -> Path:
    path = run.folder / "asn.mmdb"
    if not path.exists():
        clouds = {f"198.18.{i}.0/24": f"Synthetic Cloud {i}" for i in range(_HOSTING_NETWORKS)}
        write_asn_file(path, clouds | {"127.0.0.0/8": "Synthetic Mobile"})
    return path


class Device:
    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._public_key = self._key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self._batches = 0
        self._network = session.Session()

    def identify_network(self, stub: StudyServiceStub) -> None:
        """Its later uploads have the ISP and its proof in each session."""
        salt, own_id = os.urandom(10), hashlib.sha256(self._public_key).digest()[:16]
        commitment = hashlib.sha256(b"pingless.v1.network\0" + own_id + salt).digest()
        answer = stub.IdentifyNetwork(pb.IdentifyNetworkRequest(commitment=commitment))
        self._network = session.Session(isp=answer.isp, isp_proofs=[salt + answer.seal])

    def enrol_request(self, consent_version: str) -> pb.EnrolRequest:
        code_hash = hashlib.sha256(self._public_key).digest()
        enrolment = pb.Enrolment(consent_version=consent_version, platform="android", withdrawal_code_hash=code_hash)
        return pb.EnrolRequest(enrolment=self._signed("enrol", enrolment.SerializeToString()))

    def upload_request(self, unnumbered: bytes) -> pb.UploadRequest:
        self._batches += 1
        batch = Batch.FromString(unnumbered)
        batch.number = self._batches
        for each in batch.sessions:
            each.MergeFrom(self._network)
        upload = pb.Upload(batch=batch.SerializeToString(), boot=_BOOT, since_boot_s=int(time.time()) - _BOOTED_S)
        return pb.UploadRequest(upload=self._signed("upload", upload.SerializeToString()))

    def _signed(self, purpose: str, payload: bytes) -> pb.Signed:
        signature = self._key.sign(f"pingless.v1.{purpose}\0".encode() + payload, ec.ECDSA(hashes.SHA256()))
        return pb.Signed(public_key=self._public_key, payload=payload, signature=signature)


def enrolled(server: Server, count: int) -> list[Device]:
    devices = [Device() for _ in range(count)]
    with server.channel() as channel:
        stub = StudyServiceStub(channel)
        consent_version = stub.GetStudy(pb.GetStudyRequest()).consent_version
        for device in devices:
            stub.Enrol(device.enrol_request(consent_version))
            device.identify_network(stub)
    return devices


def stored_rows(database: Database) -> int:
    with database.connect() as connection:
        ((count,),) = connection.execute("SELECT count(*) FROM measurements")
    return int(count)
