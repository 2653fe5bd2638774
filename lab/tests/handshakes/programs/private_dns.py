"""Asks over TLS in three ways, each on a connection of its own, and prints the client's own times for each."""

import json
import ssl
import sys

from labnet.dot_client import ask_over_tls
from labnet.unbound import CACHED

WAYS = [(ssl.TLSVersion.TLSv1_3, True), (ssl.TLSVersion.TLSv1_3, False), (ssl.TLSVersion.TLSv1_2, True)]


def bursts(number):
    """The first query misses the cache, so its answer comes well after the tickets."""
    return [[(0, f"miss{number}.example.net")], [(0, CACHED)], [(0, f"{each}.{CACHED}") for each in "abc"]]


print(json.dumps([ask_over_tls(sys.argv[1], way[0], bursts(n), pads=way[1]) for n, way in enumerate(WAYS)]))
