"""The calls of study.proto."""

from pathlib import Path

import structlog
from grpc import StatusCode

from pingless.attestation import grading
from pingless.deletion import withdrawal
from pingless.disclosure.for_agents import LatestMonth
from pingless.geoip import Lookup
from pingless.ingest import footprints, limits, proofs
from pingless.ingest.batches import decode_batch, parse_batch
from pingless.ingest.enrolments import decode_enrolment
from pingless.ingest.origins import Origin, origin_of
from pingless.ingest.refusal import RefusalError, malformed, parse, unavailable, uninvited
from pingless.ingest.signatures import verify
from pingless.ingest.vocabulary import Vocabulary
from pingless.record.rows import EnrolmentRow
from pingless.service.monitoring import obstacles
from pingless.service.monitoring.health import HealthMonitor
from pingless.service.rpc import quotas
from pingless.service.rpc.admission import AdmissionQueue, Turn
from pingless.service.rpc.middleware import CallMiddleware
from pingless.service.transport.calls import Call, Method
from pingless.storage import devices, grades, invitations, uploads
from pingless.storage.pool import Connection, Pool, SingleConnection
from pingless.storage.simulations import holds_simulation
from pingless.terms import Terms
from pingless.terms.facts import on_the_wire
from pingless.v1 import study_pb2 as pb
from pingless.v1.session_pb2 import Isp

# A phone that is not attested is asked again after this long, in case it or the server's settings have changed.
_ASK_AGAIN_S = 3 * 86_400
_log = structlog.get_logger()


class _StudyService:
    def __init__(
        self,
        health: HealthMonitor,
        pool: Pool,
        middleware: CallMiddleware,
        lookup: Lookup,
        grader: grading.Grader,
        ledger_path: Path | None,
    ) -> None:
        self._health = health
        self._queue = AdmissionQueue(pool)
        self._middleware = middleware
        self._lookup = lookup
        self._grader = grader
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
            if enrolment.platform != "android":
                return pb.EnrolResponse()
            async with uploads.locked_member(connection, key_hash, terms.consent_version) as device:
                return pb.EnrolResponse(challenge=self._challenge(call, key_hash, device))

    async def _admit(
        self, call: Call, connection: Connection, terms: Terms, key_hash: bytes, enrolment: EnrolmentRow
    ) -> None:
        # A member accepts a new text without a code, for its own may have been withdrawn since.
        needs_code = terms.invitation_codes and not await devices.is_enrolled(connection, key_hash)
        if needs_code and not await invitations.use(connection, terms, enrolment.invitation_code or ""):
            raise uninvited()
        quotas.charge_enrolment(self._middleware, call.caller, footprints.of_enrolment(enrolment))
        if new_id := await devices.enrol(connection, key_hash, enrolment):
            await devices.add_first_block(connection, new_id, self._origin(call).block)
        # Asked after writing to `devices`, which has waited for any simulation or restore that was under way.
        if await holds_simulation(connection):
            raise unavailable(obstacles.SIMULATION)

    async def attest(self, call: Call) -> pb.AttestResponse:
        signed = parse(pb.AttestRequest, call.take_message()).attestation
        terms, keys = self._terms_unless_ended(), self._health.keys
        key_hash = verify(signed, "pingless.v1.attest")
        answer = parse(pb.Attestation, signed.payload)
        await self._health.admit_writer()
        async with self._queue.taken(call) as turn, turn.connection() as connection:
            with self._health.writing():
                async with uploads.locked_member(connection, key_hash, terms.consent_version) as device:
                    if not grading.is_open(answer.challenge, keys, key_hash, device.graded_s, call.began_s):
                        raise malformed("the challenge is not this device's, is used up or is over an hour old")
                    verdict = self._grader.grade(
                        answer.certificates, signed.public_key, answer.challenge, keys, call.began_s
                    )
                    grade = await grades.commit(connection, device.device_id, verdict, self._origin(call).mark)
        self._middleware.metrics.grades.labels(grade).inc()
        return pb.AttestResponse(grade=grade)

    def _challenge(self, call: Call, key_hash: bytes, device: uploads.Member) -> bytes:
        is_wanted = device.can_gain_grade and "attestation" in self._health.terms.facts
        return grading.challenge(self._health.keys, key_hash, device.graded_s, call.began_s) if is_wanted else b""

    def _origin(self, call: Call) -> Origin:
        return origin_of(call.caller.address, self._lookup, self._health.keys)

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
        if call.began_s - device.graded_s > _ASK_AGAIN_S:
            answer.challenge = self._challenge(call, key_hash, device)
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
        keys, origin = self._health.keys, self._origin(call)
        vocabulary = Vocabulary(keys, key_hash, device.name_hashes)
        rows = decode_batch(
            batch,
            sending,
            call.began_s,
            lookup=self._lookup,
            domains=terms.domain_set,
            facts=terms.facts,
            joined_s=device.joined_s(batch.number),
            evidence=proofs.Evidence(keys, key_hash, origin),
            vocabulary=vocabulary,
        )
        del batch, sending
        size = footprints.of_batch(rows)
        turn.needs(footprints.memory_for_writing(rows, size))
        # Charged first, or each of the calls at work could pass on the same last byte.
        quotas.charge_upload(self._middleware, call.caller, key_hash, size)
        if not device.has_block:
            await devices.add_first_block(connection, device.device_id, origin.block)
        renamed = await uploads.commit_batch(connection, device, rows)
        quotas.charge_upload(self._middleware, call.caller, key_hash, footprints.of_renaming(rows, renamed))
        self._middleware.metrics.records.labels("rejected").inc(rows.rejected_records)
        self._middleware.metrics.refused_names.inc(vocabulary.refused)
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
        commitment = parse(pb.IdentifyNetworkRequest, call.take_message()).commitment
        if call.caller.address is None:
            _log.warning("A proxy hides a device's address, so it has no ISP. See --trusted-proxy")
            return pb.IdentifyNetworkResponse()
        origin = self._origin(call)
        if not any(network := origin.network):
            return pb.IdentifyNetworkResponse()
        isp = Isp(asn=network.asn or 0, name=network.name or "", country=network.country or "")
        seal = commitment and proofs.seal(self._health.keys, commitment, origin, call.began_s)
        return pb.IdentifyNetworkResponse(isp=isp, attribution=self._lookup.attribution, seal=seal)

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


def study_methods(
    health: HealthMonitor,
    pool: Pool,
    middleware: CallMiddleware,
    lookup: Lookup,
    grader: grading.Grader,
    ledger_path: Path | None,
) -> dict[str, Method]:
    service, small = _StudyService(health, pool, middleware, lookup, grader, ledger_path), limits.SMALL_MESSAGE_BYTES
    return {
        f"/pingless.v1.StudyService/{name}": Method(middleware.answerer(name, rate, handle), most_bytes)
        for name, rate, handle, most_bytes in (
            ("GetStudy", "ask", service.get_study, small),
            ("Enrol", "enrol", service.enrol, small),
            ("Attest", "enrol", service.attest, small),
            ("Upload", "upload", service.upload, limits.MESSAGE_BYTES),
            ("Leave", "leave", service.leave, small),
            ("IdentifyNetwork", "ask", service.identify_network, small),
            ("GetPublished", "ask", service.get_published, small),
        )
    }
