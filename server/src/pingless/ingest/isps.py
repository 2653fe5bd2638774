"""Decides which ISP each record was measured on. What a device says of that is only a claim."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pingless.geoip.carriers import carrier
from pingless.geoip.lookup import Network
from pingless.ingest.columns import Mask, Numbers, number_of, referred_to
from pingless.ingest.proofs import PERIOD_S, Evidence, Proof, claimed
from pingless.ingest.sessions import session_row
from pingless.record.rows import Block, SessionRow
from pingless.v1.session_pb2 import Session


class Believed(NamedTuple):
    """A batch's sessions, each with the ISP that the server believes."""

    # The batch's table of sessions, and then a copy without the proof of each that has records which none covers.
    table: list[SessionRow | None]
    # Each record's reference to `table`.
    references: Numbers
    blocks: list[Block]
    # The ids of the sessions whose ISP holds now, and so also for the last week's records.
    current: set[int]


def believe(
    sessions: Sequence[Session], references: Numbers, times_s: Numbers, evidence: Evidence | None, now_s: int
) -> Believed:
    """`references` and `times_s` are the records'."""
    proofs = [evidence.proofs(session) if evidence and session.isp_proofs else [] for session in sessions]
    is_covered = _covered(references, times_s, proofs)
    with_covered, with_uncovered = (set(referred_to(references[mask])) for mask in (is_covered, ~is_covered))
    table: list[SessionRow | None] = []
    copies, copy_of, blocks, current = [], {}, [], set()
    for reference, (session, own) in enumerate(zip(sessions, proofs, strict=True), 1):
        if not (row := session_row(session)):
            table.append(None)
            continue
        is_proved = bool(own) and (reference in with_covered or reference not in with_uncovered)
        if is_proved:
            table.append(_named(row, claimed(session.isp), "proved"))
            blocks.append(own[0].block)
            if any(abs(now_s - proof.time_s) <= PERIOD_S for proof in own):
                current.add(session.id)
            if reference not in with_uncovered:
                continue
        if evidence and evidence.comes_from(session.isp):
            unproved = _named(row, evidence.origin.network, "upload_address")
            blocks.append(evidence.origin.block)
            current.add(session.id)
        else:
            unproved = _named(row, Network(), None)
        if is_proved:
            copies.append(unproved)
            copy_of[reference] = len(sessions) + len(copies)
        else:
            table.append(unproved)
    if copies:
        moved = number_of(references, (copy_of.get(place, place) for place in range(1, len(sessions) + 1)))
        references = np.where(is_covered, references, moved)
    table += copies
    return Believed(table, references, list(dict.fromkeys(blocks)), current)


def _covered(references: Numbers, times_s: Numbers, proofs: Sequence[Sequence[Proof]]) -> Mask:
    """Marks the records that lie within the period of one of their session's proofs."""
    is_covered = np.zeros(len(references), np.bool_)
    for place in range(max(map(len, proofs), default=0)):
        proved_s = number_of(references, (own[place].time_s if place < len(own) else None for own in proofs))
        is_covered |= (proved_s != 0) & (np.abs(times_s - proved_s) <= PERIOD_S)
    return is_covered


def _named(row: SessionRow, known: Network, grade: str | None) -> SessionRow:
    """The row on the network that is `known`. Failing an AS number, a listed carrier code names a cellular one."""
    if not known.asn and row["network"] == "cellular" and row["carrier_code"]:
        coded = carrier(row["carrier_code"])
        known, grade = coded._replace(country=coded.country or known.country), "carrier_code"
    facts = {"asn": known.asn, "isp": known.name, "country": known.country}
    return row | facts | {"isp_grade": grade if known.name else None}
