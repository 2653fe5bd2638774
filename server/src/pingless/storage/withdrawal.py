"""Deletes a device by its withdrawal code, for a volunteer who no longer has the app."""

import hashlib
import re

from pingless.errors import PinglessError
from pingless.storage import devices
from pingless.storage.pool import Connection

# Crockford's base 32 reads the letters that it leaves out as the digits they resemble.
_LOOKALIKES = str.maketrans("OIL", "011")
# A word processor turns hyphens into dashes.
_SEPARATORS = re.compile(r"[\s\u2010-\u2015-]")
_CODE = re.compile(r"[0-9A-HJKMNP-TV-Z]{20}")


def hash_code(code: str) -> bytes:
    """The hash that the device sent, from the code as a person may have copied it."""
    plain = _SEPARATORS.sub("", code).upper().translate(_LOOKALIKES)
    if not _CODE.fullmatch(plain):
        raise PinglessError("that is not a withdrawal code, which has 20 letters and digits, and no U")
    return hashlib.sha256(plain.encode()).digest()


async def withdraw(connection: Connection, code_hash: bytes) -> int:
    """Returns how many measurements were deleted."""
    found = await connection.execute("SELECT key_hash FROM enrolments WHERE withdrawal_code_hash = %s", [code_hash])
    key_hashes = [key_hash for (key_hash,) in await found.fetchall()]
    if not key_hashes:
        raise PinglessError(
            "no device has this withdrawal code: it is mistyped, the device has already withdrawn, "
            "or this is not its study's database (see --data and --database-url)"
        )
    return sum([await devices.delete(connection, key_hash) for key_hash in key_hashes])
