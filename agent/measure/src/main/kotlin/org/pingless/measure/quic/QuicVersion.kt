package org.pingless.measure.quic

import okio.ByteString.Companion.decodeHex
import org.pingless.measure.quic.PacketType.EARLY_DATA
import org.pingless.measure.quic.PacketType.HANDSHAKE
import org.pingless.measure.quic.PacketType.INITIAL
import org.pingless.measure.quic.PacketType.RETRY

internal enum class PacketType { INITIAL, EARLY_DATA, HANDSHAKE, RETRY, VERSION_NEGOTIATION, UNKNOWN_VERSION, ONE_RTT }

/** The versions that can be read: RFC 9001, section 5.2, and RFC 9369, section 3. */
internal enum class QuicVersion(val number: Int, salt: String, val label: String, val types: List<PacketType>) {
    V1(1, "38762cf7f55934b34d179ae6a4c80cadccbb7f0a", "quic", listOf(INITIAL, EARLY_DATA, HANDSHAKE, RETRY)),
    V2(0x6b3343cf, "0dede3def700a6db819381be6e269dcbf9bd2ed9", "quicv2", listOf(RETRY, INITIAL, EARLY_DATA, HANDSHAKE)),
    ;

    val salt = salt.decodeHex()

    companion object {
        fun of(number: Int): QuicVersion? = when (number) {
            V1.number -> V1
            V2.number -> V2
            else -> null
        }
    }
}
