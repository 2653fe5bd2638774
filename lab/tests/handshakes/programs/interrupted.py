"""Makes a TLS and a QUIC handshake before, during and after a pause, which a line of input ends."""

import sys
import threading

from programs.ports import WILLING

from labnet.quic_client import QuicCall, call_over_quic
from labnet.quic_server import QuicPort
from labnet.tls_client import fetch_over_tls, tls_context
from labnet.topology import load_topology

path = load_topology()["distant"]


def shake_hands(moment, midway):
    name = f"{moment}.{path.domain}"
    both_hellos_sent = threading.Barrier(2, midway, timeout=30)

    def send_hello(stream, hello):
        stream.sendall(hello)
        both_hellos_sent.wait()

    call = QuicCall(name, after_hello=both_hellos_sent.wait)
    quic = threading.Thread(target=call_over_quic, args=[(path.spare.ipv4, QuicPort.ECHO), call])
    quic.start()
    fetch_over_tls(tls_context(), name, (path.spare.ipv4, WILLING), send_hello=send_hello)
    quic.join()


def pause():
    print("paused", flush=True)
    sys.stdin.readline()


shake_hands("before", None)
shake_hands("during", pause)
shake_hands("after", None)
