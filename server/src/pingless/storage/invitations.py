"""Invitation codes: how often each has admitted a device, and whether it still does."""

import secrets
from typing import NamedTuple

from pingless.errors import PinglessError
from pingless.record.names import quote
from pingless.storage.pool import Connection
from pingless.storage.terms import current_terms
from pingless.terms import INVITATION_CODE, Terms

# What stands for a code where it must not be shown, since it admits devices and may name the person who was given it.
LABEL = "left(encode(sha256(convert_to(code, 'UTF8')), 'hex'), 8)"
_STATE = """CASE
    WHEN withdrawn THEN 'withdrawn'
    WHEN NOT (is_added OR code = ANY(%(listed)s)) THEN 'not in the settings'
    WHEN uses >= most_uses THEN 'used up'
    ELSE 'open'
END"""
# The row's lock makes enrolments with one code take turns, and each then sees the count that the last one left.
_USE = f"UPDATE invitations SET uses = uses + 1 WHERE code = %(code)s AND {_STATE} = 'open'"
_LIST = f"""
    SELECT code, {LABEL}, {_STATE}, set_aside, uses, most_uses, count(device_id)
    FROM invitations LEFT JOIN enrolments ON lower(trim(invitation_code)) = code
    GROUP BY code ORDER BY code
"""


class Invitation(NamedTuple):
    code: str
    label: str
    state: str
    set_aside: bool
    # A device that leaves does not give its use back.
    uses: int
    most_uses: int | None
    members: int


async def use(connection: Connection, terms: Terms, code: str) -> bool:
    """Whether a new device may join with this code. If so, the caller's transaction has counted the use."""
    # Beyond ASCII, Python and PostgreSQL disagree on lower case.
    if not INVITATION_CODE.fullmatch(code):
        return False
    return bool((await connection.execute(_USE, {"code": code.lower(), "listed": _listed(terms)})).rowcount)


async def every(connection: Connection) -> list[Invitation]:
    found = await connection.execute(_LIST, {"listed": _listed(await current_terms(connection))})
    return [Invitation(*row) for row in await found.fetchall()]


async def add(connection: Connection, code: str | None, most_uses: int | None) -> str:
    """Adds a code beside those of the settings, or else a random one, and returns it."""
    if not (await current_terms(connection)).invitation_codes:
        raise PinglessError(
            "anyone can join this study without a code: first list one as invitation_codes in its settings"
        )
    code = secrets.token_hex(10) if code is None else code
    if not INVITATION_CODE.fullmatch(code):
        raise PinglessError(f"{quote(code)} is not 1 to 64 letters, digits, dots, hyphens and underscores")
    added = await connection.execute(
        "INSERT INTO invitations (code, is_added, most_uses) VALUES (%s, true, %s) ON CONFLICT DO NOTHING",
        [code.lower(), most_uses],
    )
    if not added.rowcount:
        raise PinglessError(f"the study has had the code {quote(code)} already: see `pingless invitations list`")
    return code


async def limit(connection: Connection, code: str, most_uses: int | None) -> Invitation:
    return await _change(connection, code, "most_uses", most_uses)


async def withdraw(connection: Connection, code: str) -> Invitation:
    return await _change(connection, code, "withdrawn", True)


async def _change(connection: Connection, code: str, column: str, value: int | None) -> Invitation:
    if (
        not INVITATION_CODE.fullmatch(code)
        or not (
            await connection.execute(f"UPDATE invitations SET {column} = %s WHERE code = %s", [value, code.lower()])
        ).rowcount
    ):
        raise PinglessError(f"the study has no code {quote(code)}: see `pingless invitations list`")
    return next(each for each in await every(connection) if each.code == code.lower())


def _listed(terms: Terms) -> list[str]:
    return [code.lower() for code in terms.invitation_codes]
