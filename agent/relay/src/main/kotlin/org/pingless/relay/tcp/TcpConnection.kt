package org.pingless.relay.tcp

import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.SECOND
import org.pingless.relay.wire.SequenceNumber
import org.pingless.relay.wire.TcpSegment
import org.pingless.relay.wire.TcpSegment.Companion.ACK
import org.pingless.relay.wire.TcpSegment.Companion.FIN
import org.pingless.relay.wire.TcpSegment.Companion.RST
import org.pingless.relay.wire.TcpSegment.Companion.SYN

/** What the app's SYN said. If it [isForwarded], the app is behind another link, such as a container's. */
internal class Opening(syn: TcpSegment, val isForwarded: Boolean = false) {
    /** IRS: the app's initial sequence number. */
    val irs = syn.sequence
    val maxSegmentSize = syn.maxSegmentSize
    val windowShift = syn.windowShift
    val sackPermitted = syn.sackPermitted
    val hasTimestamps = syn.hasTimestamps
    val timestamp = syn.timestamp
}

/**
 * The relay's end of an app's TCP connection (RFC 9293), from the SYN-ACK on. It has no clock and no socket:
 * segments and the time go in, segments and a [deadline] come out. After any number of [onSegment] calls, and
 * before their packets are overwritten, the owner calls [TcpReceiver.deliver] and [TcpReceiver.confirm], adds the
 * server's bytes to the sender's queue, and calls [flush].
 *
 * @param iss is ISS, the relay's initial sequence number. Names in capitals are those of RFC 9293, 3.3.1.
 */
