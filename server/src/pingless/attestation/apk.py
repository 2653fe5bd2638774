"""Finds who signed an APK, in the block of Android's signature schemes 2 and 3. It verifies no signature."""

import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path

_MAGIC = b"APK Sig Block 42"
_SCHEMES = (0x7109871A, 0xF05368C0, 0x1B93AD61)
_SIZE_BYTES, _ID_BYTES, _LENGTH_BYTES = 8, 4, 4
_MOST_BYTES = 16 << 20


def apk_signers(path: Path) -> frozenset[bytes]:
    """The SHA-256 hashes of the signing certificates, as a phone attests them. None if it is no signed APK."""
    try:
        return frozenset(hashlib.sha256(each).digest() for each in _certificates(_signing_block(path)))
    except (OSError, ValueError, OverflowError, NotImplementedError, zipfile.BadZipFile):
        return frozenset()


def _signing_block(path: Path) -> bytes:
    """The block lies just before the ZIP file's directory, and ends with its size and the magic."""
    with path.open("rb") as file, zipfile.ZipFile(file) as zipped:
        file.seek(zipped.start_dir - _SIZE_BYTES - len(_MAGIC))
        size = int.from_bytes(file.read(_SIZE_BYTES), "little")
        if file.read(len(_MAGIC)) != _MAGIC or not _SIZE_BYTES + len(_MAGIC) <= size <= _MOST_BYTES:
            raise ValueError
        file.seek(zipped.start_dir - size)
        return file.read(size - _SIZE_BYTES - len(_MAGIC))


def _certificates(block: bytes) -> Iterator[bytes]:
    for pair in _pieces(block, _SIZE_BYTES):
        if int.from_bytes(pair[:_ID_BYTES], "little") in _SCHEMES:
            for signer in _pieces(_piece(pair[_ID_BYTES:], 0)):
                # Its signed data comes first, and holds the digests and then the certificates.
                yield _piece(_piece(_piece(signer, 0), 1), 0)


def _piece(content: bytes, place: int) -> bytes:
    for count, piece in enumerate(_pieces(content)):
        if count == place:
            return piece
    raise ValueError


def _pieces(content: bytes, length_bytes: int = _LENGTH_BYTES) -> Iterator[bytes]:
    """Splits a run of pieces that each begin with their length."""
    end = 0
    while end < len(content):
        start = end + length_bytes
        end = start + int.from_bytes(content[end:start], "little")
        if end > len(content):
            raise ValueError
        yield content[start:end]
