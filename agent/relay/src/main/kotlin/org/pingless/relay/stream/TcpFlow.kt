package org.pingless.relay.stream

import org.pingless.relay.api.ConnectionObserver
import org.pingless.relay.api.Handshake
import org.pingless.relay.api.Upload
import org.pingless.relay.buffer.Slices
import org.pingless.relay.flow.OwnerLookUp
import org.pingless.relay.kernel.Ready
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.SECOND
import org.pingless.relay.tcp.Opening
import org.pingless.relay.tcp.SegmentSink
import org.pingless.relay.tcp.SegmentSizes
import org.pingless.relay.tcp.StreamSink
import org.pingless.relay.tcp.TcpConnection
import org.pingless.relay.tcp.TcpConnection.State
import org.pingless.relay.traffic.StreamMeter
import org.pingless.relay.wire.SequenceNumber
import org.pingless.relay.wire.TcpSegment

/** Joins an app's connection to its outside socket: moves the bytes, and ends each side as the other ended. */
internal class TcpFlow(
    key: FlowKey,
    opening: Opening,
    sizes: SegmentSizes,
    private val socket: ServerSocket,
    private val meter: StreamMeter,
    private val flows: TcpFlows,
    observer: ConnectionObserver?,
    private val lookUp: OwnerLookUp,
) : TcpEntry(key, opening),
    SegmentSink,
    StreamSink {
    private val context = flows.context
    private val loop = context.loop
    private val report = observer?.let { FlowReport(it, socket, context.memory) }
    private val connection = TcpConnection(
        opening,
        iss = SequenceNumber(flows.random.nextInt()),
        sizes,
        flows.workspace,
        segments = this,
        stream = this,
    )
    private val sender = connection.sender
    private val receiver = connection.receiver
    private val pacer = UploadPacer(socket, connection.uploadSegmentSize, loop.now)
    private var isTouched = false
    private var isSuperseded = false
    private var isClosed = false

    /** Once one side is gone, when to stop waiting for the other to take what is left. */
    private var giveUpAt = NEVER
    private var movedBytes = false

    override val fd get() = socket.fd

    override val owner get() = lookUp.owner

    val serverHasEnded get() = socket.isExhausted

    fun accept() {
        connection.accept(loop.now)
        flows.add(this)
        loop.handOver(fd, this)
        loop.timers.set(this, connection.deadline)
    }

    fun onAccepted(handshake: Handshake, lastSynAfterNanos: Long) {
        report?.accepted(handshake, lastSynAfterNanos)
        pacer.noteRoundTrip(handshake.kernelRttUs)
        socket.sendWithoutDelay()
    }

    override fun onSegment(segment: TcpSegment) {
        val silence = connection.keepAliveSilence(segment, loop.now)
        if (silence >= MIN_KEEP_ALIVE_SILENCE && !socket.keepAlive(silence)) return
        if (segment.has(TcpSegment.URG)) {
            socket.markUrgent(segment.sequence + segment.urgentPointer - 1 - (opening.irs + 1))
        }
        connection.onSegment(segment, loop.now)
        if (connection.state != State.SYN_RECEIVED) report?.settle(abandoned = connection.state == State.DECLINED)
        if (!isTouched) flows.touch(this)
        isTouched = true
    }

    override fun onReady(events: Int) {
        socket.note(events)
        if (events and (Ready.OUT or Ready.ERROR) != 0) connection.onWritable()
        serve()
    }

    override fun onDeadline() {
        if (giveUpAt <= loop.now) return abort()
        if (connection.deadline <= loop.now) connection.onDeadline(loop.now)
        serve()
    }

    override fun onSuperseded() {
        isSuperseded = true
        serve()
    }

    /**
     * Checks that the app is still there: its kernel answers with its window, or with a reset if the socket is gone.
     */
    fun probe() {
        if (connection.state == State.ESTABLISHED && !isSuperseded) sender.probe()
    }

    /** Does all that can be done now, and sets the next deadline. */
    fun serve() {
        isTouched = false
        if (isClosed) return
        receiver.deliver()
        if (connection.state == State.ESTABLISHED && !isSuperseded) {
            download()
            meter.afterReading(isAppFull = socket.isReadable, loop.now)
            if (socket.isExhausted) meter.hasEnded = true
            pacer.update(receiver.ready, isDownloadStuck = socket.isReadable, loop.now)
            meter.delivered(pacer.delivered, loop.now)
            receiver.confirm(pacer.unconfirmed, pacer.window)
            connection.flush(ended = socket.isExhausted && socket.endsCleanly, loop.now)
        }
        if (connection.isOpen && !isSuperseded) carryOn() else windUp()
        flows.afterRelease()
    }

    private fun download() {
        val queue = sender.queue
        val slices = flows.workspace.slices
        while (socket.isReadable) {
            val space = sender.space()
            if (space == 0) return
            val before = queue.size
            queue.resize(before + space)
            queue.locate(before, space, slices)
            val count = socket.read(slices)
            report?.received(slices, count, loop.now)
            queue.resize(before + count)
            if (count == 0) continue
            movedBytes = true
            meter.received(count, loop.now)
        }
    }

    /** Passes on a FIN or a reset that is due on an open connection, and sets the next deadline. */
    private fun carryOn() {
        if (receiver.finished && receiver.ready == 0 && !socket.isWritingShut) {
            socket.shutWriting()
            meter.hasEnded = true
        }
        var deadline = NEVER
        if (connection.state == State.ESTABLISHED) {
            if (socket.failure != 0) {
                // The app gets what the server sent before the reset, as it would have directly.
                if (socket.isExhausted && sender.isIdle) return abort()
                postponeGivingUp(if (socket.endsCleanly) LINGER else RESET_GRACE)
            }
            if (socket.isReadable && sender.isIdle) {
                if (sender.isWindowShut) {
                    sender.awaitWindow(loop.now)
                } else {
                    deadline = loop.now + TcpFlows.POOL_RETRY_DELAY
                }
            }
        }
        loop.timers.set(this, minOf(minOf(deadline, giveUpAt), connection.deadline, pacer.deadline))
    }

    /**
     * Ends a flow whose app's socket is gone. If the app had sent its FIN, it believes its bytes delivered, so they are
     * delivered first.
     */
    private fun windUp() {
        if (!receiver.finished) return close(reset = true)
        flows.detach(this)
        if (connection.state == State.FINISHED) flows.recentEnds.remember(key, sender.sndNxt, 0)
        sender.queue.resize(0)
        if (receiver.ready == 0) return close(reset = connection.state == State.RESET && isDelivered())
        postponeGivingUp(LINGER)
        loop.timers.set(this, giveUpAt)
    }

    /**
     * Whether the server has acknowledged all data. The FIN counts as a byte, and servers delay its acknowledgement.
     */
    private fun isDelivered() = socket.isWritingShut && socket.unacknowledgedBytes() <= 1

    private fun postponeGivingUp(patience: Long) {
        if (movedBytes || giveUpAt == NEVER) giveUpAt = loop.now + patience
        movedBytes = false
    }

    fun upload(): Upload? {
        if (socket.failure != 0 || socket.isWritingShut) return null
        // Bytes in the socket count unless a FIN follows them, since the kernel then delivers them after a close.
        val undelivered = receiver.ready + if (receiver.finished) 0 else socket.unacknowledgedBytes()
        return Upload(context.path(key.app, key.destination), socket.written, undelivered, !receiver.finished)
    }

    override fun abort() {
        if (!isSuperseded) connection.reset()
        close(reset = !receiver.finished || receiver.ready > 0)
    }

    private fun close(reset: Boolean) {
        isClosed = true
        connection.release()
        meter.beforeSocketCloses(loop.now)
        socket.close(reset)
        flows.remove(this)
        flows.afterRelease()
        report?.closed(loop.now)
        meter.close(loop.now)
    }

    override fun send(header: TcpSegment, payload: Slices) =
        context.tun.segment(key.destination, key.app, header, payload)

    override fun write(data: Slices): Int {
        pacer.beforeWrite(loop.now)
        val at = report?.clock() ?: 0
        val count = socket.write(data)
        report?.sent(data, count, at)
        if (count > 0 && socket.failure == 0) {
            movedBytes = true
            meter.wrote(count, loop.now)
        }
        return count
    }

    private companion object {
        /** TCP_KEEPIDLE is at least a second. */
        const val MIN_KEEP_ALIVE_SILENCE = 900 * MILLISECOND

        /** How long a complete stream waits for a reader that makes no progress. */
        const val LINGER = 120 * SECOND

        /** How long a reset waits behind bytes that the app is not reading. */
        const val RESET_GRACE = 500 * MILLISECOND
    }
}
