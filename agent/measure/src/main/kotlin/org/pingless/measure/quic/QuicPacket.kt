package org.pingless.measure.quic

import okio.ByteString
import okio.ByteString.Companion.toByteString
import org.pingless.measure.tls.Cursor
import org.pingless.measure.tls.Malformed

/** What a packet shows without keys. */
internal class QuicPacket(
    val type: PacketType,
    val version: Int,
    /** A 1-RTT packet does not say where its id ends, so there this is the longest that it could be. */
    val destination: ByteString,
    val source: ByteString = ByteString.EMPTY,
    /** The whole of an Initial; otherwise empty. */
    val bytes: ByteArray = ByteArray(0),
    /** Where in [bytes] the protected packet number begins. */
    val numberOffset: Int = 0,
) {
    companion object {
        private const val MAX_ID_SIZE = 20

        /** A datagram normally has at most one packet for each of the four sets of keys. */
        private const val MAX_PACKETS = 8

        /** The packets that are coalesced in [datagram], up to the first that is malformed. */
        fun split(datagram: ByteArray): List<QuicPacket> = buildList {
            val cursor = Cursor(datagram)
            try {
                while (cursor.remaining > 0 && size < MAX_PACKETS) add(next(datagram, cursor))
            } catch (_: Malformed) {
                // Some stacks pad a datagram with bytes that are no packet.
            }
        }

        private fun next(datagram: ByteArray, cursor: Cursor): QuicPacket {
            val start = cursor.position
            val first = cursor.u8()
            if (first and 0x80 == 0) {
                val rest = cursor.take()
                if (rest.size < MAX_ID_SIZE || rest.all { it.toInt() == 0 }) throw Malformed()
                return QuicPacket(PacketType.ONE_RTT, 0, rest.toByteString(0, MAX_ID_SIZE))
            }
            val number = cursor.number(4)
            val destination = cursor.vector(1).take().toByteString()
            val source = cursor.vector(1).take().toByteString()
            val type = QuicVersion.of(number)?.types?.get((first shr 4) and 3)
                ?: if (number == 0) PacketType.VERSION_NEGOTIATION else PacketType.UNKNOWN_VERSION
            if (type == PacketType.INITIAL) cursor.skip(cursor.varLength())
            val hasLength = type == PacketType.INITIAL || type == PacketType.EARLY_DATA || type == PacketType.HANDSHAKE
            val body = cursor.skip(if (hasLength) cursor.varLength() else cursor.remaining)
            if (type != PacketType.INITIAL) return QuicPacket(type, number, destination, source)
            val bytes = datagram.copyOfRange(start, cursor.position)
            return QuicPacket(type, number, destination, source, bytes, numberOffset = body - start)
        }
    }
}
