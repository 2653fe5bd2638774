package org.pingless.relay.datagram

import org.pingless.relay.buffer.copyOut
import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Inbox
import org.pingless.relay.loop.SECOND
import org.pingless.relay.wire.Dns
import org.pingless.relay.wire.Endpoint

/** An app's UDP port. It shows the observer the datagrams that it wants, and expires early if it carried only DNS. */
internal class UdpFlow(context: RelayContext, socket: DatagramSocket, inbox: Inbox) :
    DatagramFlow(context, socket, inbox) {
    private val observer = context.observer
    private val memory = context.memory
    private var onlyDns = true
    private var unanswered = 0
    private var reportedAt = 0L

    /** Null while the port has carried only DNS, whose queries have records of their own. */
    private var meters: PeerMeters? = null
    private var deliveredAt = context.loop.now - SECOND

    /** Resolvers use a socket for each query, so those are let go early. RFC 4787 asks for 2 minutes, better 5. */
    override fun lifetime(crowded: Boolean): Long = when {
        !onlyDns -> if (crowded) 120 * SECOND else 300 * SECOND
        unanswered > 0 -> if (crowded) 10 * SECOND else 30 * SECOND
        else -> if (crowded) 0 else 10 * SECOND
    }

    override fun sent(app: Endpoint, destination: Endpoint, offset: Int, length: Int, nanos: Long) {
        val isQuery = destination.port == Dns.PORT && Dns.questionSize(memory, offset, length) > 0
        if (isQuery) unanswered++ else carryAnything()
        if (isWanted(fromApp = true, app, destination, offset, length)) {
            val path = context.path(app, destination)
            observer.datagramSent(path, memory.copyOut(offset, length), nanos)
            // Another socket may have the port by now, so the owner is looked up again, except within a handshake.
            if (isQuery || !hasAskedForOwner || nanos - reportedAt > SECOND) {
                // A socket that is busy receiving will still be there, and a call's sound must not wait.
                lookUpOwner(path, holdReplies = isQuery || nanos - deliveredAt > SECOND / 10)
            }
            reportedAt = nanos
        } else if (!hasAskedForOwner) {
            lookUpOwner(context.path(app, destination), holdReplies = false)
        }
        meters?.of(app, destination)?.sent(length, context.loop.now)
    }

    override fun close() {
        super.close()
        meters?.close()
    }

    /** Sets the socket up for traffic other than DNS. The content decides that, since tunnels use port 53 too. */
    private fun carryAnything() {
        if (!onlyDns) return
        onlyDns = false
        meters = PeerMeters(context)
        socket.makeRoomForBursts()
        socket.reportMarks()
    }

    override fun deliver(source: Endpoint, app: Endpoint, index: Int) {
        val offset = inbox.offset(index)
        val length = inbox.length(index)
        deliveredAt = context.loop.now
        if (unanswered > 0 && source.port == Dns.PORT && Dns.isResponse(memory, offset, length)) unanswered--
        // The observer hears of an answer before the app does, and so before anything the app does with it.
        if (isWanted(fromApp = false, app, source, offset, length)) {
            val arrival = context.loop.timeOf(inbox.timestampNanos(index))
            observer.datagramReceived(context.path(app, source), memory.copyOut(offset, length), arrival)
        }
        context.tun.datagram(source, app, offset, length, inbox.marks(index, app.isIpv6))
        meters?.of(app, source)?.received(length, context.loop.now)
    }

    private fun isWanted(fromApp: Boolean, app: Endpoint, server: Endpoint, offset: Int, length: Int) =
        observer.wantsDatagram(fromApp, 31 * server.hashCode() + app.port, server.port, memory, offset, length)

    override fun reject(failure: Failure, app: Endpoint, destination: Endpoint, offset: Int, length: Int) {
        if (failure.result != null) {
            if (unanswered > 0) unanswered--
            if (isWanted(fromApp = true, app, destination, offset, length)) {
                val quoted = memory.copyOut(offset, length)
                observer.datagramFailed(context.path(app, destination), quoted, failure.result, failure.nanos)
            }
        }
        context.tun.rejectDatagram(failure.message, failure.router, app, destination, offset, length)
    }
}
