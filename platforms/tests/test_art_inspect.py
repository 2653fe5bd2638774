"""The module `inspect` on ART, with Android's own TLS library."""

import gzip
import json
import subprocess
import threading

from app_spaces import Space
from labnet.namespaces import background
from labnet.programs import built
from labnet.topology import lab_folder, load_topology
from relay_suite import DALVIKVM

VALUE = "synthetic.user@example.org"


def test_inspect_opens_tls_and_verifies_servers(tmp_path):
    roots, address = lab_folder() / "ca.pem", load_topology()["plain"].server.ipv4
    (tmp_path / "body").write_bytes(gzip.compress(9 * VALUE.encode()))
    command = ["env", f"PINGLESS_TESTED_APK={built('platforms/gradle/art/inspect.jar')}", DALVIKVM, "--framework"]
    with (
        background([*command, "org.pingless.platforms.InspectHostKt", roots, tmp_path, VALUE]) as host,
        Space() as space,
    ):
        assert host.stdout.readline() == "ready on Dalvik\n"
        subprocess.run(["ip", "link", "set", "tun0", "netns", str(space.call(threading.get_native_id))], check=True)
        space.ip("link set tun0 up")
        space.route_through("tun0")

        def curl(name, *options, trusting=tmp_path / "authority.pem"):
            fixed = [
                "curl",
                "--silent",
                "--max-time",
                "120",
                "--cacert",
                trusting,
                "--resolve",
                f"{name}:443:{address}",
            ]
            fixed += ["--output", tmp_path / name, "--write-out", "%{http_version}", f"https://{name}/random"]
            done = space.call(subprocess.run, [*fixed, *options], capture_output=True, text=True)
            return done.returncode or done.stdout

        assert curl("two.plain.example.com", "--user", f"{VALUE}:x") == "2"
        assert (
            curl("one.plain.example.com", "--http1.1", "--tls-max", "1.2", "--data-binary", f"@{tmp_path}/body")
            == "1.1"
        )
        assert curl("misnamed.test") == 60
        assert [curl("pinned.plain.example.com", trusting=roots) for _ in range(2)] == [60, "2"]
        host.stdin.close()
        assert host.stdout.read().splitlines() == [
            "two.plain.example.com base64",
            "one.plain.example.com gzip",
            "misnamed.test BAD_CERTIFICATE",
            "pinned.plain.example.com PINNED",
        ]
    assert (tmp_path / "two.plain.example.com").read_bytes() == (lab_folder() / "www/random").read_bytes()
    assert len(json.loads((tmp_path / "all.har").read_text())["log"]["entries"]) == 2
