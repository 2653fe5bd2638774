"""Runs heavy work for a server in a process of its own, so that its memory and time are not ingest's."""

import asyncio
import os
import sys
from contextlib import suppress

from pingless.errors import PinglessError
from pingless.files import scratch
from pingless.storage.database import Database

_NICENESS = 10
_GRACE_S = 5


async def run_module(database: Database, module: str, *arguments: str, given: bytes = b"") -> bytes:
    """Runs a Python module on the same database, and returns its output. Cancelling this ends the process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PINGLESS_")}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", module, *arguments),
        env=environment | {"PINGLESS_DATABASE_URL": database.shared_conninfo},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, process.pid, max(_NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
        output, complaint = await process.communicate(given)
    finally:
        if process.returncode is None:
            await _stop(process)
    if process.returncode:
        # Any other line is part of a traceback, which could quote a record.
        causes = [line for line in complaint.decode(errors="replace").splitlines() if line.startswith("pingless: ")]
        raise PinglessError(causes[-1] if causes else f"{module} ended with status {process.returncode}")
    return output


async def _stop(process: asyncio.subprocess.Process) -> None:
    """Ends the process, after giving it the time to cancel its query and remove its scratch files."""
    try:
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            await asyncio.wait_for(process.wait(), _GRACE_S)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        # A container ends with its server, perhaps before the shell that would remove them has run.
        await asyncio.to_thread(scratch.sweep)
