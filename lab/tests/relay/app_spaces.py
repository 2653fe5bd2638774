"""The network namespaces in which the cases' apps live."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from labnet.topology import Host, lab_folder

APP = Host("192.0.2.2", "2001:db8:3::2")

CLONE_NEWNET = 0x40000000
TUNSETIFF = 0x400454CA
IFF_TUN_WITHOUT_HEADER = 0x1001


class Space:
    """A namespace with a thread that stays inside, so that a case holds its sockets like any others."""

    def __init__(self, file=None, *, relayed=False, mounts_of=None):
        """Without `file` the namespace is new. Commands see the files of the process `mounts_of`."""
        self.relayed = relayed
        self._prefix = ["nsenter", f"--mount=/proc/{mounts_of}/ns/mnt", "--"] if mounts_of else []
        self._thread = ThreadPoolExecutor(1)
        self.call(_enter, file)

    @classmethod
    def of_lab(cls, name):
        return cls(lab_folder() / name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._thread.shutdown()

    def call(self, function, *arguments, **options):
        return self._thread.submit(function, *arguments, **options).result()

    def socket(self, family, kind, protocol=0):
        return self.call(socket.socket, family, kind, protocol)

    def run(self, *command, stdin=""):
        return self.call(subprocess.check_output, [*self._prefix, *command], input=stdin, text=True, timeout=60)

    def ip(self, *lines, version=4):
        self.run("ip", f"-{version}", "-batch", "-", stdin="\n".join(lines) + "\n")

    @contextmanager
    def setting(self, name, value):
        """Changes a file under /proc/sys/net for the length of the block."""
        file = Path("/proc/sys/net", name)
        before = self.call(file.read_text)
        self.call(file.write_text, value)
        try:
            yield
        finally:
            self.call(file.write_text, before)

    def open_tun(self, name, mtu):
        """Returns the descriptor of a new TUN, which lasts until that is closed."""
        descriptor = self.call(os.open, "/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN_WITHOUT_HEADER))
        self.ip(f"link set {name} mtu {mtu} addrgenmode none", f"link set {name} up", "link set lo up")
        return descriptor

    def route_through(self, tun):
        """Gives a TUN the app's addresses and all of its traffic, as Android does for a VPN."""
        self.ip(f"address add {APP.ipv4}/32 dev {tun}", f"route replace default dev {tun}")
        self.ip(f"address add {APP.ipv6}/128 dev {tun} nodad", f"route replace default dev {tun}", version=6)


def _enter(file):
    libc = ctypes.CDLL(None, use_errno=True)
    if file is None:
        result = libc.unshare(CLONE_NEWNET)
    else:
        with Path(file).open() as namespace:
            result = libc.setns(namespace.fileno(), CLONE_NEWNET)
    if result != 0:
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")
