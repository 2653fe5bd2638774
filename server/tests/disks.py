"""A small file system of the test's own, to fill."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def small_disk(inside, megabytes):
    """Mounts it on a folder for the commands that `wrapper` runs. Gives that wrapper, and its path from here."""
    script = f'mount -t tmpfs -o size={megabytes}m none "$0" && echo ready && exec cat'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, inside]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        assert keeper.stdout.readline() == b"ready\n"
        wrapper = [shutil.which("nsenter"), "--user", "--mount", "--preserve-credentials", f"--target={keeper.pid}"]
        yield wrapper, Path(f"/proc/{keeper.pid}/root{inside}")


def fill(folder, leaving=0):
    """Returns the file that takes the room."""
    with (folder / "filler").open("ab") as file:
        if (size := shutil.disk_usage(folder).free - leaving) > 0:
            os.posix_fallocate(file.fileno(), file.tell(), size)
    return folder / "filler"
