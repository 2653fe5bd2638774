package org.pingless.relay.stream

import org.pingless.relay.ConnectionObserver
import org.pingless.relay.Handshake
import org.pingless.relay.PathResult
import org.pingless.relay.kernel.Errno
import org.pingless.relay.kernel.Ready
import org.pingless.relay.kernel.SocketOption
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.SECOND
import org.pingless.relay.tcp.Opening
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.TcpSegment
import java.util.concurrent.Executor
import java.util.concurrent.RejectedExecutionException

/**
 * An app's SYN while the relay connects to the server. The app hears nothing until the server has answered,
 * and then hears the same: otherwise it would pick dead addresses, and Happy Eyeballs would break.
 */
internal class TcpAttempt(key: FlowKey, opening: Opening, private val flows: TcpFlows) : TcpEntry(key, opening) {
    private enum class Phase { CALLING_CONNECT, WAITING, REJECTING, OVER }

    private val context = flows.context
    private val loop = context.loop
    private val kernel = context.kernel
    private val firstSynAt = loop.now
    private var lastSynAt = firstSynAt
    private var connectAt = firstSynAt
    private var observer: ConnectionObserver? = null
    private var phase = Phase.CALLING_CONNECT
    private var errno = 0
    private var rejectionDelay = FIRST_REJECTION_DELAY

    override var fd = -1
        private set

    /** Returns false if there is no descriptor to be had. */
    fun start(): Boolean {
        val server = context.serverFor(key.destination)
        val socket = kernel.streamSocket(server.isIpv6)
        if (socket < 0 && socket != -Errno.EAFNOSUPPORT) return false
        val executor = context.settings.connectExecutor
        // The SYN leaves first; the bookkeeping is done while it travels.
        connectAt = System.nanoTime()
        val result = if (socket < 0 || executor != null) socket else kernel.connect(socket, server)
        flows.add(this)
        observer = context.observer.connecting(context.path(key.app, key.destination), firstSynAt)
        expectNextSyn()
        if (socket < 0 || executor == null) {
            onConnectCalled(socket, result, connectAt)
        } else {
            connectOn(executor, socket, server)
        }
        return true
    }

    private fun connectOn(executor: Executor, socket: Int, server: Endpoint) = try {
        executor.execute {
            val result = kernel.connect(socket, server)
            val at = System.nanoTime()
            if (!loop.post { onConnectCalled(socket, result, at) }) kernel.close(socket)
        }
    } catch (_: RejectedExecutionException) {
        context.refusedFlows++
        onConnectCalled(socket, -Errno.ENETUNREACH, connectAt)
    }

    private fun onConnectCalled(socket: Int, result: Int, at: Long) {
        if (phase != Phase.CALLING_CONNECT) return kernel.close(socket)
        phase = Phase.WAITING
        fd = socket
        connectAt = at
        if (result < 0 && result != -Errno.EINPROGRESS) {
            fail(-result, if (result == -Errno.ECONNREFUSED) PathResult.REFUSED else PathResult.NO_ROUTE)
        } else if (!loop.watch(fd, ServerSocket.EVENTS, this)) {
            context.refusedFlows++
            abort()
        }
    }

    override fun onReady(events: Int) {
        context.observer.trafficFromNetwork()
        val error = if (events and Ready.ERROR != 0) kernel.takeError(fd) else 0
        when (error) {
            // A reset with either of these came after the server had accepted.
            0, Errno.ECONNRESET, Errno.EPIPE -> succeed(events, error)

            Errno.ECONNREFUSED -> fail(error, PathResult.REFUSED)

            Errno.ETIMEDOUT -> fail(error, PathResult.UNANSWERED)

            else -> fail(error, PathResult.UNREACHABLE)
        }
    }

    private fun succeed(events: Int, error: Int) {
        phase = Phase.OVER
        flows.remove(this)
        val flow = TcpFlow(key, opening, ServerSocket(context, fd, events, error), flows, observer)
        flow.accept()
        // Read before any data is sent, while the SYN is the kernel's only sample.
        flow.onAccepted(handshake(PathResult.CONNECTED, abandoned = false), lastSynAt - firstSynAt)
    }

    private fun fail(error: Int, result: PathResult) {
        errno = error
        flows.reject(key, opening.sequence, error)
        flows.recentEnds.remember(key, opening.sequence + 1, error)
        settle(result, abandoned = false)
        if (error == Errno.ECONNREFUSED || error == Errno.ETIMEDOUT) return end()
        // Linux ignores an ICMP error while the app is still inside connect(), so it is said again.
        phase = Phase.REJECTING
        loop.timers.set(this, loop.now + rejectionDelay)
    }

    override fun onSegment(segment: TcpSegment) {
        if (phase == Phase.REJECTING) return flows.reject(key, opening.sequence, errno)
        if (segment.has(TcpSegment.RST) && segment.sequence == opening.sequence + 1) return onSuperseded()
        if (!segment.isOpening) return
        // From here on the app decides how long to try.
        if (fd >= 0) kernel.set(fd, SocketOption.TCP_SYN_COUNT, MAX_SYN_COUNT)
        lastSynAt = loop.now
        expectNextSyn()
    }

    /**
     * An app that gives up sends nothing; it only stops repeating its SYN. The gap before a repeat is at most
     * the time waited so far plus a second. This allows for a timer's slack, and for one repeat being lost early on.
     */
    private fun expectNextSyn() = loop.timers.set(this, lastSynAt + (lastSynAt - firstSynAt) * 5 / 4 + 4 * SECOND)

    override fun onDeadline() {
        if (phase != Phase.REJECTING) return onSuperseded()
        flows.reject(key, opening.sequence, errno)
        rejectionDelay *= 8
        if (rejectionDelay < SECOND) loop.timers.set(this, loop.now + rejectionDelay) else end()
    }

    override fun onSuperseded() {
        if (phase != Phase.REJECTING) settle(PathResult.UNANSWERED, abandoned = true)
        end()
    }

    override fun abort() = fail(Errno.ENETUNREACH, PathResult.NO_ROUTE)

    private fun settle(result: PathResult, abandoned: Boolean) {
        observer?.settled(handshake(result, abandoned))
        observer?.closed(loop.now)
        if (fd >= 0) loop.closeDescriptor(fd)
        fd = -1
    }

    private fun handshake(result: PathResult, abandoned: Boolean): Handshake {
        val answeredAt = System.nanoTime()
        val info = kernel.tcpInfo(fd)
        return Handshake(
            result = result,
            abandoned = abandoned,
            kernelRttUs = if (result == PathResult.CONNECTED) info.rttUs else 0,
            elapsedNanos = maxOf(0, loop.now - connectAt),
            waitNanos = (if (abandoned) lastSynAt else answeredAt) - firstSynAt,
            retransmitted = info.retransmissions > 0,
        )
    }

    private fun end() {
        phase = Phase.OVER
        flows.remove(this)
    }

    private companion object {
        const val MAX_SYN_COUNT = 127
        const val FIRST_REJECTION_DELAY = 2 * MILLISECOND
    }
}
