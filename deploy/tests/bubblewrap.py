"""Runs a container's command as a process, with its user, variables, paths and network.

The programs are the project's own locked ones, in place of the image's. All files have one real owner.
"""

import re
import shlex
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from commands import PATIENCE_S, eventually
from network import Host
from platformdirs import user_cache_path

from pingless.installer.postgres import install

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "build/tools/services/bin"
DOCKERFILE = (ROOT / "deploy/images/Dockerfile").read_text()


@dataclass
class Image:
    variables: dict = field(default_factory=dict)
    # By their paths in the container.
    files: dict = field(default_factory=dict)
    folder: str = "/"


def image(target):
    """The variables, working folder and files of deploy/images that a stage of the Dockerfile has."""
    base, body = re.search(rf"^FROM (\S+) AS {target}\n(.*?)(?=^FROM|\Z)", DOCKERFILE, re.M | re.S).groups()
    built = Image() if ":" in base else image(base)
    for line in re.findall(r"^ENV (.*)", body, re.M):
        built.variables |= dict(word.split("=", 1) for word in shlex.split(line))
    for source, place in re.findall(r"^COPY .*(deploy/images/\S+) (\S+)", body, re.M):
        built.files[place] = ROOT / source
    for folder in re.findall(r"^WORKDIR (.*)", body, re.M):
        built.folder = folder
    return built


def write_etc(folder, names):
    """`names` has each host name's addresses."""
    folder.mkdir()
    hosts = [f"{address} {name}\n" for name, addresses in names.items() for address in addresses]
    (folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *hosts]))
    (folder / "host.conf").write_text("multi on\n")
    (folder / "nsswitch.conf").write_text("passwd: files\nhosts: files\n")
    (folder / "resolv.conf").write_text("nameserver 192.0.2.53\n")
    (folder / "passwd").write_text("postgres:x:70:70::/tmp:/bin/sh\npingless:x:10001:10001::/tmp:/bin/sh\n")
    return {f"/etc/{file.name}": file for file in folder.iterdir()}


@dataclass
class Container:
    host: Host
    user: int
    variables: dict
    read_only: dict
    writable: dict
    log: Path
    folder: str = "/"
    process: subprocess.Popen | None = None

    def _command(self, command):
        cache, postgres = user_cache_path("pingless").resolve(), install() / "bin"
        path = f"/usr/local/bin:{ROOT}/build/venv/bin:{TOOLS}:{postgres}:/usr/bin:/bin"
        variables = self.variables | {"PATH": path, "HOME": "/tmp", "XDG_CACHE_HOME": cache.parent}
        flags = ["--unshare-user", "--unshare-pid", "--die-with-parent", "--cap-drop", "ALL", "--clearenv"]
        flags += ["--uid", self.user, "--gid", self.user, "--proc", "/proc", "--dev", "/dev"]
        flags += ["--dev-bind", "/dev/net/tun", "/dev/net/tun", "--dir", self.folder, "--chdir", self.folder]
        for system in ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", "/sys"):
            flags += ["--ro-bind-try", system, system]
        flags += ["--tmpfs", "/usr/local", "--tmpfs", "/tmp", "--ro-bind", ROOT, ROOT, "--ro-bind", cache, cache]
        for flag, mounts in (("--bind", self.writable), ("--ro-bind", self.read_only)):
            flags += [word for place, source in mounts.items() for word in (flag, source, place)]
        flags += [word for name, value in variables.items() for word in ("--setenv", name, value)]
        return self.host.command(*map(str, [TOOLS / "bwrap", *flags, "--", *command]))

    def start(self, *command):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self._command(command), stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def attempt(self, *command):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
        return subprocess.run(self._command(command), timeout=PATIENCE_S, **options)

    def run(self, *command):
        """The output of a command that must succeed."""
        done = self.attempt(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def wait_until(self, *probe):
        def passes():
            assert self.process.poll() is None, self.log.read_text()
            return self.attempt(*probe).returncode == 0

        eventually(passes, every_s=0.5, patience_s=600)


@contextmanager
def show_folder(host, folder):
    """A static web server, on port 8000."""
    site = Container(host, 1000, {}, {"/site": folder}, {}, folder.with_suffix(".log"))
    site.start("python", "-m", "http.server", "--directory", "/site", "8000")
    try:
        site.wait_until("curl", "-sf", "http://127.0.0.1:8000")
        yield
    finally:
        site.kill()
