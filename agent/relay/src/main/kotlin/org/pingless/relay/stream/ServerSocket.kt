package org.pingless.relay.stream

import org.pingless.relay.buffer.Slices
import org.pingless.relay.flow.RelayContext
import org.pingless.relay.kernel.Errno
import org.pingless.relay.kernel.Ready
import org.pingless.relay.kernel.SocketOption
import org.pingless.relay.loop.SECOND
import org.pingless.relay.traffic.PathView

/** A connected outside socket, and what its edge-triggered events have said so far. */
internal class ServerSocket(private val context: RelayContext, val fd: Int, events: Int, error: Int) : PathView {
    private val kernel = context.kernel

    /** A short read means that nothing is left, unless it stopped before the stream's end or at urgent data. */
    private var shortReadDrains = true
    private var keepingAlive = false
    private var reportsAcknowledgements = false

    var written = 0L
        private set

    /** How many bytes are still to be written before the urgent one, or -1. */
    private var beforeUrgent = -1

    var isReadable = false
        private set

    /** Whether everything that the server sent has been read. */
    var isExhausted = false
        private set

    /** The errno that broke the connection, or 0. What arrived before it can still be read. */
    var failure = error
        private set

    var isWritingShut = false
        private set

    /** Whether the server's stream ended with a FIN, even if a reset followed: Linux reports that one as EPIPE. */
    val endsCleanly get() = failure == 0 || failure == Errno.EPIPE

    init {
        note(events)
    }

    /** Takes in the socket's epoll [events]. */
    fun note(events: Int) {
        // An error that breaks the connection also hangs it up. Any other is the report of an acknowledgement.
        if (events and Ready.ERROR != 0) {
            if (events and Ready.HANG_UP != 0) fail(kernel.takeError(fd)) else kernel.emptyErrorQueue(fd)
        }
        // Before Linux 4.17, emptying the error queue can swallow the error of a reset that arrives at that moment.
        if (events and Ready.HANG_UP != 0 && !isWritingShut) fail(Errno.ECONNRESET)
        if (events and (Ready.PEER_CLOSED or Ready.HANG_UP or Ready.URGENT) != 0) shortReadDrains = false
        if (events and (Ready.IN or Ready.HANG_UP) != 0) isReadable = !isExhausted
    }

    /** Turns Nagle's algorithm off: the app's own kernel has already applied it, if the app wanted that. */
    fun sendWithoutDelay() = kernel.set(fd, SocketOption.TCP_NO_DELAY, 1)

    /** Has the kernel note when bytes arrive, which a busy relay would notice late. */
    fun stampArrivals() = kernel.set(fd, SocketOption.TIMESTAMP_NS, 1)

    /** Has each later write raise an event once the server has acknowledged it. Returns whether that is now so. */
    fun reportAcknowledgements(isOn: Boolean): Boolean {
        if (isOn != reportsAcknowledgements && kernel.reportAcknowledgements(fd, isOn) == 0) {
            reportsAcknowledgements = isOn
        }
        return reportsAcknowledgements
    }

    fun info() = kernel.tcpInfo(fd)

    /** The kernel takes a segment that is out of order for an acknowledgement, but not for data. */
    override fun quietMs() = with(info()) { minOf(silenceMs, dataSilenceMs) }

    override fun receiverRttUs() = with(info()) { if (hasTimestamps) receiverRttUs else 0 }

    override fun senderRttUs() = info().rttUs

    /** When the last byte of the [read] just made arrived. */
    fun arrival() = context.loop.timeOf(kernel.receivedTimestamp())

    /** Reads what the server has sent, and returns how many bytes that was, perhaps 0. */
    fun read(into: Slices): Int {
        val count = kernel.receive(fd, into)
        if (count > 0) {
            if (count < into.size && shortReadDrains) isReadable = false
            context.bytesDown += count
            context.observer.trafficFromNetwork()
            return count
        }
        isReadable = false
        // An end that no event has announced waits for its event, which says whether it is a clean one.
        if (count != -Errno.EAGAIN && !(count == 0 && shortReadDrains)) {
            isExhausted = true
            fail(-count)
        }
        return 0
    }

