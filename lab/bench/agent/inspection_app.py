"""Both ends of the synthetic traffic that `inspect` and mitmproxy are timed on.

Usage: inspection_app.py --serve LAB_FOLDER PORT, or inspection_app.py HOST PORT [PROXY_PORT]
"""

import base64
import json
import random
import socket
import ssl
import sys
import time
from collections.abc import Iterable, Iterator
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from urllib.parse import quote

_PIECE = 1 << 18


class _Handler(BaseHTTPRequestHandler):
    """Reads a request's body, and answers with as many bytes as its path says."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        left, size = int(self.headers["Content-Length"]), int(self.path[1:])
        while left > 0:
            left -= len(self.rfile.read(min(left, _PIECE))) or left
        self.send_response_only(200)
        self.send_header("Content-Length", str(size))
        self.end_headers()
        for _ in range(size // _PIECE):
            self.wfile.write(bytes(_PIECE))


def _serve(folder: str, port: int) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{folder}/server.pem", f"{folder}/server.key")
    server = ThreadingHTTPServer(("", port), _Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    print("ready", flush=True)
    server.serve_forever()


def _clean(count: int) -> Iterator[bytes]:
    """Pieces that never repeat: in turn random bytes, base64, hex, events in JSON, and those in a form."""
    source = random.Random(1)
    event = '{"type":"screen_view","at":_1,"session":"_2","page":"https:\\/\\/example.com\\/item\\/_1","ok":true},'
    forms = [text.replace("%", "%%").replace("_1", "%d").replace("_2", "%032x") for text in (event, quote(event))]
    bits = source.getrandbits
    for index in range(count):
        if (kind := index % 5) < 3:
            raw = source.randbytes(_PIECE)
            piece = raw if kind == 0 else base64.b64encode(raw) if kind == 1 else raw.hex().encode()
        else:
            piece = "".join(forms[kind - 3] % (bits(40), bits(128), bits(20)) for _ in range(_PIECE // 100)).encode()
        yield piece[:_PIECE].ljust(_PIECE)


class _Client:
    def __init__(self, host: str, port: int, proxy_port: int | None) -> None:
        self._host, self._port, self._proxy_port = host, port, proxy_port
        self._context = ssl.create_default_context()
        # Looked up once, so that no contender's time has the lab's resolver in it.
        self._address = socket.gethostbyname(host)
        self._pieces = list(_clean(20))

    def _connect(self) -> HTTPSConnection:
        if self._proxy_port is None:
            plain = socket.create_connection((self._address, self._port))
        else:
            plain = socket.create_connection(("127.0.0.1", self._proxy_port))
            plain.sendall(f"CONNECT {self._address}:{self._port} HTTP/1.1\r\n\r\n".encode())
            plain.recv(4096)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = HTTPSConnection(self._host, self._port, context=self._context)
        connection.sock = self._context.wrap_socket(plain, server_hostname=self._host)
        return connection

    def _post(self, connection: HTTPSConnection, pieces: Iterable[bytes], size: int, answer_size: int = 0) -> float:
        began = time.perf_counter()
        connection.request("POST", f"/{answer_size}", pieces, {"Content-Length": str(size)})
        response = connection.getresponse()
        if response.status != 200 or sum(map(len, iter(lambda: response.read(_PIECE), b""))) != answer_size:
            raise OSError(f"the transfer failed with status {response.status}")
        connection.close()
        return time.perf_counter() - began

    def _handshake(self) -> float:
        began = time.perf_counter()
        connection = self._connect()
        seconds = time.perf_counter() - began
        self._post(connection, [], 0)
        return seconds

    def answer(self, request: str, argument: str) -> float:
        if request == "wait":
            return 0
        if request == "send":
            return self._post(self._connect(), [argument.encode()], len(argument))
        if request == "handshakes":
            return median(self._handshake() for _ in range(int(argument)))
        count = -(-int(argument) // _PIECE)
        if request == "download":
            return self._post(self._connect(), [], 0, count * _PIECE)
        pieces = _clean(count) if request == "clean" else (self._pieces[index % 20] for index in range(count))
        return self._post(self._connect(), pieces, count * _PIECE)


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        _serve(sys.argv[2], int(sys.argv[3]))
    else:
        client = _Client(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else None)
        for line in sys.stdin:
            print(json.dumps(client.answer(*line.split())), flush=True)
