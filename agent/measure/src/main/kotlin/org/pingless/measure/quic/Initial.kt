package org.pingless.measure.quic

import org.pingless.measure.tls.Cursor
import org.pingless.measure.tls.Malformed

/** The frames of an opened Initial packet (RFC 9000, section 19). The constructor throws [Malformed]. */
internal class Initial(val number: Long, frames: Cursor) {
    class Crypto(val offset: Long, val bytes: ByteArray)

    val crypto = ArrayList<Crypto>()

    var largestAcknowledged: Long? = null
        private set

    var closes = false
        private set

    init {
        while (frames.remaining > 0) {
            when (val type = frames.varint()) {
                PADDING, PING -> continue

                ACK, ACK_WITH_ECN -> readAck(frames, withEcn = type == ACK_WITH_ECN)

                CRYPTO -> crypto.add(Crypto(frames.varint(), frames.take(frames.varLength())))

                CLOSE -> {
                    repeat(2) { frames.varint() }
                    frames.skip(frames.varLength())
                    closes = true
                }

                else -> throw Malformed()
            }
        }
    }

    private fun readAck(frames: Cursor, withEcn: Boolean) {
        largestAcknowledged = frames.varint()
        frames.varint()
        // The first range's length, a gap and a length for each further range, and three counts.
        repeat(1 + 2 * frames.varLength() + (if (withEcn) 3 else 0)) { frames.varint() }
    }

    private companion object {
        const val PADDING = 0x00L
        const val PING = 0x01L
        const val ACK = 0x02L
        const val ACK_WITH_ECN = 0x03L
        const val CRYPTO = 0x06L
        const val CLOSE = 0x1cL
    }
}
