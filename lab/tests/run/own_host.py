"""A host for the agent whose links, settings and files a test may change, since it has namespaces of its own."""

import subprocess
from contextlib import contextmanager

from labnet.namespaces import background


class Host:
    def __init__(self, pid, enter):
        self.pid = pid
        self._enter = ["nsenter", "--target", str(pid), *enter, "--"]

    def command(self, *command):
        return [*self._enter, *command]

    def run(self, *command, **keywords):
        line = self.command(*command)
        return subprocess.run(line, capture_output=True, text=True, timeout=120, check=False, **keywords)

    def ip(self, *commands, version=4):
        done = self.run("ip", f"-{version}", "-batch", "-", input="\n".join(commands) + "\n")
        assert done.returncode == 0, done.stderr


@contextmanager
def own_host(*namespaces, enter=()):
    """`namespaces` are options of `unshare`, and `enter` further ones for `nsenter`."""
    with background(["unshare", *namespaces, "sh", "-c", "echo $$; exec cat"]) as holder:
        yield Host(int(holder.stdout.readline()), [*namespaces, *enter])
