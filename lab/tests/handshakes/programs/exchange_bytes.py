"""Plays the client's part of each exchange on standard input, and prints what came back. Bytes are in hexadecimal."""

import json
import socket
import sys


def converse(address, port, listens_first, says):
    with socket.create_connection((address, port), timeout=30) as stream, stream.makefile("rb") as reader:
        greeting = reader.readline() if listens_first else b""
        stream.sendall(bytes.fromhex(says))
        stream.shutdown(socket.SHUT_WR)
        return (greeting + reader.read()).hex()


def bounce(address, port, _, says):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.settimeout(30)
        link.sendto(bytes.fromhex(says), (address, port))
        return link.recv(65536).hex()


play = {"tcp": converse, "udp": bounce}[sys.argv[1]]
print(json.dumps([play(*exchange) for exchange in json.load(sys.stdin)]))
