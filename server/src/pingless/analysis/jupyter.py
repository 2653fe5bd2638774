"""Runs JupyterLab on a researcher's own copy of the notebooks."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from pingless.errors import PinglessError

_SHIPPED = Path(__file__).with_name("notebooks")
_JUPYTER_FLAGS = (
    "--ip=127.0.0.1",
    "--allow-root",
    # JupyterLab would otherwise ask its makers' servers for news, updates and extensions.
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


def check_installed() -> None:
    if not find_spec("jupyterlab"):
        raise PinglessError("JupyterLab is not installed: run `make notebooks`, or `pip install jupyterlab`")


def run(folder: Path, variables: Mapping[str, str], port: int, *, no_browser: bool) -> None:
    """Returns at Ctrl-C. A notebook that is in `folder` already is kept."""
    environment = {**os.environ, **variables}
    command = [sys.executable, "-m", "jupyterlab", *_JUPYTER_FLAGS, f"--port={port}", *["--no-browser"] * no_browser]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for shipped in _SHIPPED.glob("*.ipynb"):
        if not (folder / shipped.name).exists():
            shutil.copyfile(shipped, folder / shipped.name)
    # In a session of its own it misses the terminal's Ctrl-C, at which it would stop to ask.
    jupyter = subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        if jupyter.wait():
            raise PinglessError(f"JupyterLab ended with status {jupyter.returncode}")
    except KeyboardInterrupt:
        jupyter.terminate()
        jupyter.wait()
