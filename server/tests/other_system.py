"""Runs `pingless` commands with what macOS or Windows lacks taken away.

    python other_system.py darwin|win32 pingless ARGUMENT…
    python other_system.py darwin|win32 < COMMANDS.json

The second prints each command's status and output. Only Pingless's own code sees the difference: libraries
know those systems, and go on using Linux.
"""

import builtins
import contextlib
import importlib
import io
import json
import os
import sys
from pathlib import Path
from types import ModuleType

NOT_ON_MACOS = {
    "os": "O_TMPFILE O_PATH memfd_create pidfd_open pipe2 posix_fadvise posix_fallocate sched_getaffinity fdatasync",
    "select": "epoll",
    "socket": "SO_PEERCRED TCP_USER_TIMEOUT TCP_KEEPIDLE TCP_CORK TCP_DEFER_ACCEPT TCP_QUICKACK",
    "resource": "prlimit",
}
NOT_ON_WINDOWS_EITHER = {
    "os": "O_DIRECTORY O_NOFOLLOW O_NONBLOCK O_CLOEXEC chown fchmod fork geteuid getpriority getuid killpg mkfifo nice "
    "pread pwrite setpriority setsid statvfs fstatvfs sysconf uname",
    "select": "poll",
    "socket": "AF_UNIX SO_REUSEPORT",
    "signal": "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 alarm pthread_sigmask",
    # It is there, but its event loop is one that psycopg refuses.
    "asyncio": "run",
}
MODULES_NOT_ON_WINDOWS = {"fcntl", "grp", "pwd", "resource", "termios"}

system = sys.argv[1]
on_windows = system == "win32"
real_import = builtins.__import__


class Lacking(ModuleType):
    def __getattr__(self, name):
        module = self.__name__
        if name in f"{NOT_ON_MACOS.get(module)} {on_windows and NOT_ON_WINDOWS_EITHER.get(module)}".split():
            raise AttributeError(f"{system} has no {module}.{name}")
        return system if (module, name) == ("sys", "platform") else getattr(sys.modules[module], name)


def is_ours(names):
    return (names or {}).get("__name__", "").startswith("pingless")


def importing(name, globals=None, locals=None, fromlist=(), level=0):
    if is_ours(globals) and on_windows and name in MODULES_NOT_ON_WINDOWS:
        raise ModuleNotFoundError(f"{system} has no {name}")
    module = real_import(name, globals, locals, fromlist, level)
    return Lacking(name) if is_ours(globals) and name in {"sys", *NOT_ON_MACOS, *NOT_ON_WINDOWS_EITHER} else module


def open_files():
    return {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}


def as_the_file_system_would(event, arguments):
    if event not in ("open", "os.rename", "os.remove") or not isinstance(arguments[0], str | Path):
        return
    caller = sys._getframe(1)
    while caller.f_globals["__name__"].startswith("pathlib"):
        caller = caller.f_back
    if not is_ours(caller.f_globals):
        return
    path = str(arguments[0])
    if path.startswith("/proc/"):
        raise FileNotFoundError(f"{system} has no {path}")
    if on_windows and (Path(path).is_dir() if event == "open" else os.path.realpath(path) in open_files()):
        raise PermissionError(f"Windows refuses {event} on a folder or an open file: {path}")


def run(arguments):
    sys.argv[1:] = arguments
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as complaints:
        try:
            main()
        except SystemExit as end:
            return {"status": end.code or 0, "out": out.getvalue(), "err": complaints.getvalue()}


builtins.__import__ = importing
sys.addaudithook(as_the_file_system_would)
main = importlib.import_module("pingless.cli.main").main
if sys.argv[2:]:
    del sys.argv[:2]
    main()
print(json.dumps([run(arguments) for arguments in json.load(sys.stdin)]))
