"""An ordinary user's ssh, whose configuration belongs to root, behaves under `run` as it does directly.

The host is a user namespace in which the tester is user 1000. For root to own files there, it needs a second id.
The lab has only one, so there programs/file_owners.c reports the owners that the kernel would. Real root can run this
file outside the lab, and then the owners are real:

    pytest --noconftest lab/tests/run/test_run_ssh.py
"""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from own_host import own_host

from labnet.namespaces import background
from labnet.programs import Agent, built, read_records

ROOT, USER, STRANGER = 0, 1000, 2000
SERVER = "192.0.2.22"
# Only this says where the server is, so a connection shows that the file was obeyed.
ALIAS = f"Host forge\n  HostName {SERVER}\n  Port 2222\n"


class Workstation:
    """Its /etc and the user's home are in `folder`. An sshd listens on its own address."""

    def __init__(self, stack, folder):
        self.folder = folder
        self.clients = built("tools/clients").resolve()
        self.ssh = self.clients / "bin/ssh"
        self.agent = Agent(folder / "state")
        self.host = stack.enter_context(own_host("--user", "--net", "--mount", enter=["--preserve-credentials"]))
        self.environment = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin", "HOME": str(folder / "home")}
        self.environment |= {"TMPDIR": str(folder), "GIT_SSH": str(self.ssh)}
        self.has_real_owners = self._map_ids()
        if not self.has_real_owners:
            self._preload_owners()
        self._set_up()
        self._serve(stack)

    def write(self, path, text, owner=ROOT, mode=0o644):
        """Replaces the file, as a package manager does."""
        new, file = self.folder / "new", self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        new.write_text(text)
        new.chmod(mode)
        if owner != USER and self.has_real_owners:
            os.chown(new, 60000 + owner, 60000 + owner)
        elif owner != USER:
            os.utime(new, (0, {ROOT: 1, STRANGER: 2}[owner]))
        return new.replace(file)

    def directly(self, *command):
        return self.host.run(*command, env=self.environment)

    def measured(self, *command):
        return self.directly(*self.agent.command("run", "--jsonl", self.folder / "records", "--", *command))

    def _map_ids(self):
        def write(others):
            for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
                lines = [f"{USER} {own} 1", *(f"{other} {60000 + other} 1" for other in others)]
                Path(f"/proc/{self.host.pid}/{name}").write_text("\n".join(lines))

        Path(f"/proc/{self.host.pid}/setgroups").write_text("deny")
        try:
            write([ROOT, STRANGER])
        except PermissionError:
            write([])
            return False
        return True

    def _preload_owners(self):
        source, library = Path(__file__).with_name("programs") / "file_owners.c", self.folder / "file_owners.so"
        subprocess.run(["cc", "-Wall", "-Wextra", "-shared", "-fPIC", "-o", library, source], check=True)
        self.environment["LD_PRELOAD"] = str(library)
        self.environment["HOST_USER_NAMESPACE"] = str(Path(f"/proc/{self.host.pid}/ns/user").readlink())

    def _set_up(self):
        self.write("etc/passwd", f"user:x:{USER}:{USER}::{self.folder}/home:/bin/sh\n")
        self.write("etc/resolv.conf", "")
        self.write("etc/ssh/ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\nBatchMode yes\n")
        (self.folder / "etc/ssh/ssh_config.d").mkdir()
        (self.folder / "home/.ssh").mkdir(parents=True)
        # This ssh looks in its own prefix first.
        self.write("prefix_config", "Include /etc/ssh/ssh_config\n")
        script = f"""
            ip link set lo up && ip address add {SERVER} dev lo &&
            mount --no-mtab --bind "$0/prefix_config" "$1/etc/ssh_config" && mount --no-mtab --bind "$0/etc" /etc
        """
        # Whoever made the namespaces may change them from outside, where it has its privileges.
        outside = ["nsenter", "--target", str(self.host.pid), "--net", "--mount"]
        subprocess.run([*outside, "sh", "-c", script, self.folder, self.clients], check=True, env=self.environment)

    def _serve(self, stack):
        user_key, host_key = self.folder / "home/.ssh/id_ed25519", self.folder / "host_key"
        for key in (user_key, host_key):
            self.directly(self.clients / "bin/ssh-keygen", "-t", "ed25519", "-N", "", "-f", key).check_returncode()
        self.write("home/.ssh/authorized_keys", user_key.with_suffix(".pub").read_text(), USER)
        self.write("home/.ssh/known_hosts", f"[{SERVER}]:2222 {host_key.with_suffix('.pub').read_text()}", USER)
        settings = [f"ListenAddress={SERVER}:2222", "StrictModes=no", "PidFile=none"]
        sshd = [self.clients / "bin/sshd", "-De", "-f", "/dev/null", "-h", host_key, *(f"-o{it}" for it in settings)]
        server = stack.enter_context(background(self.host.command(*sshd), stderr=subprocess.PIPE))
        assert "listening" in server.stderr.readline()


