package org.pingless.relay.tcp

import org.pingless.relay.buffer.ByteQueue
import org.pingless.relay.wire.TcpSegment

/**
 * The app's bytes on their way to the server. In the usual case they are staged where they arrived and
 * written out uncopied; only what the sink leaves, or what arrives beyond a gap, is held in the pool.
 * A byte is never acknowledged unless it has been written or is held, so [deliver] comes before [confirm].
 */
internal class TcpReceiver(
    first: Int,
    val capacity: Int,
    private val workspace: Workspace,
    private val sink: StreamSink,
    private val leastShare: Int = capacity,
) {
    /** Its first [ready] bytes are in order; the rest are [islands] and the gaps before them. */
    private val held = ByteQueue(workspace.pool)
    private var islands: Islands? = null
    private var next = first
    private var finAt = 0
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

    /** The number that the app's next new segment will have. */
    val expected get() = if (finished) next + 1 else next

    /** Whether the app may be told of all that has arrived. */
    val isConfirmed get() = confirmed == next

    val acknowledgement get() = if (isConfirmed) expected else confirmed

    /** Counted from [acknowledgement]. */
    val window get() = minOf(limit, next - staged - confirmed + if (starved) 0 else maxOf(0, share - ready))

    /**
     * Halves with each sixteenth of the pool in use. Otherwise a few stuck uploads would take all there is, and
     * healthy ones would be promised room, be turned away, and wait for their retransmission timers.
     */
    private val share: Int
        get() {
            val fair = capacity shr 16 * workspace.pool.used / workspace.pool.capacity
            return minOf(capacity, maxOf(leastShare, fair))
        }

    /** These bytes may yet be turned away. */
    private val staged get() = if (workspace.stagedBy === this) workspace.staged.size else 0

    val hasGaps get() = !finished && islands?.isEmpty == false

    fun describeGaps(header: TcpSegment) {
        if (hasGaps) islands?.describe(header)
    }

    fun take(segment: TcpSegment) {
        if (finished) return
        if (segment.length > 0) {
            val staging = workspace.stagedBy === this && !workspace.staged.isFull && segment.sequence == next
            if (!staging) workspace.stagedBy?.writeStaged()
            takePayload(segment)
        }
        if (segment.has(TcpSegment.FIN) && segment.end - 1 - next in 0..capacity) {
            finAt = segment.end - 1
            finSeen = true
        }
    }

    private fun takePayload(segment: TcpSegment) {
        val ahead = segment.sequence - next
        if (ahead <= -segment.length || ahead >= capacity) return
        val known = maxOf(0, -ahead)
        val gap = maxOf(0, ahead)
        val length = minOf(segment.length - known, capacity - ready - workspace.staged.size - gap)
        if (length <= 0) return
        if (gap == 0 && held.size == 0 && !sinkIsFull) {
            workspace.staged.add(segment.offset + known, length)
            workspace.stagedBy = this
            next += length
        } else if (!hold(gap, segment.offset + known, length) && gap == 0 && hasGaps) {
            // Filling the gaps takes no memory. While they are open, no byte can go out uncopied.
            hold(0, segment.offset + known, held.size - ready)
        }
    }

    /** Returns false if the bytes were turned away, for the app to send again. */
    private fun hold(gap: Int, offset: Int, length: Int): Boolean {
        // Uploads that are stuck keep their chunks, so they get half of the pool and downloads always find some.
        val missing = held.chunksMissing(ready + gap + length)
        if (missing > 0 && workspace.pool.used + missing > workspace.pool.capacity / 2) {
            starved = sinkIsFull
            return false
        }
        if (gap > 0 && !(islands ?: Islands().also { islands = it }).add(next + gap, next + gap + length)) return false
        held.put(ready + gap, offset, length)
        val isAroundGap = hasGaps
        if (gap == 0) {
            val reached = islands?.advance(next + length) ?: (next + length)
            ready += reached - next
            next = reached
        }
        // Selective acknowledgements tell the app what is missing only if all that came before the gap is acknowledged.
        if (isAroundGap) confirmed = next
        return true
    }

    private fun writeStaged() {
        val staged = workspace.staged
        var written = sink.write(staged)
        sinkIsFull = written < staged.size
        next -= staged.size - written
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
        if (finSeen && next == finAt) finished = true
    }

    /** Lets all but the newest [unconfirmed] bytes be acknowledged, with a window of at most [limit]. */
    fun confirm(unconfirmed: Int, limit: Int) {
        if (next - unconfirmed - confirmed > 0) confirmed = next - unconfirmed
        this.limit = limit
    }

    fun release() {
        if (workspace.stagedBy === this) unstage()
        held.resize(0)
        ready = 0
    }
}
