"""The calls of grpc.health.v1.Health."""

from collections.abc import AsyncIterator

from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from pingless.ingest import limits
from pingless.ingest.refusal import RefusalError, parse
from pingless.service.monitoring.health import HealthMonitor
from pingless.service.transport.calls import Call, Method


def health_methods(monitor: HealthMonitor) -> dict[str, Method]:
    def status_of(service: str) -> HealthCheckResponse:
        is_well = {"": not monitor.trouble, "pingless.v1.StudyService": not monitor.trouble, "readiness": monitor.is_up}
        if service not in is_well:
            return HealthCheckResponse(status="SERVICE_UNKNOWN")
        return HealthCheckResponse(status="SERVING" if is_well[service] else "NOT_SERVING")

    async def check(call: Call) -> AsyncIterator[bytes]:
        answer = status_of(parse(HealthCheckRequest, call.take_message()).service)
        if answer.status == HealthCheckResponse.SERVICE_UNKNOWN:
            raise RefusalError(StatusCode.NOT_FOUND, "this server has no such service")
        yield answer.SerializeToString()

    async def follow(call: Call) -> AsyncIterator[bytes]:
        service, told = parse(HealthCheckRequest, call.take_message()).service, None
        async for _ in monitor.changes():
            if told != (told := status_of(service)):
                yield told.SerializeToString()

    return {
        "/grpc.health.v1.Health/Check": Method(check, limits.SMALL_MESSAGE_BYTES),
        "/grpc.health.v1.Health/Watch": Method(follow, limits.SMALL_MESSAGE_BYTES),
    }
