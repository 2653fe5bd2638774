package org.pingless.relay.datagram

import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.PathResult
import org.pingless.relay.flow.IcmpError
import org.pingless.relay.flow.OwnerLookUp
import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Errno
import org.pingless.relay.kernel.Inbox
import org.pingless.relay.kernel.Ready
import org.pingless.relay.kernel.SocketError
import org.pingless.relay.loop.Pollable
import org.pingless.relay.loop.SECOND
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.IpPacket

/** Pairs one of an app's datagram sockets with an outside one: carries datagrams both ways, and errors back. */
internal abstract class DatagramFlow(
    protected val context: RelayContext,
    protected val socket: DatagramSocket,
    protected val inbox: Inbox,
) : Pollable {
    private var appIpv4: Endpoint? = null
    private var appIpv6: Endpoint? = null
    private val peer = Endpoint()

    /** The resolvers that the app last addressed by an alias, each with that alias. */
    private val aliases = HashMap<Endpoint, Endpoint>(0)

    private val openedAt = context.loop.now
    private var lookUp: OwnerLookUp? = null

    /**
     * How many more times replies may wait for a look-up. Without a bound, a stream of queries would hold them for
     * ever.
     */
    private var holdsLeft = 0
    private var isHolding = false
    private var isClosed = false

    var lastUsed = openedAt
        private set

    /** Whether it was used for one exchange and no more, as far as can be told. */
    val wasBrief get() = lastUsed - openedAt < 2 * SECOND

    val owner get() = lookUp?.owner

    protected val hasAskedForOwner get() = lookUp != null

    /** How long the flow may be idle. When [crowded], a new flow is waiting for its place. */
    abstract fun lifetime(crowded: Boolean): Long

    protected open fun sent(app: Endpoint, destination: Endpoint, offset: Int, length: Int, nanos: Long) {}

    /** Passes the inbox's datagram at [index] to the app. */
    protected abstract fun deliver(source: Endpoint, app: Endpoint, index: Int)

    protected abstract fun reject(failure: Failure, app: Endpoint, destination: Endpoint, offset: Int, length: Int)

    /**
     * An ICMP error for the app. [result] is null if it says nothing about the destination, as for a datagram that is
     * too big.
     */
    protected class Failure(val message: IcmpError, val router: Endpoint, val result: PathResult?, val nanos: Long)

    /** Has the loop report this socket's events. Returns false if the kernel has no room for another watch. */
    fun watch() = context.loop.watch(socket.fd, Ready.IN, this)

    open fun close() {
        isClosed = true
        context.loop.closeDescriptor(socket.fd)
    }

    /**
     * Asks which app owns the flow. With [holdReplies], replies stay in the socket until that is known; the kernel has
     * already timestamped them.
     */
    protected fun lookUpOwner(path: FlowPath, holdReplies: Boolean) {
        lookUp = context.lookUpOwner(isTcp = false, path, lookUp)
        if (holdReplies && !isHolding) holdsLeft = MAX_HOLDS
    }

    fun send(packet: IpPacket, offset: Int, length: Int) {
        lastUsed = context.loop.now
        val app = packet.source
        val destination = packet.destination
        if (app != appFor(destination)) {
            if (packet.isIpv6) appIpv6 = app.copy() else appIpv4 = app.copy()
        }
        val server = context.serverFor(destination)
        if (server === destination) {
            aliases.remove(server)
        } else if (aliases[server] != destination) {
            aliases[server] = destination.copy()
        }
        socket.imitate(packet.hopLimit, packet.trafficClass)
        socket.mayFragment = !packet.dontFragment
        var at = System.nanoTime()
        var result = socket.send(server, offset, length)
        // An error for one peer fails the next send, to whichever peer, so that one is tried again.
        var tries = 1
        while (result < 0 && result != -Errno.EAGAIN && tries++ < MAX_TRIES) {
            // The app's own kernel has let this datagram out, so the app may broadcast.
            if (result == -Errno.EACCES) socket.allowBroadcast()
            // Other errors stay in their queue for the next event, which waits for the owner to be known.
            val pathMtu = if (result == -Errno.EMSGSIZE) passErrorsOn() else 0
            if (pathMtu > 0) {
                // The app's kernel sized this for the TUN. Directly it would have fragmented the datagram, or
                // refused it if the app wished so. Only it knows which, so it is told the MTU for next time.
                context.tun.teachMtu(pathMtu, app, destination)
                socket.mayFragment = true
            }
            at = System.nanoTime()
            result = socket.send(server, offset, length)
        }
        sent(app, destination, offset, length, at)
        when {
            result >= 0 -> context.bytesUp += length

            result == -Errno.EAGAIN || result == -Errno.ENOBUFS -> context.droppedDatagrams++

            else -> {
                val failure = Failure(IcmpError.unsendable(packet.isIpv6), destination, PathResult.NO_ROUTE, at)
                reject(failure, app, destination, offset, length)
            }
        }
    }

    override fun onReady(events: Int) {
        context.observer.trafficFromNetwork()
        val pending = lookUp?.takeIf { holdsLeft > 0 && it.isPending }
        if (pending != null) {
            holdsLeft--
            isHolding = true
            context.loop.unwatch(socket.fd)
            return pending.then { if (!isClosed) watch() }
        }
        isHolding = false
        if (events and Ready.ERROR != 0) passErrorsOn()
        // This also clears a pending error whose entry found no room in the error queue.
        val count = inbox.receive(socket.fd, onlyOne = context.loop.isAfterPause)
        for (i in 0 until count) {
            if (!inbox.peer(i, peer)) continue
            val source = aliases[peer] ?: peer
            val app = appFor(source) ?: continue
            lastUsed = context.loop.now
            context.bytesDown += inbox.length(i)
            deliver(source, app, i)
        }
    }

    private fun appFor(destination: Endpoint) = if (destination.isIpv6) appIpv6 else appIpv4

    /** Empties the error queue. Returns the path's MTU if this host refused a datagram for its size, or 0. */
    private fun passErrorsOn(): Int {
        var pathMtu = 0
        while (true) {
            val error = inbox.receiveError(socket.fd) ?: return pathMtu
            if (error.isLocal) {
                if (error.errno == Errno.EMSGSIZE) pathMtu = error.info
            } else if (inbox.peer(0, peer)) {
                val destination = aliases[peer] ?: peer
                val app = appFor(destination) ?: continue
                reject(translate(error, destination), app, destination, inbox.offset(0), inbox.length(0))
            }
        }
    }

    private fun translate(error: SocketError, destination: Endpoint): Failure {
        val message = when (error.isIcmpv6) {
            destination.isIpv6 -> IcmpError(error.type, error.code, error.info)
            else -> IcmpError.causing(error.errno, destination.isIpv6)
        }
        val router = error.router?.takeIf { it.isIpv6 == destination.isIpv6 && !it.isThisHost } ?: destination
        val result = when (error.errno) {
            Errno.EMSGSIZE -> null
            Errno.ECONNREFUSED -> PathResult.REFUSED
            else -> PathResult.UNREACHABLE
        }
        return Failure(message, router, result, context.loop.timeOf(inbox.timestampNanos(0)))
    }

    private companion object {
        /** How often a send is tried: one try may fail with another peer's error, and one for the path's MTU. */
        const val MAX_TRIES = 4

        /** A resolver sends up to three queries together from one socket. */
        const val MAX_HOLDS = 3
    }
}
