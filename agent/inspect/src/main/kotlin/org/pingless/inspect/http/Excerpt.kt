package org.pingless.inspect.http

import io.netty.buffer.ByteBufUtil
import org.pingless.inspect.scan.Buffers

/** The first bytes of a body, at most [limit], and fewer when memory is short. */
internal class Excerpt(private val limit: Int) {
    private val kept = Buffers.allocator.heapBuffer(0, limit)

    /** The size of the whole body so far. */
    var size = 0L
        private set

    val isWhole get() = size == kept.readableBytes().toLong()

    fun add(bytes: ByteArray) {
        // Searching matters more than keeping, so this leaves half of the memory to it.
        val room = if (isWhole && Buffers.usedBytes < Buffers.MAX_BYTES / 2) limit - kept.readableBytes() else 0
        kept.writeBytes(bytes, 0, minOf(room, bytes.size))
        size += bytes.size
    }

    fun bytes(atMost: Int = limit): ByteArray = ByteBufUtil.getBytes(kept, 0, minOf(atMost, kept.readableBytes()))

    fun release() {
        kept.release()
    }
}
