"""A relay between an agent and its server that keeps what the agent sends, and can cut a call short."""

import gzip
import socket
import socketserver
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

DATA, HEADERS = 0, 1
END_STREAM = 1
PREFACE_BYTES = 24


def grpc_address(link):
    url = urlsplit(parse_qs(urlsplit(link).query)["grpc"][0])
    return url.hostname, url.port


def frames(stream):
    while len(header := stream.read(9)) == 9:
        yield header, stream.read(int.from_bytes(header[:3], "big"))


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        tap = self.server
        if not tap.passes("connection"):
            return
        with socket.create_connection(tap.target) as target, target.makefile("rb") as answers, suppress(OSError):
            threading.Thread(target=self.forward_requests, args=[target], daemon=True).start()
            for header, body in frames(answers):
                if header[3] == DATA and not tap.passes("answer"):
                    return
                self.request.sendall(header + body)
                if header[3] == HEADERS and header[4] & END_STREAM:
                    tap.passes("answered")

    def forward_requests(self, target):
        tap, calls = self.server, defaultdict(bytes)
        with self.request.makefile("rb") as requests, suppress(OSError):
            target.sendall(requests.read(PREFACE_BYTES))
            for header, body in frames(requests):
                tap.raw += body
                if header[3] == DATA:
                    calls[header[5:]] += body
                    if body and not tap.passes("request"):
                        target.sendall(header + body[: len(body) // 2])
                        break
                    if header[4] & END_STREAM:
                        message = calls.pop(header[5:])
                        tap.messages.append(gzip.decompress(message[5:]) if message[0] else message[5:])
                target.sendall(header + body)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


class Wiretap(socketserver.ThreadingTCPServer):
    """Agents join through `link`. `messages` are their requests, decompressed."""

    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, link, port):
        super().__init__(("127.0.0.1", port), Connection)
        self.target, self.raw, self.messages, self.actions = grpc_address(link), b"", [], defaultdict(list)
        url = f"http://127.0.0.1:{self.server_address[1]}"
        self.link = f"pingless://join?grpc={url}&web={url}"

    def at(self, point, *actions):
        """The next times that a call comes to `point`, these run in turn. One that returns False cuts the call.

        The points are "connection", "request" (half sent), "answer" (held back) and "answered".
        """
        self.actions[point].extend(actions)

    def passes(self, point):
        return not self.actions[point] or self.actions[point].pop(0)() is not False

    @property
    def sent(self):
        return b"\n".join([self.raw, *self.messages])


def allow():
    return True


def cut():
    return False


@contextmanager
def wiretap(link, port=0):
    with Wiretap(link, port) as tap:
        threading.Thread(target=tap.serve_forever, args=[0.02], daemon=True).start()
        yield tap
        tap.shutdown()
