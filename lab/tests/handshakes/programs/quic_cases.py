"""Makes QUIC connections of every sort, and prints the client's own account of each by name."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from aioquic.quic.packet import QuicProtocolVersion

from labnet import mvfst
from labnet.quic_client import QuicCall, call_over_quic
from labnet.quic_server import QuicPort
from labnet.topology import load_topology

V1, V2 = QuicProtocolVersion.VERSION_1, QuicProtocolVersion.VERSION_2
LONG_HELLO = ["echo", *(f"{number}".ljust(200, "x") for number in range(12))]

topology = load_topology()
calls = {}
mvfst.teach_aioquic()


def new(case, path="distant", arrange_hello=list, **settings):
    calls[case] = QuicCall(f"{case}.{topology[path].domain}", settings, arrange_hello)
    return calls[case]


def call(case, port=QuicPort.ECHO, path="distant", ip_version=4, patience=30, **settings):
    call_over_quic((topology[path].spare.address(ip_version), port), new(case, path, **settings), patience=patience)


def resume(case, port, **settings):
    """A ticket is good only for the name that it was issued to."""
    call(case, port, **settings)
    first = calls[f"{case}-first"] = calls[case]
    call(case, port, session_ticket=first.ticket, **settings)


def successes():
    call("v1", supported_versions=[V1])
    call("v2", supported_versions=[V2], ip_version=6)
    call("compatible", original_version=V1, supported_versions=[V2, V1])
    call("incompatible", QuicPort.ONLY_VERSION_1, supported_versions=[V2, V1])
    call("retry", QuicPort.RETRY)
    call("retry-v2", QuicPort.RETRY, supported_versions=[V2])
    call("reversed", alpn_protocols=LONG_HELLO, arrange_hello=lambda datagrams: datagrams[::-1])
    call_over_quic((topology["distant"].spare.ipv4, QuicPort.ECHO), *(new(f"shared-{each}") for each in "abc"))


def resumptions():
    resume("resumed", QuicPort.ECHO)
    resume("resumed-v2", QuicPort.ECHO, supported_versions=[V2])
    resume("declined", QuicPort.FORGETFUL)


def metas():
    for number in mvfst.SALTS:
        call(f"{number:x}", QuicPort.MVFST, supported_versions=[number])


def losses():
    call("half-lost", path="drop-first")
    call("lost", QuicPort.DEAF, initial_rtt=0.25)
    call("lost-retry", QuicPort.DEAF_RETRY, initial_rtt=0.25)
    call("silence", path="black-hole", initial_rtt=0.1, patience=3.5)
    call("impatient", path="black-hole", patience=0.1)


def refusals():
    call("closed", 9)
    call("no-host", path="no-host", patience=2)
    call("no-version", QuicPort.ONLY_VERSION_1, supported_versions=[V2])
    call("no-protocol", alpn_protocols=["unheard-of"])


with ThreadPoolExecutor(5) as threads:
    list(threads.map(lambda lane: lane(), [successes, resumptions, metas, losses, refusals]))
print(json.dumps({case: asdict(each.account) for case, each in calls.items()}))
