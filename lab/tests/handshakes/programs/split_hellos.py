"""Sends OpenSSL's hello in pieces, and prints the client's own times by name."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from programs.ports import WILLING

from labnet.tls_client import fetch_over_tls, tls_context

PAUSE = 0.3


def pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def as_records(hello, size):
    return b"".join(hello[:3] + len(piece).to_bytes(2) + piece for piece in pieces(hello[5:], size))


def send_apart(stream, parts, pause=0.002):
    for part in parts:
        stream.sendall(part)
        time.sleep(pause)


SPLITS = {
    "whole": lambda stream, hello: stream.sendall(hello),
    "segments": lambda stream, hello: send_apart(stream, pieces(hello, 37)),
    "records": lambda stream, hello: stream.sendall(as_records(hello, 50)),
    "byte-records": lambda stream, hello: stream.sendall(as_records(hello, 1)),
    "both": lambda stream, hello: send_apart(stream, pieces(as_records(hello, 50), 37)),
    "first-byte": lambda stream, hello: send_apart(stream, [hello[:1], hello[1:]], PAUSE),
}


def fetch(split):
    name = f"{split}.far.example.com"
    return split, fetch_over_tls(tls_context(), name, ("far.example.com", WILLING), None, SPLITS[split]).answer_ms


if __name__ == "__main__":
    with ThreadPoolExecutor(len(SPLITS)) as threads:
        print(json.dumps(dict(threads.map(fetch, SPLITS))))
