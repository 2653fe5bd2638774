package org.pingless.relay.stream

import org.pingless.relay.api.ConnectionObserver
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.FlowTaker
import org.pingless.relay.api.HandOver
import org.pingless.relay.api.Handshake
import org.pingless.relay.api.PathResult
import org.pingless.relay.flow.OwnerLookUp
import org.pingless.relay.kernel.Errno
import org.pingless.relay.kernel.Ready
import org.pingless.relay.kernel.SocketOption
import org.pingless.relay.kernel.TcpInfo
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.SECOND
import org.pingless.relay.tcp.Opening
import org.pingless.relay.tcp.SegmentSizes
import org.pingless.relay.traffic.StreamMeter
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.TcpSegment
import java.util.concurrent.CompletableFuture
import java.util.concurrent.Executor
import java.util.concurrent.RejectedExecutionException

/**
 * An app's SYN while the relay connects to the server. The app hears nothing until the server has answered,
 * and then hears the same: otherwise it would pick dead addresses, and Happy Eyeballs would break.
 */
internal class TcpAttempt(key: FlowKey, opening: Opening, private val flows: TcpFlows) : TcpEntry(key, opening) {
    private enum class Phase { ASKING_FOR_PLACE, OFFERED, CALLING_CONNECT, WAITING, HOLDING_RESULT, REJECTING, OVER }

    private val context = flows.context
    private val loop = context.loop
    private val kernel = context.kernel
    private val firstSynAt = loop.now
    private var lastSynAt = firstSynAt
    private var connectAt: Long? = null
    private var observer: ConnectionObserver? = null
    private var lookUp: OwnerLookUp? = null
    private var phase = Phase.ASKING_FOR_PLACE
    private var heldResult: Handshake? = null
    private var offer: CompletableFuture<HandOver>? = null
    private var password: ByteArray? = null
    private var events = 0
    private var errno = 0
    private var rejectionDelay = FIRST_REJECTION_DELAY

    override var fd = -1
        private set

    override val owner get() = lookUp?.owner

    /** Opens the outside socket and begins to connect. Returns false if the process is out of descriptors. */
    fun start(): Boolean {
        val server = context.serverFor(key.destination)
        fd = kernel.streamSocket(server.isIpv6)
        if (fd < 0 && fd != -Errno.EAFNOSUPPORT) return false
        flows.add(this)
        expectNextSyn()
        val path = context.path(key.app, key.destination)
        if (flows.isCrowded) lookUpOwner(path).then { connectWithinShare(path, server) } else connect(path, server)
        return true
    }

    private fun lookUpOwner(path: FlowPath) = context.lookUpOwner(isTcp = true, path, lookUp).also { lookUp = it }

    private fun connectWithinShare(path: FlowPath, server: Endpoint) {
        if (phase != Phase.ASKING_FOR_PLACE) return
        if (!flows.hasMoreThanItsShare(owner)) return connect(path, server)
        context.countRefusal()
        fail(Errno.ECONNREFUSED, handshake(PathResult.NO_ROUTE))
    }

    private fun connect(path: FlowPath, server: Endpoint) {
        val taker = context.settings.flowTaker
        if (taker == null) observer = context.observer.connecting(path, firstSynAt)
        lookUpOwner(path)
        if (taker == null) callConnect(server) else offerTo(taker, path)
    }

    private fun offerTo(taker: FlowTaker, path: FlowPath) {
        phase = Phase.OFFERED
        offer = taker.take(path).apply { thenAccept { loop.post { if (phase == Phase.OFFERED) follow(it) } } }
    }

    private fun follow(handOver: HandOver) = when (handOver) {
        is HandOver.Failed -> {
            val error = when (handOver.result) {
                PathResult.REFUSED -> Errno.ECONNREFUSED
                PathResult.UNANSWERED -> Errno.ETIMEDOUT
                PathResult.UNREACHABLE -> Errno.EHOSTUNREACH
                else -> Errno.ENETUNREACH
            }
            fail(error, handshake(handOver.result))
        }

        is HandOver.Taken -> {
            password = handOver.password
            val listener = Endpoint.of(handOver.listener.address, handOver.listener.port)
            // The socket so far was of the server's family.
            if (fd >= 0) kernel.close(fd)
            fd = kernel.streamSocket(listener.isIpv6)
            callConnect(listener)
        }
    }

    private fun callConnect(server: Endpoint) {
        phase = Phase.CALLING_CONNECT
        val socket = fd
        val executor = context.settings.connectExecutor
        if (socket >= 0 && executor != null) return connectOn(executor, socket, server)
        connectAt = System.nanoTime()
        onConnectCalled(socket, if (socket < 0) socket else kernel.connect(socket, server))
    }

    /** Calls `connect()` on [executor]. Meanwhile nothing else may close the socket, or its number could be reused. */
    private fun connectOn(executor: Executor, socket: Int, server: Endpoint) = try {
        fd = -1
        executor.execute {
            val calledAt = System.nanoTime()
            val result = kernel.connect(socket, server)
            val isPosted = loop.post {
                // Android's connect() talks to a daemon before and after the SYN, which left at some point between.
                connectAt = calledAt.takeIf { System.nanoTime() - it <= MAX_CONNECT_CALL }
                onConnectCalled(socket, result)
            }
            if (!isPosted) kernel.close(socket)
        }
    } catch (_: RejectedExecutionException) {
        context.refusedFlows++
        onConnectCalled(socket, -Errno.ENETUNREACH)
    }

