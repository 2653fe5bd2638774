package org.pingless.measure

import org.pingless.relay.api.FlowCounts
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.Handshake
import org.pingless.relay.api.LinkLoad
import org.pingless.relay.api.OwnerQuery
import org.pingless.relay.api.PathResult

/** What the relay's thread tells the measuring thread. */
internal sealed class Event(val nanos: Long, val payload: ByteArray = NOTHING) {
    /** Set as the event is queued. */
    lateinit var deviceState: DeviceState

    /** How busy the link was, if [needsLoad]. It is set as the event is queued. */
    var load: LinkLoad? = null

    /** Whether an attempt may begin with this event. */
    open val needsLoad get() = false

    /** Whether losing this event may lose a record. */
    open val isAttempt get() = false

    /** An event about a socket whose owner must be found while the socket is there. */
    sealed class Opening(val socket: AppSocket, nanos: Long, payload: ByteArray) : Event(nanos, payload) {
        var owner: Owner? = null
        override val isAttempt get() = true
    }

    /** Asks for a socket's owner. The relay holds the server's answer back from the app until [query] is answered. */
    class OwnerWanted(val query: OwnerQuery) :
        Opening(AppSocket(query.isTcp, query.path.app, query.path.destination), System.nanoTime(), NOTHING) {
        override val isAttempt get() = false
    }

    /** The relay had no place for an attempt, which therefore has no record. */
    class Refused : Event(System.nanoTime()) {
        override val isAttempt get() = true
    }

    class Connecting(val connection: Connection, nanos: Long) :
        Opening(AppSocket(isTcp = true, connection.path.app, connection.path.destination), nanos, NOTHING) {
        override val needsLoad get() = true
    }

    class Settled(val connection: Connection, val handshake: Handshake) : Event(System.nanoTime()) {
        override val isAttempt get() = true
    }

    class Streamed(val connection: Connection, val fromApp: Boolean, bytes: ByteArray, nanos: Long) :
        Event(nanos, bytes) {
        override val needsLoad get() = fromApp && (connection.path.isDns || connection.path.isEncryptedDns)
    }

    class Closed(val connection: Connection, nanos: Long) : Event(nanos)

    class Sent(val path: FlowPath, payload: ByteArray, nanos: Long) :
        Opening(AppSocket(isTcp = false, path.app, path.destination), nanos, payload) {
        override val needsLoad get() = true
    }

    class Exchanging(val tracker: FlowTracker, nanos: Long) :
        Opening(AppSocket(isTcp = false, tracker.path.app, tracker.path.destination), nanos, NOTHING) {
        override val isAttempt get() = false
    }

    class Carried(val tracker: FlowTracker, val counts: FlowCounts) : Event(counts.lastNanos)

    class Received(val path: FlowPath, payload: ByteArray, nanos: Long) : Event(nanos, payload)

    class Failed(val path: FlowPath, quoted: ByteArray, val result: PathResult, nanos: Long) : Event(nanos, quoted)

    private companion object {
        val NOTHING = ByteArray(0)
    }
}
