"""The study's two secret keys, which all its servers share through the database."""

import hashlib
from collections.abc import Iterable

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV


class StudyKeys:
    def __init__(self, sealing: bytes, hashing: bytes) -> None:
        self._cipher, self._hashing = AESSIV(sealing), hashing

    def seal(self, content: bytes, *context: bytes) -> bytes:
        """Encrypts and signs `content`, for a device to hand back in the same context. It adds 16 bytes."""
        return self._cipher.encrypt(content, list(context))

    def unseal(self, sealed: bytes, *context: bytes) -> bytes | None:
        """The content, or None unless this study sealed it in that context."""
        try:
            return self._cipher.decrypt(sealed, list(context))
        except (InvalidTag, ValueError):
            return None

    def digest(self, purpose: bytes, value: bytes, size: int) -> bytes:
        """A keyed hash of `size` bytes. `purpose` has at most 16."""
        return self.digests(purpose, [value], size)

    def digests(self, purpose: bytes, values: Iterable[bytes], size: int) -> bytes:
        """Each value's `digest`, end to end."""
        keyed, found = hashlib.blake2b(digest_size=size, key=self._hashing, person=purpose), []
        for value in values:
            hashed = keyed.copy()
            hashed.update(value)
            found.append(hashed.digest())
        return b"".join(found)
