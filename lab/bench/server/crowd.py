"""Thousands of devices upload within a minute, to a server with its default limits."""

import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import grpc
import numpy as np
from pingless.storage.database import Database
from pingless.v1.study_pb2 import UploadRequest
from pingless.v1.study_pb2_grpc import StudyServiceStub

from bench.process import Process
from bench.server.fleet import enrolled, serving, stored_rows, unnumbered_batch
from bench.server.frame import PINGLESS, Figure, Run, Target

_RECORDS = 500
_DEADLINE_S = 60


def crowd(run: Run) -> Iterator[Figure]:
    count, spread_s = (500, 5) if run.quick else (5000, 50)
    batches = [unnumbered_batch(_RECORDS, seed) for seed in range(50)]
    chance = random.Random(1)
    moments = sorted(chance.uniform(0, spread_s) for _ in range(count))
    with run.database() as database, serving(run, database) as server, ExitStack() as connections:
        requests = [device.upload_request(chance.choice(batches)) for device in enrolled(server, count)]

        def upload(request: UploadRequest, due: float) -> float | str:
            """How long after its moment the device had its answer, or what the error was."""
            try:
                StudyServiceStub(connections.enter_context(server.channel())).Upload(request, timeout=_DEADLINE_S)
            except grpc.RpcError as error:
                return f"{error.code().name}: {error.details()}"
            return time.perf_counter() - due

        cpu_s = -Process(server.pid).cpu_seconds()
        # A thread is made only when none is idle, and no device waits for another's answer.
        with ThreadPoolExecutor(count) as devices:
            start, calls = time.perf_counter(), []
            for request, moment in zip(requests, moments, strict=True):
                time.sleep(max(start + moment - time.perf_counter(), 0))
                calls.append(devices.submit(upload, request, start + moment))
        seconds = time.perf_counter() - start
        cpu_s += Process(server.pid).cpu_seconds()
        waits = [wait for call in calls if isinstance(wait := call.result(), float)]
        errors = Counter(error for call in calls if isinstance(error := call.result(), str))
        peak_mb, postgres_mb = _megabytes(server.pid, "status", "VmHWM"), _postgres_megabytes(database)
        missing = len(waits) * _RECORDS - stored_rows(database)

    method = (
        f"{count:,} devices on one address each send {_RECORDS} records at a random moment in {spread_s} s, once, on a"
        " connection of their own\nwithout TLS, which they leave open."
    )
    method += "".join(f"\n{times:,} failed with {error}" for error, times in errors.most_common(3))
    yield Figure("Uploads that failed", {PINGLESS: errors.total()}, 0, Target(0), method)
    yield Figure("Records stored beyond or short of those acknowledged", {PINGLESS: abs(missing)}, 0, Target(0))
    yield Figure("Seconds until the last answer", {PINGLESS: seconds}, 1, Target(spread_s * 1.2))
    for percentile in (50, 99) if waits else ():
        wait_ms = 1000 * float(np.percentile(waits, percentile))
        yield Figure(f"A device's wait, p{percentile} ms", {PINGLESS: wait_ms}, 0)
    yield Figure("Server's CPU per stored upload, ms", {PINGLESS: 1000 * cpu_s / max(len(waits), 1)}, 1)
    yield Figure("Server's peak memory, MB", {PINGLESS: peak_mb}, 0, Target(500))
    yield Figure("PostgreSQL's memory at the end, MB", {PINGLESS: postgres_mb}, 0)


def _megabytes(pid: int, file: str, field: str) -> float:
    (kibibytes,) = re.findall(rf"^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(kibibytes) * 1024 / 1e6


def _postgres_megabytes(database: Database) -> float:
    """Counts shared pages once."""
    total = 0.0
    with database.connect() as connection:
        for (pid,) in connection.execute("SELECT pid FROM pg_stat_activity"):
            with suppress(FileNotFoundError, ProcessLookupError):
                total += _megabytes(pid, "smaps_rollup", "Pss")
    return total
