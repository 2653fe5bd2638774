package org.pingless.relay.stream

import org.pingless.relay.loop.Pollable
import org.pingless.relay.loop.Timed
import org.pingless.relay.tcp.Opening
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.TcpSegment

/** A connection as the app's socket knows it. */
internal data class FlowKey(val app: Endpoint, val destination: Endpoint)

/** One of an app's connections: a [TcpAttempt] until the server has answered, then a [TcpFlow]. */
internal abstract class TcpEntry(val key: FlowKey, val opening: Opening) :
    Timed(),
    Pollable {
    /** The outside socket, or -1. */
    abstract val fd: Int

    abstract val owner: Int?

    abstract fun onSegment(segment: TcpSegment)

    /** The app has opened another connection from the same port, so it has forgotten this one. */
    abstract fun onSuperseded()

    /** Ends the connection now, and tells both sides. */
    abstract fun abort()
}
