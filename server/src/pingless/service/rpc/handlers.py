"""The calls of study.proto."""

from pathlib import Path

import structlog
from grpc import StatusCode

from pingless.deletion import withdrawal
from pingless.disclosure.for_agents import LatestMonth
from pingless.geoip import Lookup
from pingless.ingest import footprints, limits
from pingless.ingest.batches import decode_batch, parse_batch
from pingless.ingest.enrolments import decode_enrolment
from pingless.ingest.refusal import RefusalError, parse, unavailable, uninvited
from pingless.ingest.signatures import verify
from pingless.record.rows import EnrolmentRow
from pingless.service.monitoring import obstacles
from pingless.service.monitoring.health import HealthMonitor
from pingless.service.rpc import quotas
from pingless.service.rpc.admission import AdmissionQueue, Turn
from pingless.service.rpc.middleware import CallMiddleware
from pingless.service.transport.calls import Call, Method
from pingless.storage import devices, uploads
from pingless.storage.pool import Connection, Pool, SingleConnection
from pingless.storage.simulations import holds_simulation
from pingless.terms import Terms
from pingless.terms.facts import on_the_wire
from pingless.v1 import study_pb2 as pb
from pingless.v1.session_pb2 import Isp

_log = structlog.get_logger()


class _StudyService:
    def __init__(
        self, health: HealthMonitor, pool: Pool, middleware: CallMiddleware, lookup: Lookup, ledger_path: Path | None
    ) -> None:
        self._health = health
        self._queue = AdmissionQueue(pool)
        self._middleware = middleware
        self._lookup = lookup
        self._ledger_path = ledger_path
        self._visitors, self._published = SingleConnection(pool), LatestMonth()

    async def get_study(self, call: Call) -> pb.GetStudyResponse:
        parse(pb.GetStudyRequest, call.take_message())
        terms = self._health.terms
        return pb.GetStudyResponse(
            name=terms.name,
            institution=terms.institution,
            contact=terms.contact,
            consent_text=terms.shown_text,
            consent_version=terms.consent_version,
            retention_days=terms.retention_days or 0,
            ends_at_s=int(terms.ends_at.timestamp()) if terms.ends_at else 0,
            ended=terms.has_ended,
            invitation_required=bool(terms.invitation_codes),
            domains=terms.domains,
            facts=on_the_wire(terms.facts),
        )

    async def enrol(self, call: Call) -> pb.EnrolResponse:
        request = parse(pb.EnrolRequest, call.take_message())
        terms = self._terms_unless_ended()
        key_hash = verify(request.enrolment, "pingless.v1.enrol")
        enrolment = decode_enrolment(parse(pb.Enrolment, request.enrolment.payload))
        if enrolment.consent_version != terms.consent_version:
            raise uploads.OutdatedConsentError
        await self._health.admit_writer()
        async with self._queue.taken(call) as turn, turn.connection() as connection:
            with self._health.writing():
                async with connection.transaction():
                    await self._admit(call, connection, terms, key_hash, enrolment)
        return pb.EnrolResponse()

    async def _admit(
        self, call: Call, connection: Connection, terms: Terms, key_hash: bytes, enrolment: EnrolmentRow
    ) -> None:
        if not terms.admits(enrolment.invitation_code or ""):
            enrolment = enrolment._replace(invitation_code=await _earlier_invitation(connection, key_hash))
        quotas.charge_enrolment(self._middleware, call.caller, footprints.of_enrolment(enrolment))
        await devices.enrol(connection, key_hash, enrolment)
        # Asked after writing to `devices`, which has waited for any simulation or restore that was under way.
        if await holds_simulation(connection):
            raise unavailable(obstacles.SIMULATION)

    async def upload(self, call: Call) -> pb.UploadResponse:
        terms = self._terms_unless_ended()
        # A message takes far more memory than it did on the wire, so only a call that has its turn unpacks one.
        async with self._queue.taken(call) as turn:
            key_hash, payload = _opened(call, turn)
            self._middleware.charge("records", key_hash, 0)
            self._middleware.charge("batches", key_hash)
            await self._health.admit_writer()
            async with turn.connection() as connection:
                with self._health.writing():
                    async with uploads.locked_member(connection, key_hash, terms.consent_version) as device:
                        answer = await self._store(call, turn, connection, key_hash, device, payload, terms)
        self._middleware.spend("records", key_hash, answer.stored_records)
        self._middleware.metrics.records.labels("stored").inc(answer.stored_records)
        return answer

    async def _store(
        self,
        call: Call,
        turn: Turn,
        connection: Connection,
        key_hash: bytes,
        device: uploads.Member,
        payload: bytes,
        terms: Terms,
    ) -> pb.UploadResponse:
        sending = parse(pb.Upload, payload)
        batch = parse_batch(sending)
        if batch.number <= device.highest_batch:
            lost = await uploads.rejected_before(connection, device.device_id, batch.number)
            return pb.UploadResponse(highest_batch=device.highest_batch, rejected_records=lost)
        quotas.admit_upload(self._middleware, call.caller, key_hash, member_for_s=call.began_s - device.enrolled_s)
        joined_s = device.joined_s(batch.number)
        rows = decode_batch(
            batch,
            sending,
            call.began_s,
            lookup=self._lookup,
            domains=terms.domain_set,
            facts=terms.facts,
            joined_s=joined_s,
        )
        del batch, sending
        size = footprints.of_batch(rows)
        turn.needs(footprints.memory_for_writing(rows, size))
        # Charged first, or each of the calls at work could pass on the same last byte.
        quotas.charge_upload(self._middleware, call.caller, key_hash, size)
        renamed = await uploads.commit_batch(connection, device, rows)
        quotas.charge_upload(self._middleware, call.caller, key_hash, footprints.of_renaming(rows, renamed))
        self._middleware.metrics.records.labels("rejected").inc(rows.rejected_records)
        return pb.UploadResponse(
            highest_batch=rows.number, stored_records=rows.record_count, rejected_records=rows.rejected_records
        )

    async def leave(self, call: Call) -> pb.LeaveResponse:
        request = parse(pb.LeaveRequest, call.take_message())
        key_hash = verify(request.departure, "pingless.v1.leave")
        parse(pb.Departure, request.departure.payload)
        async with self._queue.taken(call) as turn, turn.connection() as connection:
            await withdrawal.leave(connection, key_hash, self._ledger_path)
        return pb.LeaveResponse()

    async def identify_network(self, call: Call) -> pb.IdentifyNetworkResponse:
        parse(pb.IdentifyNetworkRequest, call.take_message())
        if call.caller.address is None:
            _log.warning("A proxy hides a device's address, so it has no ISP. See --trusted-proxy")
            return pb.IdentifyNetworkResponse()
        if not any(network := self._lookup.network(call.caller.address)):
            return pb.IdentifyNetworkResponse()
        isp = Isp(asn=network.asn or 0, name=network.name or "", country=network.country or "")
        return pb.IdentifyNetworkResponse(isp=isp, attribution=self._lookup.attribution)

    async def get_published(self, call: Call) -> pb.GetPublishedResponse:
        parse(pb.GetPublishedRequest, call.take_message())
        return await self._visitors.run(self._published.answer)

    def _terms_unless_ended(self) -> Terms:
        terms = self._health.terms
        if terms.has_ended:
            raise RefusalError(StatusCode.OUT_OF_RANGE, f"the study ended on {terms.end_date}")
        return terms