@pytest.fixture
def workstation(tmp_path):
    with ExitStack() as stack:
        yield Workstation(stack, tmp_path)


def test_git_clones_over_ssh_with_fedoras_configuration(workstation):
    folder = workstation.folder
    workstation.write(
        "etc/ssh/ssh_config.d/50-redhat.conf", "Match final all\n  Include /etc/policies/openssh.config\n"
    )
    policy = workstation.write("share/DEFAULT/openssh.txt", "Ciphers aes256-ctr\n")
    (folder / "etc/policies").mkdir()
    (folder / "etc/policies/openssh.config").symlink_to(policy)
    (folder / "etc/ssh/ssh_config.d/20-forge.conf").symlink_to(workstation.write("lib/forge.conf", ALIAS))
    commit = ["-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "--message", "Hello"]
    for arguments in (["init", folder / "origin"], ["-C", folder / "origin", *commit]):
        workstation.directly("git", *arguments).check_returncode()

    cloned = workstation.measured("git", "clone", f"forge:{folder}/origin", folder / "clone")
    assert cloned.returncode == 0, cloned.stderr
    assert workstation.directly("git", "-C", folder / "clone", "log", "--format=%s").stdout == "Hello\n"
    records = [record for record in read_records(folder / "records") if record["kind"] == "tcp"]
    assert [(it["app"], it["ip"], it["port"], it["outcome"]) for it in records] == [("ssh", SERVER, 2222, "ok")]

    settings = workstation.measured(workstation.ssh, "-G", "forge").stdout
    assert "ciphers aes256-ctr\n" in settings
    assert settings == workstation.directly(workstation.ssh, "-G", "forge").stdout


@pytest.mark.parametrize(
    ("config", "text", "included"),
    [
        ("etc/ssh/ssh_config.d/a.conf", 'include="/etc/two words/"f?rge # /etc/passwd', "etc/two words/forge"),
        ("etc/ssh/ssh_config.d/a.conf", "Include /etc/none /etc/hosts.d/%h.conf", "etc/hosts.d/forge.conf"),
        ("home/.ssh/config", "Include managed/*", "home/.ssh/managed/forge"),
        ("home/.ssh/config", "Include ~/.config/[a-z]orge", "home/.config/forge"),
        ("home/.ssh/config", "Include ${HOME}/forge", "home/forge"),
    ],
)
def test_every_way_to_include_a_file_of_roots(workstation, config, text, included):
    """~/.ssh/config is root's too where it is managed, as by Nix's Home Manager."""
    workstation.write(config, text + "\n")
    workstation.write(included, ALIAS)
    for run in (workstation.directly, workstation.measured):
        done = run(workstation.ssh, "forge", "id -u")
        assert done.stdout == f"{USER}\n", done.stderr


def test_configuration_under_the_prefix_of_the_ssh_on_path(workstation):
    workstation.write("etc/ssh/ssh_config", "")
    with (workstation.folder / "prefix_config").open("a") as config:
        print("Include", workstation.write("elsewhere", ALIAS), file=config)
    workstation.environment["PATH"] += f":{workstation.clients}/bin"
    done = workstation.measured(workstation.ssh, "forge", "id -u")
    assert done.stdout == f"{USER}\n", done.stderr


@pytest.mark.parametrize(("owner", "mode"), [(STRANGER, 0o644), (ROOT, 0o664), (ROOT, 0o646), (USER, 0o666)])
def test_file_that_others_could_change_is_still_refused(workstation, owner, mode):
    workstation.write("etc/ssh/ssh_config.d/a.conf", ALIAS, owner, mode)
    for run in (workstation.directly, workstation.measured):
        done = run(workstation.ssh, "forge", "true")
        assert done.returncode == 255
        assert "Bad owner or permissions on /etc/ssh/ssh_config.d/a.conf" in done.stderr


def test_roots_file_cannot_be_written_to(workstation):
    workstation.write("etc/ssh/ssh_config.d/a.conf", ALIAS)
    assert "Permission denied" in workstation.measured("sh", "-c", "echo >>/etc/ssh/ssh_config.d/a.conf").stderr


@pytest.mark.parametrize("name", ["a.conf", "b.conf"], ids=["replaced", "added"])
def test_command_follows_when_root_changes_the_configuration(workstation, name):
    workstation.write("etc/ssh/ssh_config.d/a.conf", "Compression no\n")
    script = 'echo ready; read -r _; until "$0" -G forge | grep -q "^port 2222"; do sleep 0.1; done'
    script += '; "$0" forge id -u'
    command = workstation.agent.command("run", "--", "timeout", "30", "sh", "-c", script, workstation.ssh)
    line, pipe = workstation.host.command(*command), subprocess.PIPE
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, text=True, env=workstation.environment) as process:
        assert process.stdout.readline() == "ready\n"
        workstation.write(f"etc/ssh/ssh_config.d/{name}", ALIAS)
        assert process.communicate("\n", timeout=60)[0] == f"{USER}\n"
