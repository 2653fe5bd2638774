"""An operator's machine on a sealed network, with a container engine and a clone. It runs within engine.sh."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import yaml
from bubblewrap import ROOT, write_etc
from commands import eventually
from volunteers import NAMES, PUBLIC_ADDRESSES, Volunteer

OPERATOR = 1000
VOLUMES = Path("/var/lib/containers/storage/volumes")
DB_IP = "203.0.113.9"
_PATIENCE_S = 400


def build(clone, release, *targets):
    """Outside the sealed network, since it installs packages."""
    subprocess.run([Path(__file__).with_name("images.sh"), clone, release, *targets], check=True)


def copy_working_tree(clone):
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout.split("\0"):
        if name and os.path.lexists(ROOT / name):
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name, follow_symlinks=False)


class Machine(ExitStack):
    def __init__(self, network, folder, agent):
        super().__init__()
        self._network, self._folder, self._agent = network, folder, agent
        self._host = network.host(*PUBLIC_ADDRESSES)
        self._etc = write_etc(folder / "etc", NAMES)
        self.clone = folder / "clone"
        self.clone.mkdir()
        # The engine needs root, but scripts are to act as they would for anyone in the group `docker`.
        (folder / "id").write_text(f"#!/bin/sh\necho {OPERATOR}\n")
        (folder / "id").chmod(0o755)
        self._variables = {name: value for name, value in os.environ.items() if not name.startswith("PINGLESS_")}
        self._variables["PATH"] = f"{folder}:{os.environ['PATH']}"

        log = self.enter_context((folder / "engine.log").open("w"))
        service = self._command(f"exec podman system service --time 0 {os.environ['DOCKER_HOST']}")
        engine = self.enter_context(subprocess.Popen(service, stdout=log, stderr=log))
        self.callback(engine.terminate)
        eventually(lambda: self.attempt("docker compose ls").returncode == 0, every_s=1)
        self._stopping = threading.Event()
        checks = threading.Thread(target=self._check_health)
        checks.start()
        self.callback(checks.join)
        self.callback(self._stopping.set)
        self.callback(self.attempt, "docker compose down --volumes --timeout 1")

    def _command(self, line):
        return ["nsenter", f"--target={self._host.pid}", "--net", "--", "bash", "-o", "pipefail", "-c", line]

    def _check_health(self):
        """Without systemd, podman runs no check by itself."""
        while not self._stopping.wait(3):
            for name in self.attempt("podman ps --filter health=starting --format '{{.Names}}'").stdout.split():
                self.attempt(f"podman healthcheck run {name}")

    def attempt(self, line):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
        return subprocess.run(self._command(line), cwd=self.clone, env=self._variables, timeout=_PATIENCE_S, **options)

    def run(self, line):
        """The output of a line for the shell, which must succeed."""
        done = self.attempt(line)
        assert done.returncode == 0, done.stdout + done.stderr + self.log("--tail 20")
        return done.stdout

    def log(self, service):
        return self.attempt(f"docker compose logs --no-log-prefix {service} 2>&1").stdout

    def use(self, release):
        """Hands the clone to the operator, and gives Compose the images that `up --build` would make of it."""
        services = yaml.safe_load((self.clone / "docker-compose.yml").read_text())["services"]
        # podman lacks the log driver `local`.
        changes = {name: {"logging": {"driver": "json-file"}} for name in services}
        for name, service in services.items():
            if "build" in service:
                changes[name]["image"] = f"localhost/pingless-{service['build']['target']}:{release}"
        (self.clone / "docker-compose.override.yml").write_text(yaml.dump({"services": changes}))
        # Not the sources: buildah would find no layer of them in its cache.
        for path in (self.clone, self.clone / "deploy/study", *self.clone.glob(".env")):
            os.chown(path, OPERATOR, OPERATOR)

    def add_variables(self, **variables):
        with (self.clone / ".env").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in variables.items())

    def attempts_by_isp(self):
        rows = json.loads(self.run("docker compose exec -T server pingless summary --by isp,country --format json"))
        return {(row["isp"], row["country"]): row["attempts"] for row in rows}

    def trust_the_proxy(self):
        """A name under .internal gets its certificate from Caddy's own authority."""
        self.run("docker compose exec -T proxy cat /srv/proxy/caddy/pki/authorities/local/root.crt >../root.crt")

    def volunteer(self, address):
        """One who has joined, and uploaded three records."""
        self.trust_the_proxy()
        home = self._folder / f"volunteer-{address.replace(':', '-')}"
        volunteer = Volunteer(self._network, address, home, self._etc, self._agent, self._folder / "root.crt")
        volunteer.code = volunteer.join(self.log("server"))
        volunteer.measure(3)
        volunteer.run(*volunteer.agent("upload"))
        return volunteer
