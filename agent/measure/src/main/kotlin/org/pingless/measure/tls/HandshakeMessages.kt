package org.pingless.measure.tls

import okio.Buffer

/**
 * Cuts one side's unencrypted handshake bytes into messages, however records or packets had split them.
 * Only hellos are kept in memory; of any other message, such as a certificate, the type is enough.
 */
internal class HandshakeMessages {
    class Message(val type: Int, private val body: Cursor?) {
        /** Throws [Malformed] unless the message is this [hello]. */
        fun bodyOf(hello: Int) = body?.takeIf { type == hello } ?: throw Malformed()
    }

    private val buffer = Buffer()
    private var toSkip = 0L

    fun add(bytes: ByteArray): List<Message> {
        buffer.write(bytes)
        return generateSequence(::next).toList()
    }

    private fun next(): Message? {
        val skipped = minOf(toSkip, buffer.size)
        buffer.skip(skipped)
        toSkip -= skipped
        if (buffer.size < HEADER_SIZE) return null
        val header = buffer.peek().readInt()
        val type = header ushr 24
        val length = header.toLong() and 0xffffff
        if (type != CLIENT_HELLO && type != SERVER_HELLO) {
            toSkip = HEADER_SIZE + length
            return Message(type, null)
        }
        if (length > MAX_HELLO_SIZE) throw Malformed()
        if (buffer.size < HEADER_SIZE + length) return null
        buffer.skip(HEADER_SIZE)
        return Message(type, Cursor(buffer.readByteArray(length)))
    }

    companion object {
        const val CLIENT_HELLO = 1
        const val SERVER_HELLO = 2

        /** Ten times a hello with a post-quantum key share and a ticket. */
        const val MAX_HELLO_SIZE = 32 * 1024
        private const val HEADER_SIZE = 4L
    }
}
