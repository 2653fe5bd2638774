"""The calls of study.proto."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import grpc
from grpc import StatusCode

from pingless.geoip import Lookup
from pingless.ingest import limits
from pingless.ingest.batches import decode_arrays
from pingless.ingest.callers import IpAddress
from pingless.ingest.enrolments import decode_enrolment
from pingless.ingest.front import Front
from pingless.ingest.published import Shelf, for_agents
from pingless.ingest.refusal import RefusalError, parse, uninvited
from pingless.ingest.signatures import verify
from pingless.ingest.study import Study
from pingless.ingest.turns import Turns
from pingless.storage import devices, ledger, uploads
from pingless.storage.pool import Connection, Lane, Pool
from pingless.storage.rows import BatchRows
from pingless.v1 import study_pb2 as pb
from pingless.v1.session_pb2 import Isp

_OPTIONS = {
    # With SO_REUSEPORT, a second server would share the port in silence.
    "grpc.so_reuseport": 0,
    "grpc.max_receive_message_length": limits.MESSAGE_BYTES,
    # By default gRPC cancels calls at random once 1,000 wait to be picked up.
    "grpc.server.max_pending_requests": 10_000,
    "grpc.server.max_pending_requests_hard_limit": 20_000,
    # It also cancels one that has waited for 30 s. A minute would count as an error of the device's clock.
    "grpc.server_max_unrequested_time_in_server": 50,
    # Phones vanish without closing their connections. An agent gives a call two minutes.
    "grpc.server_handshake_timeout_ms": 30_000,
    "grpc.max_connection_idle_ms": 120_000,
    "grpc.max_connection_age_ms": 600_000,
    "grpc.max_connection_age_grace_ms": 150_000,
    # It would keep a history of callers' addresses in memory.
    "grpc.enable_channelz": 0,
}


class _StudyService:
    def __init__(
        self, study: Callable[[], Study], pool: Pool, front: Front, lookup: Lookup, ledger_path: Path | None
    ) -> None:
        self._study = study
        self._turns = Turns(pool)
        self._front = front
        self._lookup = lookup
        self._ledger_path = ledger_path
        self._published = Shelf(Lane(pool), for_agents)

    async def get_study(self, _: pb.GetStudyRequest, _caller: IpAddress | None) -> pb.GetStudyResponse:
        study = self._study()
        return pb.GetStudyResponse(
            name=study.name,
            institution=study.institution,
            contact=study.contact,
            consent_text=study.shown_text,
            consent_version=study.consent_version,
            retention_days=study.retention_days or 0,
            ends_at_s=int(study.ends_at.timestamp()) if study.ends_at else 0,
            ended=study.has_ended,
            invitation_required=bool(study.invitation_codes),
            domains=study.domains,
        )

    async def enrol(self, request: pb.EnrolRequest, _caller: IpAddress | None) -> pb.EnrolResponse:
        study = self._running_study()
        key_hash = verify(request.enrolment, "pingless.v1.enrol")
        enrolment = decode_enrolment(parse(pb.Enrolment, request.enrolment.payload))
        if enrolment.consent_version != study.consent_version:
            raise uploads.OutdatedConsentError
        async with self._turns.connection(request.ByteSize()) as connection:
            if not study.admits(enrolment.invitation_code or ""):
                enrolment = enrolment._replace(invitation_code=await _earlier_invitation(connection, key_hash))
            await devices.enrol(connection, key_hash, enrolment)
        return pb.EnrolResponse()

    async def upload(self, request: pb.UploadRequest, _caller: IpAddress | None) -> pb.UploadResponse:
        # Read before any waiting, which would count as an error of the device's clock.
        now_s = int(time.time())
        study = self._running_study()
        key_hash = verify(request.upload, "pingless.v1.upload")
        self._front.charge("records", key_hash, 0)
        self._front.charge("batches", key_hash)

        async def decode() -> BatchRows:
            await self._turns.let_arrivals_in()
            sending = parse(pb.Upload, request.upload.payload)
            return decode_arrays(sending, now_s, lookup=self._lookup, domains=study.domain_set)

        # Rows take far more memory than their message, so only a call that has a connection makes them.
        async with self._turns.connection(request.ByteSize()) as connection:
            receipt, lost = await uploads.receive(connection, key_hash, study.consent_version, decode)
        self._front.spend("records", key_hash, receipt.stored_records)
        self._front.metrics.records.labels("stored").inc(receipt.stored_records)
        self._front.metrics.records.labels("rejected").inc(receipt.rejected_records)
        return pb.UploadResponse(**receipt._asdict(), batch_rejected_records=lost)

    async def leave(self, request: pb.LeaveRequest, _caller: IpAddress | None) -> pb.LeaveResponse:
        key_hash = verify(request.departure, "pingless.v1.leave")
        parse(pb.Departure, request.departure.payload)
        async with self._turns.connection(request.ByteSize()) as connection:
            known = await devices.has_withdrawn(connection, key_hash)
            await devices.delete(connection, key_hash)
        if self._ledger_path and not known:
            # The device is deleted either way. Upkeep reports a ledger that cannot be written, and tries again.
            with suppress(OSError):
                await asyncio.to_thread(ledger.append, self._ledger_path, [key_hash])
        return pb.LeaveResponse()

    async def identify_network(
        self, _: pb.IdentifyNetworkRequest, caller: IpAddress | None
    ) -> pb.IdentifyNetworkResponse:
        if caller is None or not any(network := self._lookup.network(caller)):
            return pb.IdentifyNetworkResponse()
        isp = Isp(asn=network.asn or 0, name=network.name or "", country=network.country or "")
        return pb.IdentifyNetworkResponse(isp=isp, attribution=self._lookup.attribution)

    async def get_published(self, _: pb.GetPublishedRequest, _caller: IpAddress | None) -> pb.GetPublishedResponse:
        editions = await self._published.editions()
        return await self._published.get(editions[-1]) if editions else pb.GetPublishedResponse()

    def _running_study(self) -> Study:
        study = self._study()
        if study.has_ended:
            raise RefusalError(StatusCode.OUT_OF_RANGE, f"the study ended on {study.end_date}")
        return study


async def _earlier_invitation(connection: Connection, key_hash: bytes) -> str | None:
    """A member accepts a new text without a code, for its own may have been retired since."""
    try:
        return await devices.invitation_of(connection, key_hash)
    except devices.NotEnrolledError:
        raise uninvited() from None


def create_server(
    study: Study | Callable[[], Study],
    pool: Pool,
    front: Front | None = None,
    lookup: Lookup | None = None,
    ledger_path: Path | None = None,
) -> grpc.aio.Server:
    """A server that is yet to be given a port and started. `study` may be a function that gives the current one."""
    front = front or Front()
    service = _StudyService(study if callable(study) else lambda: study, pool, front, lookup or Lookup([]), ledger_path)
    calls = {
        "GetStudy": front.handler("GetStudy", "ask", pb.GetStudyRequest, service.get_study),
        "Enrol": front.handler("Enrol", "enrol", pb.EnrolRequest, service.enrol),
        "Upload": front.handler("Upload", "upload", pb.UploadRequest, service.upload),
        "Leave": front.handler("Leave", "leave", pb.LeaveRequest, service.leave),
        "IdentifyNetwork": front.handler("IdentifyNetwork", "ask", pb.IdentifyNetworkRequest, service.identify_network),
        "GetPublished": front.handler("GetPublished", "ask", pb.GetPublishedRequest, service.get_published),
    }
    return grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler("pingless.v1.StudyService", calls)],
        options=list(_OPTIONS.items()),
    )
