package org.pingless.measure.tls

/** Follows the record layer of one direction of a TLS stream. It keeps only the header that it is reading. */
internal class RecordLayer(private val listener: Listener) {
    interface Listener {
        /** [nanos] is when the record's first byte passed. */
        fun onRecordStart(type: Int, nanos: Long)

        fun onRecordBytes(type: Int, bytes: ByteArray, from: Int, to: Int)

        fun onRecordEnd(type: Int, nanos: Long)
    }

    private val header = ByteArray(HEADER_SIZE)
    private var headerSize = 0
    private var startedAt = 0L
    private var bodyLeft = 0
    private val type get() = header[0].toInt()

    /** Reads the stream's next bytes, and tells the listener. Throws [Malformed] if they are not TLS. */
    fun add(bytes: ByteArray, nanos: Long) {
        var at = 0
        while (at < bytes.size) {
            if (headerSize < HEADER_SIZE) {
                addToHeader(bytes[at++], nanos)
            } else {
                val step = minOf(bodyLeft, bytes.size - at)
                listener.onRecordBytes(type, bytes, at, at + step)
                at += step
                bodyLeft -= step
            }
            if (headerSize == HEADER_SIZE && bodyLeft == 0) {
                headerSize = 0
                listener.onRecordEnd(type, nanos)
            }
        }
    }

    private fun addToHeader(byte: Byte, nanos: Long) {
        if (headerSize == 0) startedAt = nanos
        header[headerSize++] = byte
        if (type !in CHANGE_CIPHER..HEARTBEAT || (headerSize > 1 && header[1].toInt() != 3)) throw Malformed()
        if (headerSize < HEADER_SIZE) return
        bodyLeft = Cursor(header, 3).number(2)
        if (bodyLeft > MAX_BODY_SIZE) throw Malformed()
        listener.onRecordStart(type, startedAt)
    }

    companion object {
        const val CHANGE_CIPHER = 20
        const val HANDSHAKE = 22
        const val APPLICATION_DATA = 23
        private const val HEARTBEAT = 24
        private const val HEADER_SIZE = 5
        private const val MAX_BODY_SIZE = 16384 + 2048
    }
}
