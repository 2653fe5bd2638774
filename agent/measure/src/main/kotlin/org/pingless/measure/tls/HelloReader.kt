package org.pingless.measure.tls

/** Reads the ClientHello with which an app's stream may begin, however packets and records have split it. */
class HelloReader {
    var hello: ClientHello? = null
        private set

    /** Whether the stream has turned out to begin with something else. */
    var isNotTls = false
        private set

    private val messages = HandshakeMessages()
    private val records = RecordLayer(
        object : RecordLayer.Listener {
            override fun onRecordStart(type: Int, nanos: Long) {
                if (type != RecordLayer.HANDSHAKE) throw Malformed()
            }

            override fun onRecordBytes(type: Int, bytes: ByteArray, from: Int, to: Int) {
                val first = messages.add(bytes.copyOfRange(from, to)).firstOrNull() ?: return
                hello = hello ?: ClientHello(first.bodyOf(HandshakeMessages.CLIENT_HELLO))
            }

            override fun onRecordEnd(type: Int, nanos: Long) = Unit
        },
    )

    fun add(bytes: ByteArray) {
        try {
            if (hello == null && !isNotTls) records.add(bytes, 0)
        } catch (_: Malformed) {
            isNotTls = hello == null
        }
    }
}
