"""Begins a call, looks a name up over TLS, and fetches a page without DNS."""

import select
import socket
import ssl
import sys

from labnet.dot_client import ask_over_tls
from labnet.unbound import CACHED

stun_server, peer, resolver, site, site_address = sys.argv[1:]
AFTER_LENGTH = b"\x21\x12\xa4\x42" + bytes(12)
REQUEST, CHECK = b"\0\1\0\0" + AFTER_LENGTH, b"\0\1\0\x08" + AFTER_LENGTH + b"\0\6\0\4a:bc"

# Nothing listens, so each is refused. The last looks just like a request to a server.
sendings = [(stun_server, 3478, REQUEST), (peer, 3478, CHECK), (peer, 9, REQUEST), (peer, 3478, REQUEST)]
for *address, datagram in sendings:
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.connect(tuple(address))
        link.send(datagram)
        select.select([link], [], [], 60)

ask_over_tls(resolver, ssl.TLSVersion.TLSv1_3, [[(0, CACHED)]])

with socket.create_connection((site_address, 80)) as web:
    web.sendall(f"GET /small HTTP/1.1\r\nHost: {site}\r\n\r\n".encode())
    web.recv(1)
