"""Reads a running server's log, metrics, health and memory."""

import http.client
import json
import re
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from commands import PATIENCE_S


def log_lines(server):
    """The lines of `--log-format json`, as they come. A server that says no more is killed, which ends them."""
    deadline = threading.Timer(PATIENCE_S, server.process.kill)
    deadline.start()
    try:
        for line in server.process.stderr:
            yield json.loads(line)
    finally:
        deadline.cancel()


def scrape(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else None


def health(server, path="/healthz"):
    connection = http.client.HTTPConnection(urlsplit(server.web_url).netloc, source_address=("127.0.0.77", 0))
    connection.request("GET", path)
    with connection.getresponse() as response:
        connection.close()
        return response.status


def peak_mb(server):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) * 1024 / 1e6
