package org.pingless.measure.quic

import org.pingless.measure.tls.HandshakeMessages
import org.pingless.measure.tls.Malformed
import java.util.BitSet

/** Puts one side's CRYPTO frames in order for [reader]. They may overlap, repeat and arrive in any order. */
internal class CryptoStream(private val reader: (ByteArray) -> Unit) {
    private var bytes = ByteArray(0)
    private val present = BitSet()
    private var delivered = 0
    private var isMalformed = false

    /** Passes on the bytes that [frames] put in order. Returns whether they held any byte that had not been seen. */
    fun add(frames: List<Initial.Crypto>): Boolean {
        val before = present.cardinality()
        for (frame in frames.filter { it.offset + it.bytes.size <= HandshakeMessages.MAX_HELLO_SIZE }) {
            val start = frame.offset.toInt()
            val end = start + frame.bytes.size
            if (end > bytes.size) bytes = bytes.copyOf(minOf(2 * end, HandshakeMessages.MAX_HELLO_SIZE))
            frame.bytes.copyInto(bytes, start)
            present.set(start, end)
        }
        val inOrder = present.nextClearBit(delivered)
        try {
            if (inOrder > delivered && !isMalformed) reader(bytes.copyOfRange(delivered, inOrder))
        } catch (_: Malformed) {
            // The packets were authentic, so this is still a QUIC attempt, only one without a name.
            isMalformed = true
        }
        delivered = inOrder
        return present.cardinality() > before
    }
}
