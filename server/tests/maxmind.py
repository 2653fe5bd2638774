"""A stand-in for MaxMind's downloads on loopback."""

import base64
import hashlib
import io
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "test_key_0123456789"


def archive_of(content, name="GeoLite2_20250101/GeoLite2.mmdb"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for member_name, member_content in {"GeoLite2_20250101/LICENSE.txt": b"terms", name: content}.items():
            member = tarfile.TarInfo(member_name)
            member.size = len(member_content)
            archive.addfile(member, io.BytesIO(member_content))
    return packed.getvalue()


@contextmanager
def answering(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response(status)
            for header in (*headers.items(), ("Content-Length", len(body))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class StandIn:
    """Like MaxMind, it checks the credentials and then redirects to a store elsewhere."""

    def __init__(self, archives):
        self.archives, self.checksum, self.released = archives, None, "Wed, 01 Jan 2025 10:00:00 GMT"
        self.at_store = []

    def front(self, request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(f"42:{KEY}".encode()).decode():
            return 401, {}, b"Invalid license key"
        return 302, {"Location": self.store_url + request.path}, b""

    def store(self, request):
        self.at_store.append((request.command, f"{request.path} {request.headers}"))
        edition, suffix = request.path.removeprefix("/geoip/databases/").split("/download?suffix=")
        archive = self.archives[edition]
        checksum = f"{self.checksum or hashlib.sha256(archive).hexdigest()}  {edition}_20250101.tar.gz\n".encode()
        return 200, {"Last-Modified": self.released}, {"tar.gz": archive, "tar.gz.sha256": checksum}[suffix]


@contextmanager
def offering(databases):
    stand_in = StandIn({edition: archive_of(path.read_bytes()) for edition, path in databases.items()})
    with answering(stand_in.store) as stand_in.store_url, answering(stand_in.front) as stand_in.url:
        yield stand_in
