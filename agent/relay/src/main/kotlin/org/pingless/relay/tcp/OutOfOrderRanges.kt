package org.pingless.relay.tcp

import org.pingless.relay.wire.SequenceArray
import org.pingless.relay.wire.SequenceNumber
import org.pingless.relay.wire.TcpSegment
import org.pingless.relay.wire.earlierOf
import org.pingless.relay.wire.laterOf

/** The ranges of sequence numbers that have arrived beyond a gap: sorted, apart, and at most [CAPACITY]. */
internal class OutOfOrderRanges {
    private val starts = SequenceArray(CAPACITY)
    private val ends = SequenceArray(CAPACITY)
    private var count = 0
    private var newest = 0

    val isEmpty get() = count == 0

    /** Adds a range, merging it with those that it touches. Returns false if there is no room for it. */
    fun add(start: SequenceNumber, end: SequenceNumber): Boolean {
        var first = 0
        while (first < count && ends[first] < start) first++
        var last = first
        while (last < count && starts[last] <= end) last++
        if (first == last && count == CAPACITY) return false
        val mergedStart = if (first < last) earlierOf(starts[first], start) else start
        val mergedEnd = if (first < last) laterOf(ends[last - 1], end) else end
        shift(from = last, to = first + 1)
        starts[first] = mergedStart
        ends[first] = mergedEnd
        newest = first
        return true
    }

    /** Removes the ranges that [next] has reached, and returns the first number that is then missing. */
    fun advance(next: SequenceNumber): SequenceNumber {
        var missing = next
        var reached = 0
        while (reached < count && starts[reached] <= missing) missing = laterOf(missing, ends[reached++])
        shift(from = reached, to = 0)
        newest = maxOf(0, newest - reached)
        return missing
    }

    /** Adds SACK blocks, the newest first as RFC 2018 asks. */
    fun putSackBlocks(header: TcpSegment) {
        header.sackBlocks = minOf(count, TcpSegment.MAX_SACK_BLOCKS)
        for (block in 0 until header.sackBlocks) {
            val index = (newest - block + count) % count
            header.sackEdges[2 * block] = starts[index]
            header.sackEdges[2 * block + 1] = ends[index]
        }
    }

    private fun shift(from: Int, to: Int) {
        starts.move(from, count, to)
        ends.move(from, count, to)
        count += to - from
    }

    private companion object {
        const val CAPACITY = 16
    }
}
