"""Rows a second through gRPC, beside `psql` copying the same rows into the same table."""

import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from pingless.errors import PinglessError
from pingless.installer.postgres import install
from pingless.record.columns import MEASUREMENT_COLUMNS
from pingless.storage.database import Database
from pingless.v1.study_pb2 import UploadRequest
from pingless.v1.study_pb2_grpc import StudyServiceStub

from bench.server.fleet import Device, Server, enrolled, serving, stored_rows, unnumbered_batch
from bench.server.frame import PINGLESS, Figure, Ratio, Run, Target

_PSQL = "psql COPY"
_COLUMNS = ", ".join(MEASUREMENT_COLUMNS)
_SENDERS = 4
_DEVICES = 60
# The most that an agent puts in a batch.
_FULL_RECORDS = 5000
_SMALL_RECORDS = 500


@dataclass(frozen=True)
class _Study:
    database: Database
    url: str
    server: Server
    devices: list[Device]

    def psql(self, command: str) -> None:
        subprocess.run([install() / "bin/psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-c", command, self.url], check=True)

    def copy(self, rows: Path) -> None:
        self.psql(f"\\copy measurements ({_COLUMNS}) FROM '{rows}' (FORMAT binary)")

    def hold_only(self, rows: Path) -> None:
        self.psql("TRUNCATE measurements")
        self.copy(rows)

    def upload_rate(self, batches: list[bytes], rows: int) -> float:
        requests = [self.devices[i % _DEVICES].upload_request(batch) for i, batch in enumerate(batches)]

        def send(in_order: list[UploadRequest]) -> None:
            with self.server.channel() as channel:
                stub = StudyServiceStub(channel)
                for request in in_order:
                    stub.Upload(request)

        # The number of senders divides that of devices, so a device's batches stay with one sender.
        with ThreadPoolExecutor(_SENDERS) as senders:
            return self.rate(lambda: list(senders.map(send, [requests[i::_SENDERS] for i in range(_SENDERS)])), rows)

    def rate(self, write: Callable[[], object], rows: int) -> float:
        before = stored_rows(self.database)
        self.psql("CHECKPOINT")
        start = time.perf_counter()
        write()
        seconds = time.perf_counter() - start
        if (added := stored_rows(self.database) - before) != rows:
            raise PinglessError(f"{added} rows were stored instead of {rows}")
        return rows / seconds


@contextmanager
def _study(run: Run) -> Iterator[_Study]:
    # The bytes are still counted, for that is part of an upload's cost.
    rates = "records=off batches=off device-bytes=1TB/day address-bytes=1TB/day"
    with run.database() as database, serving(run, database, "--rate", rates) as server:
        yield _Study(database, database.shared_conninfo, server, enrolled(server, _DEVICES))


def ingest(run: Run) -> Iterator[Figure]:
    rows, rounds = (80_000, 1) if run.quick else (600_000, 5)
    full = [unnumbered_batch(_FULL_RECORDS, seed) for seed in range(rows // _FULL_RECORDS)]
    small = [unnumbered_batch(_SMALL_RECORDS, seed) for seed in range(rows // 4 // _SMALL_RECORDS)]
    copied = run.folder / "rows.copy"
    uploads, copies, small_uploads, grown_uploads = [], [], [], []
    with _study(run) as study, _study(run) as grown:
        # These two also warm the servers up.
        study.upload_rate(full, rows)
        grown.upload_rate(full, rows)
        study.psql(f"\\copy (SELECT {_COLUMNS} FROM measurements) TO '{copied}' (FORMAT binary)")
        for _ in range(9):
            grown.copy(copied)
        # Or autovacuum would catch up during the rounds.
        grown.psql("VACUUM ANALYZE")
        grown.psql("CHECKPOINT")
        for _ in range(rounds):
            study.hold_only(copied)
            copies.append(study.rate(partial(study.copy, copied), rows))
            study.hold_only(copied)
            uploads.append(study.upload_rate(full, rows))
            small_uploads.append(study.upload_rate(small, rows // 4))
            grown_uploads.append(grown.upload_rate(full, rows))

    method = (
        f"Medians of {rounds} alternating rounds of {rows:,} rows (a quarter of that in small batches), into a table"
        f" that holds as many.\n{_SENDERS} senders on the same cores gzip batches that were signed beforehand; the"
        " server verifies, filters, looks up and commits each.\nOne psql copies the same rows from a file, in one"
        " transaction."
    )
    yield Figure(
        f"Rows a second, batches of {_FULL_RECORDS:,}",
        {PINGLESS: median(uploads), _PSQL: median(copies)},
        0,
        Ratio(0.8, at_least=True, peer=_PSQL),
        method,
    )
    yield Figure(f"Rows a second, batches of {_SMALL_RECORDS:,}", {PINGLESS: median(small_uploads)}, 0)
    yield Figure(f"Rows a second, {10 * rows:,} or more stored", {PINGLESS: median(grown_uploads)}, 0)
    slowing = 100 * (1 - median(grown_uploads) / median(uploads))
    yield Figure("Slower with ten times the rows, %", {PINGLESS: slowing}, 1, Target(20))
