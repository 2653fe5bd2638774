package org.pingless.relay.datagram

import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Inbox
import org.pingless.relay.loop.SECOND
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.putU16

/** An app's pings, through a ping socket. The kernel gives them an identifier of its own, which is changed back. */
internal class EchoFlow(context: RelayContext, socket: DatagramSocket, inbox: Inbox) :
    DatagramFlow(context, socket, inbox) {
    init {
        socket.reportMarks()
    }

    /** RFC 5508 asks for a minute. */
    override fun lifetime(crowded: Boolean) = 60 * SECOND

    override fun deliver(source: Endpoint, app: Endpoint, index: Int) {
        context.memory.putU16(inbox.offset(index) + 4, app.port)
        context.tun.icmp(source, app, inbox.offset(index), inbox.length(index), inbox.marks(index, app.isIpv6))
    }

    override fun reject(failure: Failure, app: Endpoint, destination: Endpoint, offset: Int, length: Int) =
        context.tun.rejectEcho(failure.message, failure.router, app, destination, offset, length)
}
