package org.pingless.relay.wire

import java.nio.ByteBuffer

/** The Internet checksum (RFC 1071). Sums are of big-endian words, and may be added before [finish]. */
internal object Checksum {
    /** The folded sum of [length] bytes. For more than a header, [PayloadChecksum] is quicker. */
    fun of(memory: ByteBuffer, offset: Int, length: Int): Int {
        var sum = 0L
        val end = offset + length
        var at = offset
        while (at + 4 <= end) {
            sum += memory.getInt(at).toLong() and 0xffffffffL
            at += 4
        }
        if (at + 2 <= end) {
            sum += memory.getChar(at).code
            at += 2
        }
        if (at < end) sum += memory.u8(at)
        return swap(fold(sum))
    }

    fun pseudoHeader(from: Endpoint, to: Endpoint, protocol: Int, length: Int): Long =
        address(from) + address(to) + protocol + length

    /** The value for the checksum field. It is 0 for a sum that includes a correct field. */
    fun finish(sum: Long): Int = fold(sum) xor 0xffff

    /** To UDP, a field of 0 means that there is no checksum, so it gets the other form of that value. */
    fun neverZero(checksum: Int) = if (checksum == 0) 0xffff else checksum

    private fun address(endpoint: Endpoint): Long =
        if (endpoint.isIpv6) halves(endpoint.high) + halves(endpoint.low) else endpoint.low and 0xffffffffL

    private fun halves(value: Long) = (value ushr 32) + (value and 0xffffffffL)

    fun fold(sum: Long): Int {
        var folded = halves(sum)
        while (folded > 0xffff) folded = (folded ushr 16) + (folded and 0xffff)
        return folded.toInt()
    }

    fun swap(word: Int) = Character.reverseBytes(word.toChar()).code
}
