package org.pingless.relay.wire

import org.pingless.relay.buffer.Slices
import java.nio.Buffer
import java.nio.ByteBuffer

/**
 * [Checksum.of] for whole payloads, which is most of the relay's own work in a download. It copies the words
 * into arrays first: compilers turn a loop over arrays into vector instructions, and that is twice as fast in all.
 */
internal class PayloadChecksum(private val memory: ByteBuffer) {
    private val words = memory.duplicate().apply { (this as Buffer).clear() }.order(memory.order()).asLongBuffer()
    private val first = LongArray(BLOCK_WORDS)
    private val second = LongArray(BLOCK_WORDS)

    fun of(slices: Slices): Long {
        var sum = 0L
        var position = 0
        for (i in 0 until slices.count) {
            sum += placed(of(slices.offset(i), slices.length(i)), position)
            position += slices.length(i)
        }
        return sum
    }

    fun of(offset: Int, length: Int): Int {
        if (length < MIN_LENGTH) return Checksum.of(memory, offset, length)
        val head = -offset and 7
        val pairs = (length - head) / 16
        val tail = head + 16 * pairs
        (words as Buffer).position((offset + head) / 8)
        var body = 0L
        var left = pairs
        while (left > 0) {
            body += sumOfNext(minOf(left, BLOCK_WORDS))
            left -= BLOCK_WORDS
        }
        val rest = Checksum.swap(Checksum.fold(body)).toLong() + Checksum.of(memory, offset + tail, length - tail)
        return Checksum.fold(Checksum.of(memory, offset, head).toLong() + placed(Checksum.fold(rest), head))
    }

    private fun sumOfNext(pairs: Int): Long {
        val a = first
        val b = second
        words.get(a, 0, pairs).get(b, 0, pairs)
        for (i in 0 until pairs) a[i] = (a[i] ushr 32) + (a[i] and LOW) + (b[i] ushr 32) + (b[i] and LOW)
        var sum = 0L
        for (i in 0 until pairs) sum += a[i]
        return sum
    }

    /** Bytes that begin at an odd position count with their words' halves exchanged. */
    private fun placed(sum: Int, position: Int) = if (position and 1 == 0) sum else Checksum.swap(sum)

    private companion object {
        const val BLOCK_WORDS = 1024
        const val MIN_LENGTH = 128
        const val LOW = 0xffffffffL
    }
}
