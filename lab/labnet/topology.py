"""The lab's addresses and paths, read from the definition that built them."""

import json
import os
from dataclasses import dataclass
from pathlib import Path


class LabError(Exception):
    """A failure that one line explains."""


@dataclass(frozen=True)
class Host:
    ipv4: str
    ipv6: str

    def address(self, ip_version: int) -> str:
        return {4: self.ipv4, 6: self.ipv6}[ip_version]


@dataclass(frozen=True)
class NetworkPath:
    """One way from the device to the internet."""

    name: str
    domain: str
    """This name, and any one label before it, resolves to `server`."""
    behaviour: str
    rtt_ms: int
    server: Host
    """Has HTTP on port 80, HTTPS on 443 and DNS on 53."""
    spare: Host
    """Nothing listens here, so a test can use any port."""


@dataclass(frozen=True)
class Topology:
    folder: Path
    """Holds ca.pem, server.pem, server.key and the web server's www/."""
    device: Host
    gateway: Host
    scattered: Host
    """Two prefixes. An address from them, once added in the internet namespace, has a distance of its own."""
    paths: dict[str, NetworkPath]

    def __getitem__(self, name: str) -> NetworkPath:
        return self.paths[name]


def lab_folder() -> Path:
    if "PINGLESS_LAB" not in os.environ:
        raise LabError("this runs only inside the lab: put `build/bin/pingless-lab --` before the command")
    return Path(os.environ["PINGLESS_LAB"])


def load_topology() -> Topology:
    folder = lab_folder()
    definition = json.loads((folder / "topology.json").read_text())
    paths = {
        path["name"]: NetworkPath(**path | {"server": Host(**path["server"]), "spare": Host(**path["spare"])})
        for path in definition["paths"]
    }
    device, gateway, scattered = (Host(**definition[name]) for name in ("device", "gateway", "scattered"))
    return Topology(folder, device, gateway, scattered, paths)