internal class TcpConnection(
    private val opening: Opening,
    private val iss: SequenceNumber,
    private val sizes: SegmentSizes,
    private val workspace: Workspace,
    private val segments: SegmentSink,
    stream: StreamSink,
) : TcpSender.Output {
    enum class State {
        SYN_RECEIVED,
        ESTABLISHED,

        /** Both FINs are acknowledged. The receiver may still hold bytes for the server. */
        FINISHED,

        /** The app had no socket any more when the SYN-ACK came. */
        DECLINED,

        /** The app reset the connection, or stopped answering. */
        RESET,
    }

    private val scaling = opening.windowShift >= 0
    private val optionsSize = if (opening.hasTimestamps) TcpSegment.TIMESTAMPS_SIZE else 0

    /** The most data in one of the app's segments. */
    val uploadSegmentSize = sizes.fromApp - optionsSize
    val sender = TcpSender(iss + 1, sizes.toApp - optionsSize, workspace, this)
    val receiver = TcpReceiver(
        first = opening.irs + 1,
        capacity = if (scaling) minOf(MAX_WINDOW, MAX_WINDOW_SEGMENTS * sizes.fromApp) else 0xffff,
        workspace,
        stream,
        leastShare = maxOf(LEAST_SHARE, 2 * uploadSegmentSize),
    )

    var state = State.SYN_RECEIVED
        private set

    private var ackIsDue = false
    private var acknowledged = receiver.acknowledgement

    /**
     * The window that the app was last told. It starts at the full size although a SYN-ACK can say only 64 KB: the
     * first acknowledgement of data will tell the rest, which is not worth a segment of its own.
     */
    private var advertisedWindow = receiver.capacity
    private var lastHeard = 0L
    private var appTimestamp = opening.timestamp

    /** Whether the window has been too small for a segment since the app last sent data or a probe. */
    private var appMayBeBlocked = false

    /** When to repeat the SYN-ACK or, once the app has sent its FIN, to probe whether its socket still exists. */
    private var ownDeadline = NEVER
    private var synAcksSent = 0

    val deadline get() = if (isOpen) minOf(ownDeadline, sender.deadline) else NEVER

    val isOpen get() = state == State.SYN_RECEIVED || state == State.ESTABLISHED

    private val window get() = minOf(receiver.window, if (scaling) 0xffff shl WINDOW_SHIFT else 0xffff)

    /** Sends the SYN-ACK. */
    fun accept(now: Long) {
        val window = minOf(receiver.capacity, 0xffff)
        val header = workspace.header.set(iss, opening.irs + 1, SYN or ACK, window)
        header.maxSegmentSize = sizes.fromApp
        header.windowShift = if (scaling) WINDOW_SHIFT else -1
        header.sackPermitted = opening.sackPermitted
        sendBare(header)
        ownDeadline = now + (SYN_ACK_TIMEOUT shl minOf(synAcksSent++, MAX_SYN_ACKS))
    }

    /** If [segment] is a keep-alive, how long the app had been silent before it; otherwise 0. */
    fun keepAliveSilence(segment: TcpSegment, now: Long): Long {
        // A probe of a shut window looks the same.
        val isProbe = segment.sequence == receiver.rcvNxt - 1 && segment.length <= 1 && segment.flags == ACK
        return if (isProbe && state == State.ESTABLISHED && !appMayBeBlocked) now - lastHeard else 0
    }

    /** Processes a segment from the app, after RFC 9293, 3.10.7.4. */
    fun onSegment(segment: TcpSegment, now: Long) {
        if (!isOpen) return
        val ahead = segment.sequence - receiver.rcvNxt
        when {
            segment.has(RST) -> if (isResetValid(ahead)) onReset(segment)
            segment.has(SYN) -> if (state == State.SYN_RECEIVED) accept(now) else ackIsDue = true
            !segment.has(ACK) -> return
            state == State.SYN_RECEIVED && segment.acknowledgement != sender.sndNxt -> return
            segment.acknowledgement > sender.sndNxt || ahead > receiver.capacity + 1 -> ackIsDue = true
            else -> onAcceptable(segment, ahead, now)
        }
    }

    /** A reset must be in the window (RFC 9293, 3.5.3), which for the app begins at the last acknowledgement sent. */
    private fun isResetValid(ahead: Int) = ahead >= acknowledged - receiver.rcvNxt - 1 && ahead <= receiver.capacity + 1

    private fun onReset(segment: TcpSegment) {
        // A socket that is aborted sets ACK on its reset. The kernel's answer for a missing socket does not.
        state = if (state == State.SYN_RECEIVED && !segment.has(ACK)) State.DECLINED else State.RESET
    }

    private fun onAcceptable(segment: TcpSegment, ahead: Int, now: Long) {
        state = State.ESTABLISHED
        ownDeadline = NEVER
        lastHeard = now
        // Echoing the first copy of what came twice lets the app's kernel undo a needless retransmission (RFC 3522).
        val isRepeated = segment.length > 0 && ahead + segment.length <= 0
        if (segment.hasTimestamps && ahead <= 0 && !isRepeated && segment.timestamp - appTimestamp > 0) {
            appTimestamp = segment.timestamp
        }
        sender.onAcknowledgement(segment, segment.window shl maxOf(opening.windowShift, 0), now)
        if (segment.length > 0 || segment.has(FIN)) receiver.take(segment)
        if (segment.length > 0 || segment.has(FIN) || ahead < 0) {
            ackIsDue = true
            appMayBeBlocked = false
        }
    }

    fun onWritable() = receiver.onWritable()

    /** Sends the queued bytes, a FIN if the server's stream has [ended], and one acknowledgement if any is owed. */
    fun flush(ended: Boolean, now: Long) {
        if (state != State.ESTABLISHED) return
        sender.transmit(ended, now)
        val half = receiver.capacity / 2
        // A window update is sent when a nearly full window has room for a segment again. It is also sent when the
        // window has grown by half its capacity while bytes are unconfirmed, since on a long path those use it up.
        val worthwhile = if (advertisedWindow < half) minOf(uploadSegmentSize, half) else half
        val reopened = window - advertisedWindow >= worthwhile && (advertisedWindow < half || !receiver.isConfirmed)
        // While the server has yet to acknowledge the app's bytes, repeating the last number would say nothing.
        val isAnswerDue = ackIsDue && receiver.isConfirmed
        if (isAnswerDue || receiver.acknowledgement != acknowledged || (reopened && !receiver.finished)) {
            workspace.slices.clear()
            emit(sender.nextInWindow, 0)
        }
        if (receiver.finished && receiver.isConfirmed && sender.finished) state = State.FINISHED
        // A closed socket lingers in the app's kernel for a minute and then vanishes without a word.
        if (receiver.finished && ownDeadline == NEVER) ownDeadline = now + HALF_CLOSED_PROBE_INTERVAL
    }

    fun onDeadline(now: Long) {
        if (state == State.SYN_RECEIVED) {
            if (synAcksSent > MAX_SYN_ACKS) state = State.DECLINED else accept(now)
            return
        }
        if (sender.deadline <= now) {
            sender.onDeadline(now)
            if (sender.isAbandoned) reset()
        }
        if (isOpen && ownDeadline <= now) {
            sender.probe()
            ownDeadline = now + HALF_CLOSED_PROBE_INTERVAL
        }
    }

    fun reset() {
        if (!isOpen) return
        sendBare(workspace.header.set(sender.sndNxt, receiver.acknowledgement, RST or ACK, 0))
        state = State.RESET
    }

    fun release() {
        sender.queue.resize(0)
        receiver.release()
    }

    override fun emit(sequence: SequenceNumber, flags: Int) {
        acknowledged = receiver.acknowledgement
        advertisedWindow = window
        if (advertisedWindow < sizes.fromApp) appMayBeBlocked = true
        val field = if (scaling) advertisedWindow shr WINDOW_SHIFT else advertisedWindow
        val header = workspace.header.set(sequence, acknowledged, flags or ACK, field)
        // Beside a full payload there is no room for options, so gaps are reported in a segment of their own.
        val bare = workspace.slices.size == 0
        if (bare && opening.sackPermitted) receiver.describeGaps(header)
        if (workspace.stagedBy !== receiver && (bare || !receiver.hasGaps)) ackIsDue = false
        send(header)
    }

    private fun sendBare(header: TcpSegment) {
        workspace.slices.clear()
        send(header)
    }

    /**
     * Sends a segment, with timestamps if the app uses them: Linux lets an app reuse a port in TIME-WAIT only if the
     * connection had them (RFC 7323). The relay measures nothing with its own, so it always sends 1.
     */
    private fun send(header: TcpSegment) {
        if (opening.hasTimestamps) {
            header.hasTimestamps = true
            header.timestamp = 1
            header.echoedTimestamp = appTimestamp
            header.sackBlocks = minOf(header.sackBlocks, TcpSegment.MAX_SACK_BLOCKS - 1)
        }
        segments.send(header, workspace.slices)
    }

    private companion object {
        const val WINDOW_SHIFT = 7
        const val MAX_WINDOW = 1024 * 1024
        const val LEAST_SHARE = 32 * 1024

        /** A window of them must fit into the TUN's queue of 500 packets. */
        const val MAX_WINDOW_SEGMENTS = 128
        const val SYN_ACK_TIMEOUT = 100 * MILLISECOND
        const val MAX_SYN_ACKS = 7
        const val HALF_CLOSED_PROBE_INTERVAL = 70 * SECOND
    }
}
