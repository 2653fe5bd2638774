"""What ingest hands to storage. Field names are column names."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple


class EnrolmentRow(NamedTuple):
    consent_version: str
    platform: str
    platform_version: str | None
    model: str | None
    agent_version: str | None
    invitation_code: str | None
    withdrawal_code_hash: bytes


class SessionRow(NamedTuple):
    session_id: int
    network: str | None
    radio: str | None
    carrier_code: str | None
    signal_dbm: int | None
    roaming: bool | None
    metered: bool | None
    utc_offset_min: int | None
    private_dns: str | None
    asn: int | None
    isp: str | None
    country: str | None


class CoverageRow(NamedTuple):
    session_id: int | None
    start: datetime
    duration_s: int


@dataclass(frozen=True)
class BatchRows:
    number: int
    agent_version: str | None
    # Columns of the table `measurements`, all of one length, in any form that the bulk write takes.
    measurements: dict[str, Any]
    sessions: list[SessionRow]
    coverage: list[CoverageRow]
    rejected_records: int
    dropped_records: int

    @property
    def record_count(self) -> int:
        return len(self.measurements["time"])
