package org.pingless.measure

import okio.Buffer

/** Cuts the two directions of DNS over TCP into messages, each of which follows its length in two bytes. */
internal class DnsStream {
    private val fromApp = Buffer()
    private val fromServer = Buffer()

    /** All bytes so far, in both directions. */
    var size = 0
        private set

    /** Adds the next bytes of one direction, and returns the messages that they complete. */
    fun add(isFromApp: Boolean, bytes: ByteArray): List<ByteArray> {
        size += bytes.size
        val buffer = (if (isFromApp) fromApp else fromServer).write(bytes)
        return generateSequence { next(buffer) }.toList()
    }

    private fun next(buffer: Buffer): ByteArray? {
        if (buffer.size < 2) return null
        val length = ((buffer[0].toLong() and 0xff) shl 8) or (buffer[1].toLong() and 0xff)
        if (buffer.size < 2 + length) return null
        buffer.skip(2)
        return buffer.readByteArray(length)
    }
}
