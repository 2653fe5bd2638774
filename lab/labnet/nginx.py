"""A further nginx in the internet namespace."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labnet.namespaces import INTERNET, await_pid_file, background
from labnet.topology import lab_folder

_FRAME = """
daemon off; master_process off; user root root; pid nginx.pid; error_log stderr;
events {{ worker_connections 1000; }}
http {{
    client_body_temp_path spool; fastcgi_temp_path spool; proxy_temp_path spool;
    scgi_temp_path spool; uwsgi_temp_path spool;
    ssl_certificate {lab}/server.pem; ssl_certificate_key {lab}/server.key;
    {http}
}}
"""


@contextmanager
def nginx(http: str) -> Iterator[Path]:
    """Takes the content of the `http` block, and yields the folder in which nginx runs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "nginx.conf").write_text(_FRAME.format(lab=lab_folder(), http=http))
        with background(INTERNET.command("nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr")) as server:
            await_pid_file(server, folder / "nginx.pid")
            yield folder
