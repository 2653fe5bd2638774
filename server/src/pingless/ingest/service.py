"""The four calls of study.proto."""

import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import grpc
import psycopg
from google.protobuf.message import Message
from grpc import StatusCode

from pingless.errors import first_line
from pingless.ingest import limits
from pingless.ingest.batches import decode_batch
from pingless.ingest.enrolments import decode_enrolment
from pingless.ingest.refusal import RefusalError, parse
from pingless.ingest.signatures import verify
from pingless.ingest.study import Study
from pingless.storage import devices, uploads
from pingless.storage.pool import Pool
from pingless.v1 import study_pb2 as pb

_M = TypeVar("_M", bound=Message)
_log = logging.getLogger(__name__)


class _StudyService:
    def __init__(self, study: Study, pool: Pool) -> None:
        self._study = study
        self._pool = pool

    async def get_study(self, _: pb.GetStudyRequest) -> pb.GetStudyResponse:
        return pb.GetStudyResponse(
            name=self._study.name,
            institution=self._study.institution,
            contact=self._study.contact,
            consent_text=self._study.consent_text,
            consent_version=self._study.consent_version,
        )

    async def enrol(self, request: pb.EnrolRequest) -> pb.EnrolResponse:
        key_hash = verify(request.enrolment, "pingless.v1.enrol")
        enrolment = decode_enrolment(parse(pb.Enrolment, request.enrolment.payload))
        if enrolment.consent_version != self._study.consent_version:
            raise uploads.OutdatedConsentError
        async with self._pool.connection() as connection:
            await devices.enrol(connection, key_hash, enrolment)
        return pb.EnrolResponse()

    async def upload(self, request: pb.UploadRequest) -> pb.UploadResponse:
        # Read before any waiting, which would count as an error of the device's clock.
        now_s = int(time.time())
        key_hash = verify(request.upload, "pingless.v1.upload")
        async with self._pool.connection() as connection:
            # Rows take far more memory than their message, so only a call that has a connection makes them.
            batch = decode_batch(parse(pb.Upload, request.upload.payload), now_s)
            receipt = await uploads.store(connection, key_hash, self._study.consent_version, batch)
        return pb.UploadResponse(**receipt._asdict())

    async def leave(self, request: pb.LeaveRequest) -> pb.LeaveResponse:
        key_hash = verify(request.departure, "pingless.v1.leave")
        parse(pb.Departure, request.departure.payload)
        async with self._pool.connection() as connection:
            await devices.delete(connection, key_hash)
        return pb.LeaveResponse()


def create_server(study: Study, pool: Pool) -> grpc.aio.Server:
    """A server that is yet to be given a port and started."""
    service = _StudyService(study, pool)
    calls = {
        "GetStudy": _handler(pb.GetStudyRequest, service.get_study),
        "Enrol": _handler(pb.EnrolRequest, service.enrol),
        "Upload": _handler(pb.UploadRequest, service.upload),
        "Leave": _handler(pb.LeaveRequest, service.leave),
    }
    return grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler("pingless.v1.StudyService", calls)],
        # With SO_REUSEPORT, a second server would share the port in silence.
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", limits.MESSAGE_BYTES)],
    )


def _handler(request_type: type[_M], call: Callable[[_M], Awaitable[Message]]) -> "grpc.RpcMethodHandler[Any, Any]":
    """Parses the request itself, because gRPC would report a malformed one as its own internal error."""

    async def handle(request: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        try:
            return (await call(parse(request_type, request))).SerializeToString()
        except RefusalError as refusal:
            await context.abort(refusal.status, str(refusal))
        except devices.NotEnrolledError:
            await context.abort(StatusCode.NOT_FOUND, "this key is not enrolled")
        except devices.WithdrawnError:
            await context.abort(StatusCode.PERMISSION_DENIED, "this device has withdrawn from the study")
        except uploads.OutdatedConsentError:
            await context.abort(StatusCode.FAILED_PRECONDITION, "the consent text has changed: join again")
        except psycopg.Error as error:
            _log.warning("The database failed: %s", first_line(error))
            await context.abort(StatusCode.UNAVAILABLE, "the study's database is unavailable: try again later")

    return grpc.unary_unary_rpc_method_handler(handle)
