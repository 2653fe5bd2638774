"""Starts Superset on a study, and stops it."""

import hashlib
import json
import os
import secrets
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import httpx
from platformdirs import user_data_path
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pingless.dashboards.bundle import bundle
from pingless.dashboards.reader import create_reader, supervising
from pingless.dashboards.views import create_views
from pingless.errors import PinglessError
from pingless.files.atomic import replacing
from pingless.files.locks import lock_file, try_exclusive
from pingless.installer import programs
from pingless.installer.superset import install
from pingless.service.transport.addresses import Address
from pingless.storage.database import Database

_INSIDE = Path(__file__).with_name("inside")
_GUNICORN = ("--preload", "--threads=8", "--timeout=0", "--graceful-timeout=5", "--no-control-socket")
# A link to one ISP or app holds its name twice, encoded.
_LONG_ADDRESSES = "--limit-request-line=8190"
# Variables that Superset does not inherit: it has its own Python, and needs no password or key of the study's.
_NOT_FOR_SUPERSET = ("PINGLESS", "PYTHON", "PGPASS", "AWS_", "AZURE_", "GOOGLE_")


@dataclass(frozen=True)
class Superset:
    process: subprocess.Popen[bytes]
    address: Address
    first_password: str
    log: Path

    @property
    def password(self) -> str | None:
        """The admin's password once Superset is ready, or None if they have changed it."""
        return None if self.log.with_name("password-changed").exists() else self.first_password

    @property
    def origin(self) -> str:
        """Where a browser on this machine finds it."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.address.host, self.address.host)
        return f"http://{Address(host, self.address.port)}"

    def wait_until_ready(self) -> None:
        while True:
            self.check()
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.origin}/health", timeout=2, trust_env=False).is_success:
                    return

    def check(self) -> None:
        if self.process.poll() is not None:
            raise PinglessError(f"Superset has stopped: {programs.last_error_line(self.log)} (see {self.log})")


def default_folder(database: Database) -> Path:
    if database.folder:
        return database.folder / "dashboards"
    given = conninfo_to_dict(database.conninfo)
    place = " ".join(str(given.get(name)) for name in ("host", "port", "dbname"))
    return user_data_path("pingless-dashboards") / hashlib.sha256(place.encode()).hexdigest()[:12]


@contextmanager
def running(
    database: Database, listener: socket.socket, folder: Path, public_url: str | None = None
) -> Iterator[Superset]:
    """Runs Superset for the length of the block. `folder` keeps its secrets, its users, and whatever they make."""
    installation = install()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with lock_file(folder / "superset.lock") as lock:
        if not try_exclusive(lock):
            raise PinglessError(f"the dashboards in {folder} are running already")
        kept = _secrets(folder / "secrets.json")
        with database.connect() as connection:
            create_views(connection)
            reader = create_reader(connection, kept["reader_password"])
            login = {"user": reader, "password": kept["reader_password"], "dbname": connection.info.dbname}
        with replacing(folder / "bundle.json") as file:
            file.write(json.dumps(_bundle(database, login)).encode())
        command = [str(installation / "bin/python"), "-s", "-m", "gunicorn", *_GUNICORN, _LONG_ADDRESSES]
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_FOR_SUPERSET)}
        settings = _INSIDE / "pingless_superset_config.py"
        environment |= {"SUPERSET_HOME": ".", "SUPERSET_CONFIG_PATH": str(settings), "PYTHONPATH": str(_INSIDE)}
        environment["PINGLESS_PUBLIC_URL"] = public_url or ""
        with (log := folder / "superset.log").open("wb") as output:
            process = subprocess.Popen(
                [*command, f"--bind=fd://{listener.fileno()}", "pingless_superset:prepared()"],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[listener.fileno(), lock],
                start_new_session=True,
                umask=0o077,
            )
        try:
            with supervising(database, reader):
                yield Superset(process, Address(*listener.getsockname()[:2]), kept["admin_password"], log)
        finally:
            process.terminate()
            process.wait()


def _secrets(path: Path) -> dict[str, str]:
    if not path.exists():
        sizes = {"secret_key": 32, "reader_password": 24, "admin_password": 10, "instance": 4}
        with replacing(path) as file:
            file.write(json.dumps({name: secrets.token_hex(size) for name, size in sizes.items()}, indent=2).encode())
    try:
        return dict(json.loads(path.read_text()))
    except ValueError as error:
        raise PinglessError(f"{path} is damaged: restore it, or start afresh in another --state folder") from error


def _bundle(database: Database, login: dict[str, str]) -> dict[str, str]:
    given = conninfo_to_dict(database.shared_conninfo)
    others = urlencode({name: value for name, value in given.items() if value and name not in login})
    # Superset's SQLAlchemy decodes no escapes in a database's name.
    uri = f"postgresql+psycopg2://{login['user']}:{login['password']}@/{login['dbname']}?{others}"
    with Database(make_conninfo(database.conninfo, **login)).connect() as reader:
        return bundle(reader, uri)
