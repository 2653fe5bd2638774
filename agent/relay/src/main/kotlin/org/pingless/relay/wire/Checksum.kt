package org.pingless.relay.wire

import org.pingless.relay.buffer.Slices
import java.nio.ByteBuffer

/** The Internet checksum (RFC 1071). Sums are of big-endian words, and may be added before [finish]. */
internal object Checksum {
    /** The folded sum of [length] bytes. */
    fun of(memory: ByteBuffer, offset: Int, length: Int): Int {
        // Carries are not tracked. The halves of each word are summed apart instead: `high` exactly,
        // and the low halves as what is left of the wrapping `all`.
        var all = 0L
        var high = 0L
        val blocks = length / 32
        for (block in 0 until blocks) {
            val at = offset + block * 32
            val a = memory.getLong(at)
            val b = memory.getLong(at + 8)
            val c = memory.getLong(at + 16)
            val d = memory.getLong(at + 24)
            all += (a + b) + (c + d)
            high += ((a ushr 32) + (b ushr 32)) + ((c ushr 32) + (d ushr 32))
        }
        var sum = all - (high shl 32) + high
        val end = offset + length
        var at = offset + blocks * 32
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

    fun of(memory: ByteBuffer, slices: Slices): Long {
        var sum = 0L
        var position = 0
        for (i in 0 until slices.count) {
            val part = of(memory, slices.offset(i), slices.length(i))
            sum += if (position and 1 == 0) part else swap(part)
            position += slices.length(i)
        }
        return sum
    }

    fun pseudoHeader(from: Endpoint, to: Endpoint, protocol: Int, length: Int): Long =
        address(from) + address(to) + protocol + length

    /** The value for the checksum field. It is 0 for a sum that includes a correct field. */
    fun finish(sum: Long): Int = fold(sum) xor 0xffff

    private fun address(endpoint: Endpoint): Long =
        if (endpoint.isIpv6) halves(endpoint.high) + halves(endpoint.low) else endpoint.low and 0xffffffffL

    private fun halves(value: Long) = (value ushr 32) + (value and 0xffffffffL)

    private fun fold(sum: Long): Int {
        var folded = halves(sum)
        while (folded > 0xffff) folded = (folded ushr 16) + (folded and 0xffff)
        return folded.toInt()
    }

    private fun swap(word: Int) = Character.reverseBytes(word.toChar()).code
}
