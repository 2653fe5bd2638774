package org.pingless.measure

import org.pingless.relay.ConnectionObserver
import org.pingless.relay.FlowPath
import org.pingless.relay.Handshake

/** One TCP attempt. The relay's thread calls its methods; its public fields belong to the measuring thread. */
internal class Connection(val path: FlowPath, private val queue: EventQueue) : ConnectionObserver {
    private val carriesDns = path.server.port == DNS_PORT
    private var unread = if (carriesDns) MAX_DNS_STREAM_BYTES else 0

    var start: Start? = null
    var dns: DnsStream? = null

    override fun settled(handshake: Handshake) {
        queue.offer(Event.Settled(this, handshake))
    }

    override fun wantedBytes() = unread

    override fun streamed(fromApp: Boolean, bytes: ByteArray, nanos: Long) {
        // After a gap the rest of a stream cannot be read.
        unread = if (queue.offer(Event.Streamed(this, fromApp, bytes, nanos))) unread - bytes.size else 0
    }

    override fun closed(nanos: Long) {
        if (carriesDns) queue.offer(Event.Closed(this, nanos))
    }

    companion object {
        /** Thousands of queries; only a zone transfer is longer. */
        const val MAX_DNS_STREAM_BYTES = 1 shl 20
    }
}

/** What was known when an attempt began. */
internal class Start(val timeMs: Long, val owner: Owner?, val name: KnownName?)

internal const val DNS_PORT = 53
