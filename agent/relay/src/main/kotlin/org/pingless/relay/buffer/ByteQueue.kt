package org.pingless.relay.buffer

import org.pingless.relay.buffer.ChunkPool.Companion.CHUNK_SIZE

/**
 * Bytes of one direction of a flow, in chunks of the pool. Positions count from the oldest byte.
 * An empty queue holds no chunk, so an idle flow costs no buffer. The caller checks that the pool
 * has the chunks before it lets the queue grow.
 */
internal class ByteQueue(private val pool: ChunkPool) {
    /** A ring whose length is a power of two. */
    private var chunks = IntArray(2)
    private var firstChunk = 0
    private var chunkCount = 0

    /** Where the oldest byte lies in its chunk. */
    private var head = 0

    var size = 0
        private set

    /** How many more bytes fit into the chunks that the queue has. */
    val spare get() = chunkCount * CHUNK_SIZE - head - size

    /** How many chunks the queue must take to be [newSize] long. */
    fun chunksMissing(newSize: Int) = maxOf(0, chunksFor(newSize) - chunkCount)

    /** Adds undefined bytes at the end, or cuts the end off. */
    fun resize(newSize: Int) {
        if (newSize == 0) head = 0
        val wanted = chunksFor(newSize)
        while (chunkCount < wanted) addChunk()
        while (chunkCount > wanted) pool.give(chunk(--chunkCount))
        size = newSize
    }

    /** Removes the oldest [length] bytes. */
    fun drop(length: Int) {
        if (length == size) return resize(0)
        size -= length
        head += length
        while (head >= CHUNK_SIZE) {
            pool.give(chunk(0))
            firstChunk = (firstChunk + 1) and (chunks.size - 1)
            chunkCount--
            head -= CHUNK_SIZE
        }
    }

    /** Fills [into] with the pieces of memory that hold [length] bytes from [position]. */
    fun locate(position: Int, length: Int, into: Slices) {
        into.clear()
        forEachPiece(position, length) { offset, step -> into.add(offset, step) }
    }

    /** Copies bytes of the relay's memory to [position], growing the queue if they reach past its end. */
    fun put(position: Int, offset: Int, length: Int) {
        if (position + length > size) resize(position + length)
        var from = offset
        forEachPiece(position, length) { to, step ->
            pool.copier.copy(from, to, step)
            from += step
        }
    }

    private inline fun forEachPiece(position: Int, length: Int, action: (offset: Int, length: Int) -> Unit) {
        var at = head + position
        val end = at + length
        while (at < end) {
            val within = at % CHUNK_SIZE
            val step = minOf(CHUNK_SIZE - within, end - at)
            action(chunk(at / CHUNK_SIZE) + within, step)
            at += step
        }
    }

    private fun chunksFor(size: Int) = (head + size + CHUNK_SIZE - 1) / CHUNK_SIZE

    private fun chunk(index: Int) = chunks[(firstChunk + index) and (chunks.size - 1)]

    private fun addChunk() {
        if (chunkCount == chunks.size) {
            chunks = IntArray(chunks.size * 2) { chunk(it) }
            firstChunk = 0
        }
        chunks[(firstChunk + chunkCount++) and (chunks.size - 1)] = pool.take()
    }
}
