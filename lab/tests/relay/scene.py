"""Makes both ends of a case: the app's sockets in its namespace, and the servers' in the lab's internet."""

import socket
from contextlib import ExitStack, contextmanager

from streams import PATIENCE, reset

FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}


class Scene(ExitStack):
    def __init__(self, apps, servers, topology, version):
        super().__init__()
        self.apps = apps
        self.servers = servers
        self.topology = topology
        self.version = version
        self.family = FAMILIES[version]

    def over(self, version):
        return self.enter_context(Scene(self.apps, self.servers, self.topology, version))

    def own(self, end):
        """Resets the socket when the case ends, so that nothing of one case lingers into the next."""
        end.settimeout(PATIENCE)
        self.callback(lambda: end.fileno() < 0 or reset(end))
        return end

    def address(self, path="plain"):
        return self.topology[path].spare.address(self.version)

    def app(self, kind=socket.SOCK_STREAM, protocol=0):
        return self.own(self.apps.socket(self.family, kind, protocol))

    def server(self, kind, path="plain", port=0):
        server = self.own(self.servers.socket(self.family, kind))
        if port:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind((self.address(path), port))
        return server

    def listener(self, path="plain", port=0):
        listener = self.server(socket.SOCK_STREAM, path, port)
        listener.listen(2048)
        return listener

    def accept(self, listener):
        return self.own(listener.accept()[0])

    def connect(self, listener=None, app=None):
        """Returns the app's end and the server's end of a new connection."""
        listener = listener or self.listener()
        app = app or self.app()
        app.connect(listener.getsockname())
        return app, self.accept(listener)

    def datagram_pair(self, path="plain", port=0):
        """Returns an app's socket that is connected to a server's, which is not."""
        app, server = self.app(socket.SOCK_DGRAM), self.server(socket.SOCK_DGRAM, path, port)
        app.connect(server.getsockname())
        return app, server

    def closed_port(self, path="plain"):
        """Below the range from which the kernel picks ports."""
        return self.address(path), 9

    @contextmanager
    def server_cut_off(self, device, path="plain"):
        """The internet sends nothing from the path's spare address."""
        rule = f"priority 1 from {self.address(path)} to {device.address(self.version)} blackhole"
        self.servers.ip(f"rule add {rule}", version=self.version)
        # On Linux 5.10 an IPv6 socket keeps its route despite a new rule. Deleting an address makes it look again.
        self.servers.ip(*(f"address {verb} 2001:db8:dead::1/128 dev lo" for verb in ("add", "del")), version=6)
        try:
            yield
        finally:
            self.servers.ip(f"rule del {rule}", version=self.version)
