"""The rows that ingest hands to storage. Their attributes are named as the tables' columns."""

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


# The columns of the table `sessions`, all but `device_id`.
SessionRow = dict[str, Any]


class CoverageRow(NamedTuple):
    session_id: int | None
    start: datetime
    duration_s: int


@dataclass(frozen=True)
class BatchRows:
    number: int
    agent_version: str | None
    # Columns of the table `measurements`, as Arrow arrays of one length.
    measurements: dict[str, Any]
    sessions: list[SessionRow]
    coverage: list[CoverageRow]
    rejected_records: int
    dropped_records: int

    @property
    def record_count(self) -> int:
        return len(self.measurements["time"])
