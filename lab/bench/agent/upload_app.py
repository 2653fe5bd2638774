"""One app of the `upload` section. Usage: APP -m bench.agent.upload_app NAME=PROTOCOL..."""

import random
import socket
import ssl
import sys

from aioquic.tls import SessionTicket

from labnet.quic_client import QuicCall, call_over_quic
from labnet.quic_server import QuicPort
from labnet.tls_client import fetch_over_tls, tls_context

_LOOK_UP_AGAIN, _OFFER_SESSION = 0.3, 0.6


def main() -> None:
    chance = random.Random(sys.argv[1])
    contexts = {"tls13": tls_context(), "tls12": tls_context(ssl.TLSVersion.TLSv1_2)}
    for context in contexts.values():
        # The lab's certificate does not hold the made-up names.
        context.check_hostname = False
    addresses: dict[str, list[str]] = {}
    sessions: dict[str, ssl.SSLSession | None] = {}
    tickets: dict[str, SessionTicket | None] = {}
    for name, protocol in (visit.split("=") for visit in sys.argv[1:]):
        if name not in addresses or chance.random() < _LOOK_UP_AGAIN:
            addresses[name] = [str(each[4][0]) for each in socket.getaddrinfo(name, 0, type=socket.SOCK_STREAM)]
        address, resumes = chance.choice(addresses[name]), chance.random() < _OFFER_SESSION
        if protocol == "quic":
            ticket = tickets.get(name) if resumes else None
            call = QuicCall(name, {"verify_mode": ssl.CERT_NONE, "session_ticket": ticket})
            call_over_quic((address, QuicPort.ECHO), call)
            if call.account.error is not None:
                sys.exit(f"{name}: {call.account.error}")
            tickets[name] = call.ticket
        elif protocol == "http":
            with socket.create_connection((address, 80)) as stream:
                stream.sendall(b"GET / HTTP/1.0\r\n\r\n")
                stream.recv(4096)
        else:
            session = sessions.get(name) if resumes else None
            sessions[name] = fetch_over_tls(contexts[protocol], name, (address, 443), session).session


if __name__ == "__main__":
    main()
