"""For each line of input, `ADDRESS PORT`: prints the path's MTU, and what becomes of a datagram that fills it."""

import errno
import socket
import sys

NEVER_FRAGMENT = 2

for line in sys.stdin:
    address, port = line.split()
    # The level, IP_MTU or IPV6_MTU, the option for fragmenting, and the size of the IP and UDP headers.
    level, path_mtu, discovery, headers = (41, 24, 23, 48) if ":" in address else (0, 14, 10, 28)
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as app:
        app.setsockopt(level, discovery, NEVER_FRAGMENT)
        app.connect((address, int(port)))
        mtu = app.getsockopt(level, path_mtu)
        try:
            app.send(bytes(mtu - headers + 1))
            one_more = "sent"
        except OSError as error:
            one_more = errno.errorcode[error.errno or 0]
        app.send(bytes(mtu - headers))
        print(mtu, one_more, flush=True)
