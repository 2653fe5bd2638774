package org.pingless.relay.tcp

import org.pingless.relay.buffer.ChunkPool
import org.pingless.relay.buffer.Slices
import org.pingless.relay.wire.TcpSegment

/** Where a connection's segments go. Both arguments are valid only during the call. Segments may be lost. */
internal fun interface SegmentSink {
    fun send(header: TcpSegment, payload: Slices)
}

/** Where the app's bytes go. */
internal fun interface StreamSink {
    /** Returns how many bytes it took. After taking less than all, it owes a call of [TcpConnection.onWritable]. */
    fun write(data: Slices): Int
}

/** What all connections of one thread share, so that none of them needs it for itself. */
internal class Workspace(val pool: ChunkPool) {
    val header = TcpSegment()
    val slices = Slices()

    /** Payload of [stagedBy] that still lies in the packets it came in, to be written with one call. */
    val staged = Slices()
    var stagedBy: TcpReceiver? = null

    var retransmissions = 0L
}
