package org.pingless.measure.tls

import org.pingless.measure.tls.RecordLayer.Companion.APPLICATION_DATA
import org.pingless.measure.tls.RecordLayer.Companion.CHANGE_CIPHER
import org.pingless.measure.tls.RecordLayer.Companion.HANDSHAKE
import org.pingless.schema.TlsVersion

/**
 * Times a TLS handshake from the bytes of a TCP connection that begins with one. It decrypts nothing.
 *
 * With [onData] it reads on, and tells the size of each encrypted record's content from the moment that the client has
 * its keys. The time is that of a client's first byte, or of a server's last.
 */
internal class TlsReader(private val onData: ((fromClient: Boolean, size: Int, nanos: Long) -> Unit)? = null) {
    private val client = Side(isClient = true)
    private val server = Side(isClient = false)
    private var helloAt: Long? = null
    private var firstByteAt: Long? = null
    private var keysAt: Long? = null
    val negotiation = Negotiation()

    /** The stream is not TLS after all. A ClientHello that was read before is still good. */
    var isMalformed = false
        private set

    /** Some bytes were not TLS, if only after the handshake. */
    var isBroken = false
        private set

    val isSettled get() = isMalformed || keysAt != null

    /** From the ClientHello's first byte to the server's. */
    val firstByteNanos get() = sinceHello(firstByteAt)

    /** From the ClientHello's first byte until the client has its keys. */
    val handshakeNanos get() = sinceHello(keysAt)

    fun add(fromClient: Boolean, bytes: ByteArray, nanos: Long) {
        if (isBroken || (isSettled && onData == null)) return
        try {
            (if (fromClient) client else server).records.add(bytes, nanos)
        } catch (_: Malformed) {
            // What follows a finished handshake is not looked at, however the bytes were grouped.
            isMalformed = keysAt == null
            isBroken = true
        }
    }

    private fun sinceHello(nanos: Long?) = helloAt?.let { nanos?.minus(it) }

    private inner class Side(private val isClient: Boolean) : RecordLayer.Listener {
        val records = RecordLayer(this)

        /** Before TLS 1.3, the handshake record that follows is the Finished. */
        private var changedCipher = false
        private var finished = false
        private var sentEncrypted = false
        private var recordAt = 0L
        private var recordSize = 0

        private val version get() = negotiation.version
        private val isBefore13 get() = negotiation.serverHello != null && version != TlsVersion.TLS_VERSION_1_3

        override fun onRecordStart(type: Int, nanos: Long) {
            recordAt = nanos
            recordSize = 0
            if (keysAt != null) return
            if (negotiation.clientHello == null && (!isClient || type != HANDSHAKE)) throw Malformed()
            if (isClient) helloAt = helloAt ?: nanos else firstByteAt = firstByteAt ?: nanos
            // In TLS 1.3, application data before the server's flight is early data. Before, it may be a False Start.
            if (isClient && type == APPLICATION_DATA && (changedCipher || server.sentEncrypted)) keysAt = nanos
            // TLS 1.3 sends this record only to look like its predecessor.
            if (type == CHANGE_CIPHER && isBefore13) {
                changedCipher = true
                if (!isClient) negotiation.onServerChangesCipher()
            }
        }

        override fun onRecordBytes(type: Int, bytes: ByteArray, from: Int, to: Int) {
            recordSize += to - from
            if (type != HANDSHAKE || changedCipher || keysAt != null) return
            val part = bytes.copyOfRange(from, to)
            if (isClient) negotiation.onClientBytes(part) else negotiation.onServerBytes(part)
        }

        override fun onRecordEnd(type: Int, nanos: Long) {
            if (type == APPLICATION_DATA && version == TlsVersion.TLS_VERSION_1_3) sentEncrypted = true
            if (type == HANDSHAKE && changedCipher) finished = true
            if (client.finished && server.finished) keysAt = keysAt ?: nanos
            val overhead = negotiation.serverHello?.recordOverhead ?: return
            if (type == APPLICATION_DATA && keysAt != null) {
                onData?.invoke(isClient, recordSize - overhead, if (isClient) recordAt else nanos)
            }
        }
    }
}
