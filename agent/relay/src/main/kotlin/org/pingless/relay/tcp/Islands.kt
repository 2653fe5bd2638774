package org.pingless.relay.tcp

import org.pingless.relay.wire.TcpSegment

/** The ranges of sequence numbers that have arrived beyond a gap: sorted, apart, and at most [CAPACITY]. */
internal class Islands {
    private val starts = IntArray(CAPACITY)
    private val ends = IntArray(CAPACITY)
    private var count = 0
    private var newest = 0

    val isEmpty get() = count == 0

    /** Returns false if the range would be one island too many. */
    fun add(start: Int, end: Int): Boolean {
        var first = 0
        while (first < count && ends[first] - start < 0) first++
        var last = first
        while (last < count && starts[last] - end <= 0) last++
        if (first == last && count == CAPACITY) return false
        val mergedStart = if (first < last && starts[first] - start < 0) starts[first] else start
        val mergedEnd = if (first < last && ends[last - 1] - end > 0) ends[last - 1] else end
        shift(from = last, to = first + 1)
        starts[first] = mergedStart
        ends[first] = mergedEnd
        newest = first
        return true
    }

    /** Removes the islands that [next] has reached, and returns the first number that is then missing. */
    fun advance(next: Int): Int {
        var missing = next
        var reached = 0
        while (reached < count && starts[reached] - missing <= 0) {
            if (ends[reached] - missing > 0) missing = ends[reached]
            reached++
        }
        shift(from = reached, to = 0)
        newest = maxOf(0, newest - reached)
        return missing
    }

    /** Adds SACK blocks, the newest first as RFC 2018 asks. */
    fun describe(header: TcpSegment) {
        header.sackBlocks = minOf(count, TcpSegment.MAX_SACK_BLOCKS)
        for (block in 0 until header.sackBlocks) {
            val index = (newest - block + count) % count
            header.sackEdges[2 * block] = starts[index]
            header.sackEdges[2 * block + 1] = ends[index]
        }
    }

    private fun shift(from: Int, to: Int) {
        starts.copyInto(starts, to, from, count)
        ends.copyInto(ends, to, from, count)
        count += to - from
    }

    private companion object {
        const val CAPACITY = 16
    }
}
