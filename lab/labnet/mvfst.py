"""Makes aioquic speak the versions of Meta's mvfst, which differ from version 1 in their first packets' salt."""

import threading

from aioquic.quic import crypto

_STANDARD = crypto.INITIAL_SALT_VERSION_1
_DRAFT_23 = bytes.fromhex("c3eef712c72ebb5a11a7d2432bb46365bef9f502")
_EXPERIMENTAL = bytes.fromhex("ca6b74a5ce82fc04436bf2ea75e78c56c8c08d24")

SALTS = {
    **dict.fromkeys((0xFACEB003, 0xFACEB004), _STANDARD),
    **dict.fromkeys((0xFACEB002, 0xFACEB00E, 0xFACEB010, 0xFACEB011, 0xFACEB013), _DRAFT_23),
    **dict.fromkeys((0xFACEB014, 0xFACEB015), _EXPERIMENTAL),
}


def teach_aioquic() -> None:
    set_up, lock = crypto.CryptoPair.setup_initial, threading.Lock()

    def set_up_with_salt(self: crypto.CryptoPair, cid: bytes, is_client: bool, version: int) -> None:
        with lock:
            crypto.INITIAL_SALT_VERSION_1 = SALTS.get(version, _STANDARD)
            set_up(self, cid, is_client, version)

    crypto.CryptoPair.setup_initial = set_up_with_salt  # type: ignore[method-assign]
