"""Volunteers out on the internet, who run the agent from its released archive. The look-up data is synthetic."""

import json
import re
import tarfile

from bubblewrap import ROOT, Container
from geoip_files import publish_as_db_ip

HOST_NAME = "study.internal"
PUBLIC_ADDRESSES = ["203.0.113.1", "2001:db8:1::1"]
# A name under .internal gets its certificate from Caddy's own authority.
NAMES = {HOST_NAME: PUBLIC_ADDRESSES, "www.example.com": PUBLIC_ADDRESSES}
ISPS = {"198.51.100.77": "Carrier", "2001:db8:77::77": "Cable"}


def publish_look_up_files(folder):
    # The proxy's own network has a name too, which a server that took it for the caller would store.
    networks = {**ISPS, "10.0.0.0/8": "The proxy's network"}
    numbered = {network: (number, name) for number, (network, name) in enumerate(networks.items(), 64500)}
    publish_as_db_ip(folder, numbered, dict.fromkeys(ISPS, "DE"))


def unpack_agent(folder):
    """Returns the folder that the agent's archive from `make dist` unpacks to."""
    (archive,) = ROOT.glob("dist/pingless-agent-*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    (top,) = folder.iterdir()
    return top


class Volunteer(Container):
    def __init__(self, network, address, folder, etc, agent, authority):
        folder.mkdir()
        trusted = {"/opt/agent": agent, "/etc/root.crt": authority}
        variables = dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE"], "/etc/root.crt")
        super().__init__(network.host(address), 1000, variables, etc | trusted, {"/home": folder}, folder / "log")
        self.isp = ISPS[address]

    def agent(self, subcommand, *arguments):
        return ["/opt/agent/bin/pingless-agent", subcommand, "--state", "/home/agent", *arguments]

    def join(self, log):
        """With the link in a server's log. Returns the withdrawal code."""
        link = re.findall(r"^Join: (\S+)", log, re.M)[-1]
        return re.search(r"^Withdrawal code: (\S+)", self.run(*self.agent("join", link, "--yes")), re.M)[1]

    def measure(self, count):
        """The round trips of that many connections."""
        urls = ["http://www.example.com/"] * count
        version = "-4" if self.isp == "Carrier" else "-6"
        self.run(*self.agent("run", "--jsonl", "/home/run.jsonl", "--", "curl", version, "-sS", *urls))
        lines = self.writable["/home"] / "run.jsonl"
        times = [json.loads(line)["rtt_ms"] for line in lines.read_text().splitlines()]
        lines.unlink()
        assert len(times) == count
        return times
