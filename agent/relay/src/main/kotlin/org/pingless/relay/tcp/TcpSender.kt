package org.pingless.relay.tcp

import org.pingless.relay.buffer.ByteQueue
import org.pingless.relay.buffer.ChunkPool
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.SECOND
import org.pingless.relay.wire.SequenceNumber
import org.pingless.relay.wire.TcpSegment
import org.pingless.relay.wire.laterOf

/**
 * The server's bytes on their way to the app. Only what the app's window admits is taken from the server,
 * so [queue] holds bytes in flight and nothing else, and an app that stops reading holds no memory here.
 * The link is memory: it drops packets when a queue is full, but has no congestion to control.
 */
internal class TcpSender(
    first: SequenceNumber,
    private val segmentSize: Int,
    private val workspace: Workspace,
    private val output: Output,
) {
    fun interface Output {
        /** Sends a segment whose payload is in the workspace's slices. */
        fun emit(sequence: SequenceNumber, flags: Int)
    }

    /** Starts at [sndUna]. */
    val queue = ByteQueue(workspace.pool)

    /** SND.UNA: the oldest number that the app has not yet confirmed. */
    private var sndUna = first

    /** SND.WND: how many bytes from [sndUna] on the app will take. */
    private var sndWnd = 0
    private var finSent = false
    private var duplicateAcks = 0

    /** Everything before this is presumed lost until acknowledged. */
    private var lostUpTo = first
    private var resentUpTo = first

    /** Doubles the timeout. Only progress resets it, while any answer resets [unanswered]. */
    private var backoff = 0
    private var unanswered = 0

    /** SND.NXT: the number of the first byte that has never been sent. */
    var sndNxt = first
        private set

    var deadline = NEVER
        private set

    val isIdle get() = sndNxt == sndUna

    /** The number for a segment without data. The app would discard one beyond a window that it has shrunk. */
    val nextInWindow get() = sndUna + minOf(sndNxt - sndUna, sndWnd)

    val finished get() = finSent && isIdle

    /** Whether the app's kernel has ignored minutes of retransmissions. */
    val isAbandoned get() = unanswered > MAX_UNANSWERED

    val isWindowShut get() = sndWnd == 0

    /** How many bytes may be added to [queue] now. */
    fun space(): Int {
        if (finSent) return 0
        val pool = workspace.pool
        val share = if (pool.used > pool.capacity / 4 * 3) ChunkPool.CHUNK_SIZE else MAX_IN_FLIGHT
        val wanted = minOf(sndWnd, share, MAX_SEGMENTS_IN_FLIGHT * segmentSize) - queue.size
        // The share can fall below what the queue already has, even through the queue's own growth.
        val space = wanted.coerceIn(0, queue.spare + pool.free * ChunkPool.CHUNK_SIZE)
        // Whole segments only, unless so little is in flight that the acknowledgement that makes room may be delayed.
        return if (space < segmentSize && queue.size < segmentSize) space else space - space % segmentSize
    }

    /** Sends the bytes that were added to [queue], and after them a FIN if the stream has [ended]. */
    fun transmit(ended: Boolean, now: Long) {
        if (finSent) return
        val start = sndNxt
        finSent = ended
        sndNxt = sndUna + queue.size + (if (ended) 1 else 0)
        if (sndNxt == start) return
        val wasIdle = start == sndUna
        var sequence = start
        while (sequence != sndNxt) sequence = sendSegment(sequence)
        if (wasIdle) backoff = 0
        deadline = if (wasIdle) now + timeout() else minOf(deadline, now + timeout())
    }

    /** Asks for the window from time to time while it is shut, in case the update that opens it is lost. */
    fun awaitWindow(now: Long) {
        if (isIdle && isWindowShut && deadline == NEVER) deadline = now + timeout()
    }

    /**
     * Frees what the app has acknowledged, takes in its window, and resends what it lacks. [newWindow] is in bytes. The
     * caller has checked that the segment acknowledges nothing beyond [sndNxt].
     */
    fun onAcknowledgement(segment: TcpSegment, newWindow: Int, now: Long) {
        val progress = segment.acknowledgement - sndUna
        if (progress < 0) return
        val reopened = sndWnd == 0 && newWindow > 0
        val repeated = progress == 0 && newWindow == sndWnd && segment.end == segment.sequence && !isIdle
        sndWnd = newWindow
        unanswered = 0
        duplicateAcks = if (repeated) duplicateAcks + 1 else 0
        queue.drop(minOf(progress, queue.size))
        sndUna += progress
        lostUpTo = laterOf(lostUpTo, sndUna)
        resentUpTo = laterOf(resentUpTo, sndUna)
        // A receiver that shut its window on bytes in flight has thrown them away.
        if (reopened || (duplicateAcks == 3 && segment.sackBlocks == 0)) lostUpTo = sndNxt
        if (reopened) resentUpTo = sndUna
        if (sndWnd > 0 && !isIdle) {
            // Two segments draw an acknowledgement at once, where the app's kernel may delay that for one.
            if (lostUpTo != sndUna) {
                resend(2)
            } else if (reportsGap(segment)) {
                resend(1)
            }
        }
        if (progress > 0 || reopened) {
            backoff = 0
            deadline = if (isIdle) NEVER else now + timeout()
        }
    }

    private fun reportsGap(segment: TcpSegment): Boolean {
        for (block in 0 until segment.sackBlocks) {
            if (segment.sackEdges[2 * block] > sndUna) return true
        }
        return false
    }

    fun onDeadline(now: Long) {
        unanswered++
        backoff++
        if (isIdle) {
            probe()
        } else {
            lostUpTo = sndNxt
            resentUpTo = sndUna
            resend(1)
        }
        deadline = now + timeout()
    }

    /**
     * Sends a segment with an old number, which the app's kernel answers with its window, or with a reset if the socket
     * is gone.
     */
    fun probe() {
        workspace.slices.clear()
        output.emit(sndUna - 1, 0)
    }

    /** Makes sure that the oldest [segments] have been sent again. */
    private fun resend(segments: Int) {
        while (resentUpTo != sndNxt && resentUpTo - sndUna <= (segments - 1) * segmentSize) {
            workspace.retransmissions++
            resentUpTo = sendSegment(resentUpTo)
        }
    }

    /** Sends the segment that begins at [sequence], and returns the number after it. */
    private fun sendSegment(sequence: SequenceNumber): SequenceNumber {
        val position = sequence - sndUna
        val length = minOf(segmentSize, queue.size - position)
        queue.locate(position, length, workspace.slices)
        val fin = finSent && position + length == queue.size
        // Linux delivers at once without PSH. With it, each of the app's reads sends an acknowledgement, and that
        // doubles the relay's wake-ups during a video.
        output.emit(sequence, if (fin) TcpSegment.FIN else 0)
        return sequence + length + (if (fin) 1 else 0)
    }

    /** The retransmission timeout, which is short unless the app's kernel may be delaying its acknowledgement. */
    private fun timeout(): Long {
        val answerIsDueAtOnce = queue.size > 2 * segmentSize || resentUpTo != sndUna
        val base = if (answerIsDueAtOnce && !isWindowShut) PROMPT_ACK_TIMEOUT else DELAYED_ACK_TIMEOUT
        return minOf(base shl minOf(backoff, MAX_UNANSWERED), MAX_TIMEOUT)
    }

    private companion object {
        const val MAX_IN_FLIGHT = 1024 * 1024

        /** Their acknowledgements must fit into the TUN's queue of 500 packets. */
        const val MAX_SEGMENTS_IN_FLIGHT = 256
        const val PROMPT_ACK_TIMEOUT = 20 * MILLISECOND

        /** Linux may delay an acknowledgement by 200 ms. */
        const val DELAYED_ACK_TIMEOUT = 250 * MILLISECOND
        const val MAX_TIMEOUT = 30 * SECOND
        const val MAX_UNANSWERED = 14
    }
}
