package org.pingless.relay.buffer

import java.nio.ByteBuffer

/**
 * All the memory that TCP flows may hold: [capacity] chunks from offset [start]. The chunk returned
 * last is handed out first, so a busy relay works in the same few, which stay in the CPU's cache.
 */
internal class ChunkPool(val memory: ByteBuffer, val start: Int, val capacity: Int) {
    private val stack = IntArray(capacity)
    val copier = Copier(memory)

    var used = 0
        private set

    /** The most chunks in use at once since [reorder], and so the number that have been touched. */
    var peak = 0
        private set

    val free get() = capacity - used

    init {
        reorder()
    }

    fun take(): Int {
        val chunk = stack[used++]
        if (used > peak) peak = used
        return chunk
    }

    fun give(chunk: Int) {
        stack[--used] = chunk
    }

    /** Makes an unused pool start from its lowest chunks again. */
    fun reorder() {
        check(used == 0)
        for (i in stack.indices) stack[i] = start + i * CHUNK_SIZE
        peak = 0
    }

    companion object {
        const val CHUNK_SIZE = 16 * 1024
    }
}
