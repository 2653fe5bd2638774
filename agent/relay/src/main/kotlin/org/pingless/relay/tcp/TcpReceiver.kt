package org.pingless.relay.tcp

import org.pingless.relay.buffer.ByteQueue
import org.pingless.relay.wire.SequenceNumber
import org.pingless.relay.wire.TcpSegment
import org.pingless.relay.wire.laterOf

/**
 * The app's bytes on their way to the server. In the usual case they are staged where they arrived and
 * written out uncopied; only what the sink leaves, or what arrives beyond a gap, is held in the pool.
 * A byte is never acknowledged unless it has been written or is held, so [deliver] comes before [confirm].
 */
internal class TcpReceiver(
    first: SequenceNumber,
    val capacity: Int,
    private val workspace: Workspace,
    private val sink: StreamSink,
    private val leastShare: Int = capacity,
) {
    /** Its first [ready] bytes are in order; the rest are [outOfOrder] ranges and the gaps before them. */
    private val held = ByteQueue(workspace.pool)
    private var outOfOrder: OutOfOrderRanges? = null

    /** The number after the last byte of data that has arrived in order. */
    private var dataEnd = first
    private var finAt = first
    private var finSeen = false
    private var sinkIsFull = false

    /** Bytes had to be turned away for want of memory, so the window stays shut until the sink has room. */
    private var starved = false

    private var confirmed = first
    private var limit = Int.MAX_VALUE

    var ready = 0
        private set

    /** Whether the FIN and all bytes before it have arrived. */
    var finished = false
        private set

    /** RCV.NXT: the number that the app's next new segment will have. A FIN takes up one. */
    val rcvNxt get() = if (finished) dataEnd + 1 else dataEnd

    /** Whether the app may be told of all that has arrived. */
    val isConfirmed get() = confirmed == dataEnd

    val acknowledgement get() = if (isConfirmed) rcvNxt else confirmed

    /** RCV.WND: how many bytes the app may send, counted from [acknowledgement]. */
    val window get() = minOf(limit, dataEnd - staged - confirmed + if (starved) 0 else maxOf(0, share - ready))

    /**
     * How many bytes this connection may hold. It halves with each sixteenth of the pool in use. Otherwise a few stuck
     * uploads would take it all, and healthy ones would be promised room, be turned away, and have to retransmit.
     */
    private val share: Int
        get() {
            val sixteenthsUsed = 16 * workspace.pool.used / workspace.pool.capacity
            return minOf(capacity, maxOf(leastShare, capacity shr sixteenthsUsed))
        }

    /** How many bytes still lie in the packets they came in. They may yet be turned away. */
    private val staged get() = if (workspace.stagedBy === this) workspace.staged.size else 0

    val hasGaps get() = !finished && outOfOrder?.isEmpty == false

    fun describeGaps(header: TcpSegment) {
        if (hasGaps) outOfOrder?.putSackBlocks(header)
    }

    fun take(segment: TcpSegment) {
        if (finished) return
        if (segment.length > 0) {
            val staging = workspace.stagedBy === this && !workspace.staged.isFull && segment.sequence == dataEnd
            if (!staging) workspace.stagedBy?.writeStaged()
            takePayload(segment)
        }
        if (segment.has(TcpSegment.FIN) && segment.end - 1 - dataEnd in 0..capacity) {
            finAt = segment.end - 1
            finSeen = true
        }
    }

    private fun takePayload(segment: TcpSegment) {
        val ahead = segment.sequence - dataEnd
        if (ahead <= -segment.length || ahead >= capacity) return
        val known = maxOf(0, -ahead)
        val gap = maxOf(0, ahead)
        val length = minOf(segment.length - known, capacity - ready - workspace.staged.size - gap)
        if (length <= 0) return
        if (gap == 0 && held.size == 0 && !sinkIsFull) {
            workspace.staged.add(segment.offset + known, length)
            workspace.stagedBy = this
            dataEnd += length
        } else if (!hold(gap, segment.offset + known, length) && gap == 0 && hasGaps) {
            // Filling the gaps takes no memory. While they are open, no byte can go out uncopied.
            hold(0, segment.offset + known, held.size - ready)
        }
    }

    /**
     * Copies bytes into the pool, [gap] past those in order. Returns false if there is no room, so the app must resend.
     */
    private fun hold(gap: Int, offset: Int, length: Int): Boolean {
        // Uploads that are stuck keep their chunks, so they get half of the pool and downloads always find some.
        val missing = held.chunksMissing(ready + gap + length)
        if (missing > 0 && workspace.pool.used + missing > workspace.pool.capacity / 2) {
            starved = sinkIsFull
            return false
        }
        if (gap > 0) {
            val ranges = outOfOrder ?: OutOfOrderRanges().also { outOfOrder = it }
            if (!ranges.add(dataEnd + gap, dataEnd + gap + length)) return false
        }
        held.put(ready + gap, offset, length)
        val isAroundGap = hasGaps
        if (gap == 0) {
            val ranges = outOfOrder
            // Not `?.` and `?:`, which would box the number.
            val reached = if (ranges == null) dataEnd + length else ranges.advance(dataEnd + length)
            ready += reached - dataEnd
            dataEnd = reached
        }
        // Selective acknowledgements tell the app what is missing only if all that came before the gap is acknowledged.
        if (isAroundGap) confirmed = dataEnd
        return true
    }

    private fun writeStaged() {
        val staged = workspace.staged
        var written = sink.write(staged)
        sinkIsFull = written < staged.size
        dataEnd -= staged.size - written
        for (i in 0 until staged.count) {
            val skipped = minOf(written, staged.length(i))
            written -= skipped
            if (skipped < staged.length(i) && !hold(0, staged.offset(i) + skipped, staged.length(i) - skipped)) break
        }
        unstage()
    }

    private fun unstage() {
        workspace.staged.clear()
        workspace.stagedBy = null
    }

    fun onWritable() {
        sinkIsFull = false
    }

    /** Writes what the sink will take. Afterwards nothing refers to the packets that [take] was given. */
    fun deliver() {
        if (workspace.stagedBy === this) writeStaged()
        if (ready > 0 && !sinkIsFull) {
            held.locate(0, ready, workspace.slices)
            val written = sink.write(workspace.slices)
            sinkIsFull = written < ready
            held.drop(written)
            ready -= written
        }
        if (!sinkIsFull) starved = false
        if (finSeen && dataEnd == finAt) finished = true
    }

    /** Lets all but the newest [unconfirmed] bytes be acknowledged, with a window of at most [limit]. */
    fun confirm(unconfirmed: Int, limit: Int) {
        confirmed = laterOf(confirmed, dataEnd - unconfirmed)
        this.limit = limit
    }

    fun release() {
        if (workspace.stagedBy === this) unstage()
        held.resize(0)
        ready = 0
    }
}
