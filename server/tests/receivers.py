"""A real web server and a real mail server on loopback, which keep what they are sent."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller
from services import free_port


@contextmanager
def webhook():
    """Answers with its `status`, and keeps the JSON of each request that it has accepted."""
    hook = SimpleNamespace(status=200, received=[], refused=0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
            if status == 200:
                hook.received.append(body)
            else:
                hook.refused += 1
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"ok" if status == 200 else self.path.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hook.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield hook
        finally:
            server.shutdown()


@contextmanager
def mailbox():
    box = SimpleNamespace(received=[])

    async def handle(_server, _session, envelope):
        box.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    controller = Controller(SimpleNamespace(handle_DATA=handle), "127.0.0.1", free_port(), server_hostname="localhost")
    controller.start()
    box.url = f"mailto://127.0.0.1:{controller.port}?smtp=127.0.0.1&from=study@example.org&to=team@example.org"
    try:
        yield box
    finally:
        controller.stop()
