"""A PostgreSQL kept in one folder, running for as long as some command uses it.

Three lock files say who is doing what, without trusting a process id:

    pingless.lock   held by the one command that is starting or stopping the server; it also marks the folder
    users.lock      shared by every command that uses the server
    server.lock     inherited by the server and its children, so it is free exactly when none of them is left
"""

import os
import pwd
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from psycopg import pq
from psycopg.conninfo import make_conninfo

from pingless.errors import PinglessError
from pingless.files.locks import lock, lock_file, try_exclusive, unlock
from pingless.installer import programs
from pingless.installer.postgres import install
from pingless.storage import ballast
from pingless.storage.data_folder import MARKER

_NOBODY = 65534
_PORT = 5432
_POLL_S = 0.01
_SLOW_S = 5
_GIVE_UP_S = 900
_LOG_LIMIT_BYTES = 1 << 20

# Given on the command line, where postgresql.conf cannot override them, since the data's safety rests on them.
_FIXED_SETTINGS = {
    "listen_addresses": "",
    "port": _PORT,
    # A socket's path may have only 107 bytes. The server's working folder is its data folder, however deep.
    "unix_socket_directories": "/proc/self/cwd",
    "shared_preload_libraries": "timescaledb",
    # Pingless has no background jobs, and the built-in one would only log that it needs another licence.
    "timescaledb.max_background_workers": 0,
    # An error's details would quote volunteers' rows.
    "log_error_verbosity": "terse",
    "log_min_error_statement": "panic",
}

# Written to postgresql.conf once, where an operator can change them.
_INITIAL_SETTINGS = {
    "timezone": "UTC",
    "log_timezone": "UTC",
    "shared_buffers": "256MB",
    "work_mem": "64MB",
    "max_wal_size": "4GB",
    "max_locks_per_transaction": 256,
    "log_checkpoints": "off",
    # Unlike /dev/shm, files in the data folder are neither small in a container nor left behind by a crash.
    "dynamic_shared_memory_type": "mmap",
}