    private fun onConnectCalled(socket: Int, result: Int) {
        if (phase != Phase.CALLING_CONNECT) return kernel.close(socket)
        phase = Phase.WAITING
        fd = socket
        if (result < 0 && result != -Errno.EINPROGRESS) {
            conclude(-result, if (result == -Errno.ECONNREFUSED) PathResult.REFUSED else PathResult.NO_ROUTE)
        } else if (!loop.watch(fd, ServerSocket.EVENTS, this)) {
            context.refusedFlows++
            abort()
        }
    }

    override fun onReady(events: Int) {
        this.events = this.events or events
        if (phase != Phase.WAITING) return
        val error = if (events and Ready.ERROR != 0) kernel.takeError(fd) else 0
        val result = when (error) {
            // A reset with either of these came after the server had accepted.
            0, Errno.ECONNRESET, Errno.EPIPE -> PathResult.CONNECTED

            Errno.ECONNREFUSED -> PathResult.REFUSED

            Errno.ETIMEDOUT -> PathResult.UNANSWERED

            // Android destroys the sockets of a network that has gone.
            Errno.ECONNABORTED -> PathResult.NO_ROUTE

            else -> PathResult.UNREACHABLE
        }
        if (result != PathResult.NO_ROUTE) context.observer.trafficFromNetwork()
        conclude(error, result)
    }

    /** Times the result now, and passes it to the app once the owner of its socket is known. */
    private fun conclude(error: Int, result: PathResult) {
        phase = Phase.HOLDING_RESULT
        val info = kernel.tcpInfo(fd)
        val handshake = handshake(result, info).also { heldResult = it }
        val sizes = SegmentSizes.of(opening, info.payloadSize, info.linkPayloadSize)
        val lookUp = checkNotNull(lookUp)
        lookUp.then {
            if (phase != Phase.HOLDING_RESULT) return@then
            if (result == PathResult.CONNECTED) succeed(handshake, sizes, error, lookUp) else fail(error, handshake)
        }
    }

    private fun succeed(handshake: Handshake, sizes: SegmentSizes, error: Int, lookUp: OwnerLookUp) {
        end()
        password?.let { kernel.write(fd, it) }
        val socket = ServerSocket(context, fd, events, error)
        val crossesLink = !context.serverFor(key.destination).isThisHost
        val meter = StreamMeter(context.link, observer, crossesLink, socket, handshake.kernelRttUs, loop.now)
        val flow = TcpFlow(key, opening, sizes, socket, meter, flows, observer, lookUp)
        flow.accept()
        flow.onAccepted(handshake, lastSynAt - firstSynAt)
    }

    private fun fail(error: Int, handshake: Handshake) {
        errno = error
        flows.reject(key, opening.irs, error)
        flows.recentEnds.remember(key, opening.irs + 1, error)
        settle(handshake)
        if (error == Errno.ECONNREFUSED || error == Errno.ETIMEDOUT) return end()
        // Linux ignores an ICMP error while the app is still inside connect(), so the error is sent a few more times.
        phase = Phase.REJECTING
        loop.timers.set(this, loop.now + rejectionDelay)
    }

    override fun onSegment(segment: TcpSegment) {
        if (phase == Phase.REJECTING) return flows.reject(key, opening.irs, errno)
        if (segment.has(TcpSegment.RST) && segment.sequence == opening.irs + 1) return onSuperseded()
        if (!segment.isOpening) return
        // From here on the app decides how long to try.
        if (fd >= 0) kernel.set(fd, SocketOption.TCP_SYN_COUNT, MAX_SYN_COUNT)
        lastSynAt = loop.now
        expectNextSyn()
    }

    /**
     * Sets the deadline after which the app counts as gone. An app that gives up sends nothing; it only stops repeating
     * its SYN. The gap before a repeat is at most the time waited so far plus a second. This allows for a timer's
     * slack, and for one repeat being lost early on.
     */
    private fun expectNextSyn() = loop.timers.set(this, lastSynAt + (lastSynAt - firstSynAt) * 5 / 4 + 4 * SECOND)

    override fun onDeadline() {
        if (phase != Phase.REJECTING) return onSuperseded()
        flows.reject(key, opening.irs, errno)
        rejectionDelay *= 8
        if (rejectionDelay < SECOND) loop.timers.set(this, loop.now + rejectionDelay) else end()
    }

    override fun onSuperseded() {
        if (phase != Phase.REJECTING) {
            val known = heldResult ?: handshake(PathResult.UNANSWERED)
            settle(known.copy(abandoned = true, waitNanos = lastSynAt - firstSynAt))
        }
        end()
    }

    override fun abort() = fail(Errno.ENETUNREACH, handshake(PathResult.NO_ROUTE))

    private fun settle(handshake: Handshake) {
        observer?.settled(handshake)
        observer?.closed(loop.now)
        if (fd >= 0) loop.closeDescriptor(fd)
        fd = -1
    }

    /** Describes how the attempt ended. No data has been sent yet, so the kernel's round trip is that of the SYN. */
    private fun handshake(result: PathResult, info: TcpInfo = kernel.tcpInfo(fd)): Handshake {
        val now = System.nanoTime()
        return Handshake(
            result = result,
            abandoned = false,
            kernelRttUs = if (result == PathResult.CONNECTED) info.rttUs else 0,
            // The turn began before a connect() that has its result at once.
            elapsedNanos = connectAt?.let { (if (loop.now > it) loop.now else now) - it },
            waitNanos = now - firstSynAt,
            retransmitted = info.retransmissions > 0,
        )
    }

    private fun end() {
        phase = Phase.OVER
        offer?.cancel(false)
        flows.remove(this)
    }

    private companion object {
        const val MAX_SYN_COUNT = 127
        const val MAX_CONNECT_CALL = MILLISECOND
        const val FIRST_REJECTION_DELAY = 2 * MILLISECOND
    }
}
