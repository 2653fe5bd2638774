package org.pingless.relay.buffer

import java.nio.Buffer
import java.nio.ByteBuffer

// Android 10 has neither absolute bulk copies nor ByteBuffer's own position() and limit().

internal fun ByteBuffer.copyOut(from: Int, into: ByteArray, at: Int, length: Int) {
    (this as Buffer).position(from)
    get(into, at, length)
}

internal fun ByteBuffer.copyOut(from: Int, length: Int) = ByteArray(length).also { copyOut(from, it, 0, length) }

/** Copies between two places of [memory] that do not overlap, without allocating. */
internal class Copier(memory: ByteBuffer) {
    private val source = memory.duplicate()
    private val target = memory.duplicate()

    fun copy(from: Int, to: Int, length: Int) {
        (source as Buffer).limit(from + length).position(from)
        (target as Buffer).position(to)
        target.put(source)
    }
}
