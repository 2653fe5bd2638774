package org.pingless.measure.quic

import okio.ByteString.Companion.decodeHex
import org.pingless.measure.quic.PacketType.EARLY_DATA
import org.pingless.measure.quic.PacketType.HANDSHAKE
import org.pingless.measure.quic.PacketType.INITIAL
import org.pingless.measure.quic.PacketType.RETRY
import java.nio.ByteBuffer

internal enum class PacketType { INITIAL, EARLY_DATA, HANDSHAKE, RETRY, VERSION_NEGOTIATION, UNKNOWN_VERSION, ONE_RTT }

/** How a version of QUIC protects and numbers its first packets. Several numbers on the wire may share one. */
internal enum class QuicVersion(
    salt: String,
    val label: String = "quic",
    val types: List<PacketType> = listOf(INITIAL, EARLY_DATA, HANDSHAKE, RETRY),
) {
    /** RFC 9001, section 5.2. */
    V1("38762cf7f55934b34d179ae6a4c80cadccbb7f0a"),

    /** RFC 9369, section 3. */
    V2("0dede3def700a6db819381be6e269dcbf9bd2ed9", "quicv2", listOf(RETRY, INITIAL, EARLY_DATA, HANDSHAKE)),

    /** Meta's library mvfst has the salts in quic/handshake/HandshakeLayer.h. This one is that of QUIC's draft 23. */
    MVFST("c3eef712c72ebb5a11a7d2432bb46365bef9f502"),
    MVFST_EXPERIMENTAL("ca6b74a5ce82fc04436bf2ea75e78c56c8c08d24"),
    ;

    val salt = salt.decodeHex()

    companion object {
        /**
         * mvfst's numbers are in its quic/QuicConstants.h; it has retired 0xfaceb001 and 0xfaceb012. Its 0xfacefeed is
         * left out, because a server never answers that by design, and each use would pass for a timeout.
         */
        fun of(number: Int): QuicVersion? = when (number.toUInt()) {
            1u, 0xfaceb003u, 0xfaceb004u -> V1
            0x6b3343cfu -> V2
            0xfaceb001u, 0xfaceb002u, 0xfaceb00eu, 0xfaceb010u, 0xfaceb011u, 0xfaceb012u, 0xfaceb013u -> MVFST
            0xfaceb014u, 0xfaceb015u -> MVFST_EXPERIMENTAL
            else -> null
        }
    }
}

/** Whether a datagram starts with the long header of a known version, as all of a QUIC handshake do. */
fun isQuicHandshake(datagram: ByteArray) =
    datagram.size >= 7 && datagram[0] < 0 && QuicVersion.of(ByteBuffer.wrap(datagram).getInt(1)) != null
