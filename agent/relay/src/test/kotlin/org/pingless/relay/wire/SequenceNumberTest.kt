package org.pingless.relay.wire

import org.pingless.relay.forSeeds
import org.pingless.relay.nextSequence
import org.pingless.relay.oneOf
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class SequenceNumberTest {
    @Test
    fun `order and distance hold across the signed and the unsigned wrap`() = forSeeds(1000) { random ->
        val first = SequenceNumber(random.nextSequence(100))
        val distance = 1 + random.nextInt(random.oneOf(200, Int.MAX_VALUE))
        val second = first + distance
        assertTrue(first < second && second > first)
        assertEquals(distance to -distance, (second - first) to (first - second))
        assertEquals(first, second - distance)
        assertEquals(first to second, earlierOf(second, first) to laterOf(second, first))
    }
}
