package org.pingless.relay.buffer

import java.nio.ByteBuffer
import java.util.BitSet

/**
 * All the memory that TCP flows may hold: [capacity] chunks from offset [start]. The lowest free chunk is handed
 * out first, so a busy relay works in the same few, and a queue's chunks tend to lie side by side.
 */
internal class ChunkPool(val memory: ByteBuffer, val start: Int, val capacity: Int) {
    private val taken = BitSet(capacity)
    val copier = Copier(memory)

    var used = 0
        private set

    /** The most chunks that have been in use at once, and so the number that have been touched. */
    var peak = 0

    val free get() = capacity - used

    fun take(): Int {
        check(used < capacity)
        val index = taken.nextClearBit(0)
        taken.set(index)
        if (++used > peak) peak = used
        return start + index * CHUNK_SIZE
    }

    fun give(chunk: Int) {
        taken.clear((chunk - start) / CHUNK_SIZE)
        used--
    }

    companion object {
        const val CHUNK_SIZE = 16 * 1024
    }
}
