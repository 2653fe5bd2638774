package org.pingless.relay.tcp

import org.pingless.relay.chance
import org.pingless.relay.forSeeds
import org.pingless.relay.nextSequence
import org.pingless.relay.oneOf
import org.pingless.relay.wire.SequenceNumber
import org.pingless.relay.wire.TcpSegment
import org.pingless.relay.wire.usedSackEdges
import java.util.BitSet
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class OutOfOrderRangesTest {
    private fun BitSet.runs() = generateSequence(0 to 0) { (_, end) ->
        nextSetBit(end).takeIf { it >= 0 }?.let { it to nextClearBit(it) }
    }.drop(1).toList()

    @Test
    fun `the ranges behave as a set of numbers with at most sixteen runs`() = forSeeds(300) { random ->
        val base = SequenceNumber(random.nextSequence(500))
        val ranges = OutOfOrderRanges()
        var model = BitSet()
        var next = 0
        val header = TcpSegment()
        repeat(200) {
            var newest: Int? = null
            if (random.chance(0.05)) {
                val reached = next + 1 + random.nextInt(100)
                next = model.nextClearBit(reached)
                model.clear(0, next)
                assertEquals(base + next, ranges.advance(base + reached))
            } else {
                val start = next + 1 + random.nextInt(400)
                val end = start + 1 + random.nextInt(random.oneOf(3, 3, 30))
                val grown = (model.clone() as BitSet).apply { set(start, end) }
                val fits = grown.runs().size <= 16
                assertEquals(fits, ranges.add(base + start, base + end))
                if (fits) model = grown.also { newest = start }
            }
            ranges.putSackBlocks(header)
            val blocks = header.usedSackEdges().chunked(2) { it[0] - base to it[1] - base }
            assertEquals(model.isEmpty, ranges.isEmpty)
            assertEquals(minOf(4, model.runs().size), blocks.toSet().size)
            assertTrue(model.runs().containsAll(blocks))
            newest?.let { assertTrue(it in blocks[0].first until blocks[0].second) }
        }
    }
}
