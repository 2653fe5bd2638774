"""What a volunteer types."""

import re
import sqlite3
import subprocess
from contextlib import closing


def call(agent, *arguments, status=0, stdin=subprocess.DEVNULL):
    done = subprocess.run(agent.command(*arguments), stdin=stdin, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done


def failure(agent, *arguments):
    (line,) = call(agent, *arguments, status=1).stderr.splitlines()
    return line


def join(agent, link, *options):
    return re.search(r"^Withdrawal code: (\S+)$", call(agent, "join", link, "--yes", *options).stdout, re.M)[1]


def fetch(agent, *paths, program="curl"):
    """Slowly, so that even a busy machine finds each socket's owner."""
    return agent.run(program, "-4sSf", *(f"http://{path.domain}/small?rate=200" for path in paths)).checked()


def open_store(agent):
    return closing(
        sqlite3.connect(agent.state / "store.sqlite", isolation_level=None, timeout=60, check_same_thread=False)
    )
