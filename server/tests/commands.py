"""Runs the installed `pingless` command as a user does."""

import json
import os
import select
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import grpc
from click.testing import CliRunner

from pingless.cli import main
from pingless.v1.study_pb2_grpc import StudyServiceStub

PINGLESS = Path(sys.executable).with_name("pingless")
PATIENCE_S = 120
FREE_PORTS = ("--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0")


def start(*arguments, env=None, wrapper=(), **options):
    """The environment is empty but for where the private database's programs and the user's state are."""
    cache = {name: os.environ[name] for name in ("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME") if name in os.environ}
    return subprocess.Popen(
        [*wrapper, PINGLESS, *arguments],
        env=cache | {"AWS_EC2_METADATA_DISABLED": "true"} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )


def finish(process):
    try:
        out, err = process.communicate(timeout=PATIENCE_S)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def succeed(*arguments, **options):
    result = finish(start(*arguments, **options))
    assert result.returncode == 0, result.stderr
    return result


def fail(*arguments, **options):
    """Returns the one line that names the cause."""
    result = finish(start(*arguments, **options))
    assert result.returncode > 0
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("pingless: ")
    return line


def run(url, *arguments, **env):
    """In this process, since a new one spends seconds on its imports. It gets a thread, in case a browser is open."""
    words = [*map(str, arguments), "--database-url", url]
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(CliRunner(env=env).invoke, main.pingless, words, catch_exceptions=False).result()
    assert result.exit_code == 0, result.stderr
    return result


def summary(*arguments, **options):
    return json.loads(succeed("summary", "--format", "json", *arguments, **options).stdout)


def eventually(condition, every_s=0.05, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(every_s)


class Server:
    def __init__(self, process):
        self.process = process
        assert select.select([process.stdout], [], [], PATIENCE_S)[0]
        self.join_line = process.stdout.readline()
        assert self.join_line.startswith("Join: pingless://join?"), finish(process).stderr
        link = parse_qs(urlsplit(self.join_line.split()[1]).query)
        (self.grpc_url,), (self.web_url,) = link["grpc"], link["web"]
        self.channel = grpc.insecure_channel(
            urlsplit(self.grpc_url).netloc, options=[("grpc.enable_http_proxy", 0)], compression=grpc.Compression.Gzip
        )
        self.stub = StudyServiceStub(self.channel)
        self.database_url = dict(pairwise(process.args)).get("--database-url")


@contextmanager
def serving(*arguments, **options):
    process = start("serve", *FREE_PORTS, *arguments, **options)
    try:
        server = Server(process)
        with server.channel:
            yield server
    finally:
        if not process.stdout.closed:
            process.terminate()
            finish(process)
