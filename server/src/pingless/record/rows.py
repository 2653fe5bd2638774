"""The rows that ingest hands to storage. Their attributes are named as the tables' columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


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


class Verdict(NamedTuple):
    """All that is kept of an attestation. The key is known only if the grade is `attested`."""

    grade: str
    key_hash: bytes = b""
    is_factory_key: bool = False


class Block(NamedTuple):
    """A network block, as `device_blocks` has it. Its mark is negative if a proxy hid the address."""

    asn: int
    mark: int


class CoverageRow(NamedTuple):
    session_id: int | None
    start: datetime
    duration_s: int


class Coded(NamedTuple):
    """A column whose rows refer to the entries of a table, counting from 1. Zero is null, and so is an empty entry."""

    references: NDArray[np.int64]
    # Texts, labels, booleans or packed addresses.
    entries: Sequence[Any]


# Numbers have 64 bits, a time is in microseconds since 1970, and zero is null everywhere but in `flags`.
Column = NDArray[Any] | Coded


class HostingRow(NamedTuple):
    asn: int
    name: str
    # Of its newest record, in UTC days since 1970.
    last_day: int


@dataclass(frozen=True)
class BatchRows:
    number: int
    agent_version: str | None
    record_count: int
    # Columns of the table `measurements`.
    measurements: dict[str, Column]
    # The records' first and last UTC day since 1970, if there are any.
    days: tuple[int, int] | None
    hostings: list[HostingRow]
    # A session comes twice if its proofs cover only some of its records.
    sessions: list[SessionRow]
    # The ids of those whose ISP holds for the last week's records too.
    current_sessions: set[int]
    blocks: list[Block]
    # For `device_names`, if the batch has added to it.
    name_hashes: bytes | None
    coverage: list[CoverageRow]
    rejected_records: int
    dropped_records: int
