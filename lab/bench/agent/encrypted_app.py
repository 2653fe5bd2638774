"""The app of the `encrypted` section. Usage: python -m bench.agent.encrypted_app COUNT idle|busy

Makes COUNT handshakes of each protocol, and prints as JSON its own times to the first answer and to its keys.
"""

import functools
import ssl

from bench.agent.handshakes import report_times
from labnet.quic_client import QuicCall, call_over_quic
from labnet.quic_server import QuicPort
from labnet.tls_client import fetch_over_tls, tls_context
from labnet.topology import LabError, Topology

PROTOCOLS = {"tls13": "TLS 1.3", "tls12": "TLS 1.2", "quic": "QUIC"}
"""By how a name begins. Each handshake has a name of its own, which is how records and packets are matched."""

_context = functools.cache(tls_context)


def _shake_hands(topology: Topology, number: int) -> dict[str, tuple[float, float]]:
    path = topology["near"]
    address = path.server.address(4 if number % 2 else 6)
    times = {}
    for prefix, version in (("tls13", ssl.TLSVersion.TLSv1_3), ("tls12", ssl.TLSVersion.TLSv1_2)):
        name = f"{prefix}-{number}.{path.domain}"
        fetch = fetch_over_tls(_context(version), name, (address, 443))
        times[name] = fetch.first_byte_ms, fetch.handshake_ms
    call = QuicCall(f"quic-{number}.{path.domain}")
    call_over_quic((address, QuicPort.ECHO), call)
    if call.account.first_answer_ms is None or call.account.handshake_ms is None:
        raise LabError(f"a QUIC handshake failed: {call.account.error}")
    return times | {call.name: (call.account.first_answer_ms, call.account.handshake_ms)}


if __name__ == "__main__":
    report_times(_shake_hands)
