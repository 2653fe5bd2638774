"""Gives out challenges, and grades the answers. docs/reference/attestation.md lists the grades."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pingless.attestation.chains import GOOGLE_ROOTS, InvalidChainError, UnknownRootError, read_chain
from pingless.attestation.description import Description
from pingless.attestation.revocations import GOOGLE_LIST, Revocations
from pingless.ingest.keys import StudyKeys
from pingless.record.rows import Verdict

DEFAULT_PACKAGE = "org.pingless"

_CHALLENGE_S = 3600
_TIME_BYTES = 5
_KEY_HASH_BYTES = 16
_MOST_WARNINGS = 10
_log = logging.getLogger(__name__)


def challenge(keys: StudyKeys, key_hash: bytes, graded_s: int, now_s: int) -> bytes:
    """A challenge for one device. It is tied to the time of that device's last grading, so it works once."""
    return keys.seal(now_s.to_bytes(_TIME_BYTES), b"challenge", key_hash, graded_s.to_bytes(_TIME_BYTES))


def is_open(given: bytes, keys: StudyKeys, key_hash: bytes, graded_s: int, now_s: int) -> bool:
    issued = keys.unseal(given, b"challenge", key_hash, graded_s.to_bytes(_TIME_BYTES))
    return issued is not None and abs(now_s - int.from_bytes(issued)) <= _CHALLENGE_S


@dataclass(frozen=True)
class Grader:
    """Knows the study's app. Without a signer no app is the study's, since anyone can build one with that name."""

    package: str = DEFAULT_PACKAGE
    signers: frozenset[bytes] = frozenset()
    roots: frozenset[bytes] = GOOGLE_ROOTS
    revocations: Revocations = field(default_factory=lambda: Revocations(GOOGLE_LIST))
    _warned_of: set[object] = field(default_factory=set)

    def grade(
        self, certificates: Sequence[bytes], public_key: bytes, given: bytes, keys: StudyKeys, now_s: int
    ) -> Verdict:
        """Judges the chain that the device with `public_key` has made for the challenge that it was `given`."""
        if not certificates:
            return Verdict("unattested")
        try:
            chain = read_chain(certificates, self.roots, datetime.fromtimestamp(now_s, UTC))
        except InvalidChainError:
            return Verdict("invalid")
        except UnknownRootError:
            return Verdict("uncertified")
        said, revoked = chain.description, self.revocations.current(now_s)
        if said.challenge != hashlib.sha256(b"pingless.v1.attest\0" + public_key + given).digest():
            return Verdict("invalid")
        if revoked and not revoked.isdisjoint(chain.serial_numbers):
            return Verdict("revoked")
        if not said.is_in_hardware:
            return Verdict("uncertified")
        if not said.is_boot_verified:
            return Verdict("unlocked")
        if self.package not in said.packages or self.signers.isdisjoint(said.signers):
            self._warn_of(said)
            return Verdict("other_app")
        if revoked is None:
            return Verdict("unchecked")
        key_hash = keys.digest(b"attestation key", chain.attestation_key, _KEY_HASH_BYTES)
        return Verdict("attested", key_hash, chain.is_factory_key)

    def _warn_of(self, said: Description) -> None:
        """Names an app once. It is the same for all its users, so this tells nothing of the device."""
        app = min(said.packages, default="")[:100], min(said.signers, default=b"")[:32].hex()
        if app not in self._warned_of and len(self._warned_of) < _MOST_WARNINGS:
            self._warned_of.add(app)
            _log.warning(
                "A phone is not attested, as it runs %r with the signer %s. "
                "If that is the app that you published, give --app-package and --app-signer",
                *app,
            )