    /** Sends as much of [data] as the socket takes, and returns that count. A broken connection discards all of it. */
    fun write(data: Slices): Int {
        if (failure != 0) return data.size
        val count = if (beforeUrgent in 0 until data.size) sendAroundUrgent(data) else kernel.send(fd, data)
        if (count == -Errno.EAGAIN) return 0
        if (count < 0) {
            fail(-count)
            return data.size
        }
        context.bytesUp += count
        written += count
        beforeUrgent = maxOf(-1, beforeUrgent - count)
        return count
    }

    /**
     * Makes the stream's byte at [position] urgent, in place of any earlier one. Apps send one to see whether
     * a connection is alive, and rely on the server's kernel to keep it out of the stream.
     */
    fun markUrgent(position: Int) {
        beforeUrgent = maxOf(beforeUrgent, position - written.toInt())
    }

    private fun sendAroundUrgent(data: Slices): Int {
        var done = 0
        for (end in intArrayOf(beforeUrgent, beforeUrgent + 1, data.size)) {
            if (end == done) continue
            val count = kernel.send(fd, data.part(done, end), urgent = done == beforeUrgent)
            if (count < 0) return if (count == -Errno.EAGAIN) done else count
            done += count
            if (done < end) break
        }
        return done
    }

    private fun Slices.part(from: Int, to: Int): Slices {
        val part = Slices()
        var position = 0
        for (i in 0 until count) {
            val start = maxOf(from - position, 0)
            val end = minOf(to - position, length(i))
            if (start < end) part.add(offset(i) + start, end - start)
            position += length(i)
        }
        return part
    }

    fun shutWriting() {
        if (!isWritingShut) kernel.shutDownWriting(fd)
        isWritingShut = true
    }

    /**
     * Passes an app's keep-alive on, or carriers would drop connections that the app believes are alive.
     * Returns false while the server is not answering, so that the app's own count of probes decides.
     */
    fun keepAlive(silenceNanos: Long): Boolean {
        if (keepingAlive) return info().unansweredProbes < 2
        keepingAlive = true
        // Rounded down, the time has already passed, and so the kernel probes at once.
        val seconds = (silenceNanos / SECOND).toInt().coerceIn(1, MAX_KEEP_IDLE_S)
        kernel.set(fd, SocketOption.TCP_KEEP_INTERVAL, minOf(seconds, MAX_KEEP_INTERVAL_S))
        kernel.set(fd, SocketOption.TCP_KEEP_COUNT, MAX_KEEP_COUNT)
        kernel.set(fd, SocketOption.KEEP_ALIVE, 1)
        kernel.set(fd, SocketOption.TCP_KEEP_IDLE, seconds)
        return true
    }

    /** How many of the written bytes the server has yet to acknowledge. */
    override fun unacknowledgedBytes() = if (failure != 0) 0 else kernel.unacknowledgedBytes(fd)

    /** Closes the socket. Without [reset], the kernel goes on delivering what it has taken. */
    fun close(reset: Boolean) {
        if (reset) kernel.resetOnClose(fd)
        context.loop.closeDescriptor(fd)
    }

    private fun fail(errno: Int) {
        if (failure != 0 || errno == 0) return
        failure = errno
        shortReadDrains = false
        isReadable = !isExhausted
    }

    companion object {
        const val EVENTS = Ready.IN or Ready.OUT or Ready.URGENT or Ready.PEER_CLOSED or Ready.EDGE
        private const val MAX_KEEP_IDLE_S = 32767
        private const val MAX_KEEP_INTERVAL_S = 30
        private const val MAX_KEEP_COUNT = 127
    }
}
