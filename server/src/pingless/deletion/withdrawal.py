"""Deletes a device, whoever asks: the app, the study's page, the operator or the ledger.

One transaction takes it out of every table, and notes what is left to do in the archive's files and PostgreSQL's own.
`pingless.deletion.finishing` does that rest, so whichever process comes next can finish what another began.
"""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import psycopg

from pingless.deletion import erasure, ledger
from pingless.deletion.tombstones import Deleted, is_known, replace_with_tombstone
from pingless.errors import PinglessError
from pingless.storage import ballast, devices
from pingless.storage.pool import Connection

_HINT_BYTES = 8
# Crockford's base 32 reads the letters that it leaves out as the digits they resemble.
_LOOKALIKES = str.maketrans("OIL", "011")
# What is pasted along with a code: the words before it, and any dashes, quotes or full stop.
_AROUND_CODE = re.compile(r"^.*(?:withdrawal\s*code(?:\s+is\b)?|\bcode\s+is\b|:)|[\W_]", re.IGNORECASE | re.DOTALL)
_CODE = re.compile(r"[0-9A-HJKMNP-TV-Z]{20}")


def hash_code(code: str) -> bytes:
    """Hashes a withdrawal code as the device did, forgiving its label, case, punctuation and look-alike letters."""
    plain = _AROUND_CODE.sub("", code).upper().translate(_LOOKALIKES)
    if not _CODE.fullmatch(plain):
        raise PinglessError("that is not a withdrawal code, which has 20 letters and digits, and no U")
    return hashlib.sha256(plain.encode()).digest()


class UnknownCodeError(PinglessError):
    pass


class Reconciled(NamedTuple):
    tombstones: int
    # How many tombstones only the ledger had, as happens when the database is put back to an earlier time.
    restored: int


async def delete_devices(
    connection: Connection,
    tombstones: Collection[bytes],
    ledger_path: Path | None,
    erase_in: timedelta = erasure.LATER,
    code_hash: bytes | None = None,
) -> Deleted:
    """Deletes devices and adds them to the ledger, even on a full disk. Imported copies of a device go with it."""
    folder = await ballast.private_folder(connection)

    async def delete(tombstone: bytes) -> Deleted:
        in_pieces = erasure.is_superuser(connection) and await ballast.is_nearly_full(connection, folder)
        async with connection.transaction():
            deleted = await replace_with_tombstone(connection, tombstone, erase_in, in_pieces=in_pieces)
            if code_hash:
                await connection.execute("INSERT INTO withdrawn_codes (hint) VALUES (%s)", [code_hash[:_HINT_BYTES]])
        return deleted

    deleted = []
    with ballast.released(folder):
        for tombstone in tombstones:
            try:
                deleted.append(await delete(tombstone))
            except psycopg.errors.DiskFull:
                await ballast.release_table(connection)
                deleted.append(await delete(tombstone))
        # The devices are deleted either way. Whoever reconciles next reports a ledger that cannot be written.
        with suppress(OSError, PinglessError, psycopg.Error):
            await ledger.add(connection, tombstones, ledger_path)
    return Deleted(sum(bool(each.devices) for each in deleted), sum(each.measurements for each in deleted))


async def leave(connection: Connection, key_hash: bytes, ledger_path: Path | None) -> None:
    """Deletes a device that has asked to leave in a signed request."""
    if await is_known(connection, key_hash):
        await delete_devices(connection, [key_hash], ledger_path)
    elif not await devices.has_withdrawn(connection, key_hash):
        raise devices.NotEnrolledError


async def withdraw(
    connection: Connection, code_hash: bytes, ledger_path: Path | None, erase_in: timedelta = erasure.LATER
) -> Deleted:
    """Deletes the device that has this withdrawal code. Repeating it succeeds, and deletes nothing."""
    found = await connection.execute("SELECT key_hash FROM enrolments WHERE withdrawal_code_hash = %s", [code_hash])
    if key_hashes := [key_hash for (key_hash,) in await found.fetchall()]:
        return await delete_devices(connection, key_hashes, ledger_path, erase_in, code_hash)
    if (await connection.execute("SELECT FROM withdrawn_codes WHERE hint = %s", [code_hash[:_HINT_BYTES]])).rowcount:
        return Deleted(0, 0)
    raise UnknownCodeError(
        "no device has this withdrawal code: it is mistyped, the device has already withdrawn, "
        "or this is not its study's database (see --data and --database-url)"
    )


async def forget_code(connection: Connection, code_hash: bytes) -> None:
    """Forgets a used code once its sender has had the answer. Otherwise retention does so, after some weeks."""
    await connection.execute("DELETE FROM withdrawn_codes WHERE hint = %s", [code_hash[:_HINT_BYTES]])


async def reconcile(connection: Connection, path: Path | None, erase_in: timedelta = erasure.LATER) -> Reconciled:
    """Gives a ledger and the database each other's tombstones. Without `path`, that is the study's spare ledger."""
    tombstones, missing = await ledger.sync(connection, path)
    if missing:
        await delete_devices(connection, missing, None, erase_in)
    return Reconciled(tombstones, len(missing))