def _opened(call: Call, turn: Turn) -> tuple[bytes, bytes]:
    """Verifies an upload, and returns the signer's key hash and the payload. The rest of the message is freed."""
    message = call.take_message()
    turn.needs(footprints.memory_for_reading(message))
    signed = parse(pb.UploadRequest, message).upload
    return verify(signed, "pingless.v1.upload"), signed.payload


async def _earlier_invitation(connection: Connection, key_hash: bytes) -> str | None:
    """A member accepts a new text without a code, for its own may have been retired since."""
    try:
        return await devices.invitation_of(connection, key_hash)
    except devices.NotEnrolledError:
        raise uninvited() from None


def study_methods(
    health: HealthMonitor, pool: Pool, middleware: CallMiddleware, lookup: Lookup, ledger_path: Path | None
) -> dict[str, Method]:
    service, small = _StudyService(health, pool, middleware, lookup, ledger_path), limits.SMALL_MESSAGE_BYTES
    return {
        f"/pingless.v1.StudyService/{name}": Method(middleware.answerer(name, rate, handle), most_bytes)
        for name, rate, handle, most_bytes in (
            ("GetStudy", "ask", service.get_study, small),
            ("Enrol", "enrol", service.enrol, small),
            ("Upload", "upload", service.upload, limits.MESSAGE_BYTES),
            ("Leave", "leave", service.leave, small),
            ("IdentifyNetwork", "ask", service.identify_network, small),
            ("GetPublished", "ask", service.get_published, small),
        )
    }
