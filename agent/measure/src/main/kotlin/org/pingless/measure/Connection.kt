package org.pingless.measure

import org.pingless.measure.tls.RecordLayer
import org.pingless.relay.api.ConnectionObserver
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.Handshake

/** Observes one TCP attempt on the relay's thread: queues its outcome, and its bytes for as long as they are wanted. */
internal class Connection(val path: FlowPath, private val offer: (Event) -> Boolean) : ConnectionObserver {
    private var unread = if (path.isDns) MAX_DNS_STREAM_BYTES else MAX_HANDSHAKE_BYTES
    private var isFirst = true

    /** Cleared by the measuring thread when it has seen enough. */
    @Volatile var isRead = true

    /** These belong to the measuring thread. */
    var start: AttemptStart? = null
    var dns: DnsStream? = null

    override fun settled(handshake: Handshake) {
        if (!offer(Event.Settled(this, handshake)) || !handshake.isEstablished) isRead = false
    }

    override fun wantedBytes() = if (isRead) unread else 0

    override fun streamed(fromApp: Boolean, bytes: ByteArray, nanos: Long) {
        val isNoTls = isFirst && !path.isDns && !(fromApp && bytes[0].toInt() == RecordLayer.HANDSHAKE)
        isFirst = false
        // After a gap the rest of a stream cannot be read.
        unread = if (!isNoTls && offer(Event.Streamed(this, fromApp, bytes, nanos))) unread - bytes.size else 0
        if (unread == 0 && !path.isDns) closed(nanos)
    }

    override fun closed(nanos: Long) {
        if (isRead) offer(Event.Closed(this, nanos))
        isRead = false
    }

    companion object {
        /** Thousands of queries; only a zone transfer is longer. */
        const val MAX_DNS_STREAM_BYTES = 1 shl 20

        /** Both directions together: room for early data and a chain of post-quantum certificates. */
        const val MAX_HANDSHAKE_BYTES = 128 * 1024
    }
}

internal const val DNS_PORT = 53

internal val FlowPath.isDns get() = server.port == DNS_PORT
