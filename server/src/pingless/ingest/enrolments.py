"""Turns an enrolment into its row."""

from pingless.ingest.refusal import malformed, over_limit
from pingless.record.names import TEXT_CHARACTERS
from pingless.record.rows import EnrolmentRow
from pingless.v1.study_pb2 import Enrolment


def decode_enrolment(enrolment: Enrolment) -> EnrolmentRow:
    for field, value in enrolment.ListFields():
        if isinstance(value, str) and len(value) > TEXT_CHARACTERS:
            raise over_limit(f"{field.name} is longer than {TEXT_CHARACTERS} characters")
        if isinstance(value, str) and "\0" in value:
            raise malformed(f"{field.name} holds a NUL")
    if not enrolment.platform:
        raise malformed("platform is missing")
    if len(enrolment.withdrawal_code_hash) != 32:
        raise malformed("withdrawal_code_hash is not 32 bytes long")
    return EnrolmentRow(
        consent_version=enrolment.consent_version,
        platform=enrolment.platform,
        platform_version=enrolment.platform_version or None,
        model=enrolment.model or None,
        agent_version=enrolment.agent_version or None,
        invitation_code=enrolment.invitation_code.strip() or None,
        withdrawal_code_hash=enrolment.withdrawal_code_hash,
    )