class Cluster:
    """Creates, starts and stops the PostgreSQL server of one folder. Use it through `shared_cluster`."""

    def __init__(self, folder: Path, folder_descriptor: int, installation: Path) -> None:
        self._folder = folder
        self._data = folder / "postgres-17"
        self._log = folder / "postgres.log"
        self._programs = installation / "bin"
        self._socket_folder = f"/proc/self/fd/{folder_descriptor}/{self._data.name}"
        self._child: subprocess.Popen[bytes] | None = None
        # Valid in this process only. The folder's mode is what keeps other users out.
        self.conninfo = make_conninfo(
            host=self._socket_folder, hostaddr="", options="", port=_PORT, user="pingless", dbname="postgres"
        )

    def ensure_running(self) -> None:
        """Starts the server if it is stopped or was killed, and waits until it accepts connections."""
        with self._control() as control:
            if not self._data.exists():
                self._create(control)
            started = False
            for _ in self._polling("start"):
                if self._child:
                    self._child.poll()
                with lock_file(self._folder / "server.lock") as server_lock:
                    if try_exclusive(server_lock):
                        if started:
                            reason = programs.last_error_line(self._log)
                            raise PinglessError(f"cannot start PostgreSQL: {reason} (see {self._log})")
                        self._start(server_lock)
                        started = True
                if pq.PGconn.ping(self.conninfo.encode()) == pq.Ping.OK:
                    return

    def join(self, users: int) -> None:
        with self._control():
            lock(users, shared=True)

    def leave(self, users: int) -> None:
        # A folder that was deleted meanwhile has taken its server with it.
        with suppress(FileNotFoundError), self._control():
            unlock(users)
            if try_exclusive(users):
                self._stop()
                unlock(users)

    @contextmanager
    def _control(self) -> Iterator[int]:
        with lock_file(self._folder / MARKER) as control:
            lock(control)
            yield control

    def _create(self, control: int) -> None:
        unfinished = self._data.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        options = ["--username=pingless", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C"]
        options += ["--data-checksums", *(f"--set={name}={value}" for name, value in _INITIAL_SETTINGS.items())]
        programs.run(
            [*_without_root(), self._programs / "initdb", *options, unfinished],
            purpose="create the database",
            log=self._log,
            lock=control,
            folder=self._folder,
            environment={},
        )
        unfinished.rename(self._data)

    def _start(self, server_lock: int) -> None:
        # PostgreSQL cannot start on a full disk, and a volunteer must still be able to leave then.
        ballast.make_room(self._folder)
        # No server is left, but PostgreSQL would believe these files if their process id has been reused.
        for stale in ("postmaster.pid", f".s.PGSQL.{_PORT}.lock"):
            (self._data / stale).unlink(missing_ok=True)
        if self._log.exists() and self._log.stat().st_size > _LOG_LIMIT_BYTES:
            self._log.replace(self._log.with_suffix(".log.old"))
        settings = [f"--{name}={value}" for name, value in _FIXED_SETTINGS.items()]
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                [*_without_root(), self._programs / "postgres", "-D", self._data, *settings],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env={},
                pass_fds=[server_lock],
                # Out of reach of this terminal's Ctrl-C, since other commands may come to share it.
                start_new_session=True,
            )

    def _stop(self) -> None:
        asked = False
        with lock_file(self._folder / "server.lock") as server_lock:
            for _ in self._polling("stop"):
                if try_exclusive(server_lock):
                    break
                if not asked and (pid := self._server_pid()) is not None:
                    if pid == 0:
                        return  # It runs in a process namespace that this one cannot see.
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGINT)
                    asked = True
        if self._child:
            self._child.wait()

    def _server_pid(self) -> int | None:
        """Asks the kernel which process listens on the server's socket."""
        credentials = struct.Struct("3i")
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(f"{self._socket_folder}/.s.PGSQL.{_PORT}") != 0:
                return None
            return int(credentials.unpack(probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size))[0])

    def _polling(self, verb: str) -> Iterator[None]:
        """Paces a loop that waits for the server. Recovery after a crash can take minutes."""
        began = time.monotonic()
        slow = False
        while (waited := time.monotonic() - began) < _GIVE_UP_S:
            yield
            if waited > _SLOW_S and not slow:
                slow = True
                if sys.stderr.isatty():
                    print(f"Waiting for PostgreSQL to {verb} (see {self._log})", file=sys.stderr)
            time.sleep(_POLL_S * (25 if slow else 1))
        raise PinglessError(f"PostgreSQL did not {verb} within {_GIVE_UP_S} seconds (see {self._log})")


@contextmanager
def shared_cluster(folder: Path) -> Iterator[Cluster]:
    """Starts the folder's server or joins those using it. The last to leave stops it."""
    folder = folder.resolve()
    with ExitStack() as stack:
        _claim(folder)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        cluster = Cluster(folder, descriptor, install())
        users = stack.enter_context(lock_file(folder / "users.lock"))
        cluster.join(users)
        stack.callback(cluster.leave, users)
        cluster.ensure_running()
        yield cluster


def _claim(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise PinglessError(f"{folder} is not a folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.geteuid():
        raise PinglessError(f"{folder} belongs to another user: run this command as that user")
    names = {entry.name for entry in folder.iterdir()} - {"lost+found"}
    if names and MARKER not in names:
        raise PinglessError(f"{folder} holds other files and no Pingless database: give --data a new or empty folder")
    folder.chmod(0o700)
    (folder / MARKER).touch(0o600)
    if not names:
        # In a clone, volunteers' records must not be one `git add` from being published.
        (folder / ".gitignore").write_text("*\n")


def _without_root() -> list[str]:
    """The command prefix that runs PostgreSQL as `nobody` in a user namespace, for root or a user with no name."""
    with suppress(KeyError):
        if pwd.getpwuid(os.geteuid()).pw_uid != 0:
            return []
    wrapper = [programs.find("unshare"), "--user", f"--map-user={_NOBODY}", f"--map-group={_NOBODY}"]
    if subprocess.run([*wrapper, "true"], env={"PATH": os.defpath}, capture_output=True, check=False).returncode:
        raise PinglessError(
            "PostgreSQL cannot run as this user, and user namespaces are closed: "
            "run this command as an ordinary user, or give --database-url"
        )
    return wrapper
