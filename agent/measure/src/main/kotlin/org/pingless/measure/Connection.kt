package org.pingless.measure

import org.pingless.measure.http.HostReader
import org.pingless.measure.stun.StunMessage
import org.pingless.measure.tls.RecordLayer
import org.pingless.relay.api.ConnectionObserver
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.Handshake

/** Observes one TCP attempt on the relay's thread: queues its outcome, and its bytes for as long as they are wanted. */
internal class Connection(path: FlowPath, offer: (Event) -> Boolean) :
    FlowTracker(path, isTcp = true, offer),
    ConnectionObserver {
    private var unread = if (path.isDns || path.isEncryptedDns) MAX_DNS_STREAM_BYTES else MAX_HANDSHAKE_BYTES
    private var isFirst = true

    /** Whether the app's first bytes could be a plain HTTP request. */
    @Volatile var mayBeHttp = false
        private set

    /** Whether the app began with a call's connectivity check, so that the address may be another person's. */
    @Volatile var isToPeer = false
        private set

    /** Whether bytes or the connection's end went unreported, for lack of room. */
    @Volatile var isCut = false
        private set

    /** Cleared by the measuring thread when it has seen enough. */
    @Volatile var isRead = true

    /** These belong to the measuring thread. */
    var dns: DnsStream? = null
    var isNoDnsOverTls = false

    override fun settled(handshake: Handshake) {
        if (!offer(Event.Settled(this, handshake)) || !handshake.isEstablished) isRead = false
    }

    override fun wantedBytes() = if (isRead) unread else 0

    override fun streamed(fromApp: Boolean, bytes: ByteArray, nanos: Long) {
        val isReadable = path.isDns || if (isFirst) fromApp && recognise(bytes) else fromApp || !mayBeHttp
        isFirst = false
        val wanted = if (bytes.size > unread) bytes.copyOf(unread) else bytes
        // After a gap the rest of a stream cannot be read.
        unread = if (isReadable && offer(Event.Streamed(this, fromApp, wanted, nanos))) unread - wanted.size else 0
        isCut = unread == 0
        if (isCut && !path.isDns) closed(nanos)
    }

    /** Looks at the app's first bytes, and returns whether any reader can make use of them. */
    private fun recognise(bytes: ByteArray): Boolean {
        isToPeer = StunMessage.beginsCheckOverTcp(bytes)
        mayBeHttp = HostReader.mayBegin(bytes[0])
        if (mayBeHttp) unread = MAX_REQUEST_BYTES
        return mayBeHttp || bytes[0].toInt() == RecordLayer.HANDSHAKE
    }

    override fun closed(nanos: Long) {
        if (isRead && !offer(Event.Closed(this, nanos))) isCut = true
        isRead = false
    }

    companion object {
        /** Thousands of queries; only a zone transfer is longer. */
        const val MAX_DNS_STREAM_BYTES = 1 shl 20

        /** Both directions together: room for early data and a chain of post-quantum certificates. */
        const val MAX_HANDSHAKE_BYTES = 128 * 1024

        /** Servers refuse a request line that is half as long, and the Host header nearly always comes next. */
        const val MAX_REQUEST_BYTES = 16 * 1024
    }
}
