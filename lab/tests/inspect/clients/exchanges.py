"""Sends its argument in several ways, and prints what came of each."""

import base64
import hashlib
import json
import socket
import sys
import urllib.request

import websocket

value = sys.argv[1].encode()
body = json.dumps({"event": base64.b64encode(b"x" + value).decode(), "user": hashlib.md5(value).hexdigest()})
print(urllib.request.urlopen("https://python.plain.example.com:7443/", body.encode()).read().decode().split()[0])

channel = websocket.create_connection("wss://socket.plain.example.com:7444/")
channel.send(value)
channel.recv()

with socket.create_connection(("mail.plain.example.com", 7025)) as plain, plain.makefile() as lines:
    print(lines.readline().strip())
    plain.sendall(value)
    plain.shutdown(socket.SHUT_WR)
    print(lines.read().strip())

with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
    datagrams.sendto(value, ("udp.plain.example.com", 7025))

# Nothing on this path ever answers, so a refusal can only be the agent's.
with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
    datagrams.connect(("quic.black-hole.example.com", 443))
    datagrams.settimeout(10)
    datagrams.send(b"\xc0\0\0\0\x01".ljust(1200, b"\0"))
    try:
        datagrams.recv(1)
    except ConnectionRefusedError:
        print("no QUIC")
