package org.pingless.relay.buffer

import java.nio.ByteBuffer

/** Consecutive bytes of a stream that lie in several places of the relay's memory. It owns none of them. */
internal class Slices {
    private val offsets = IntArray(CAPACITY)
    private val lengths = IntArray(CAPACITY)

    var count = 0
        private set

    /** The sum of the lengths. */
    var size = 0
        private set

    val isFull get() = count == CAPACITY

    fun offset(index: Int) = offsets[index]

    fun length(index: Int) = lengths[index]

    fun add(offset: Int, length: Int) {
        size += length
        if (count > 0 && offsets[count - 1] + lengths[count - 1] == offset) {
            lengths[count - 1] += length
        } else {
            offsets[count] = offset
            lengths[count++] = length
        }
    }

    fun clear() {
        count = 0
        size = 0
    }

    /** Copies the first [length] bytes to the heap. */
    fun copy(memory: ByteBuffer, length: Int): ByteArray {
        val copy = ByteArray(length)
        var done = 0
        for (i in 0 until count) {
            val step = minOf(lengths[i], length - done)
            memory.copyOut(offsets[i], copy, done, step)
            done += step
        }
        return copy
    }

    companion object {
        const val CAPACITY = 128
    }
}
