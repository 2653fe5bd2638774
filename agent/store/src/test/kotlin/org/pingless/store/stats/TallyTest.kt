package org.pingless.store.stats

import org.pingless.store.CONNECT
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull

class TallyTest {
    @Test fun `percentiles interpolate as percentile_cont does`() {
        val tally = Tally()
        assertNull(tally.percentileMs(0.5))
        listOf(40, 10, 100, 20).forEach { tally.add(CONNECT.copy(rttUs = it * 1000L)) }
        assertEquals(30.0, tally.percentileMs(0.5))
        assertEquals(91.0, tally.percentileMs(0.95)!!, 1e-9)
    }

    @Test fun `past its limit it estimates from the whole run`() {
        val tally = Tally(sampleLimit = 1_000)
        for (rttUs in 1..100_000L) tally.add(CONNECT.copy(rttUs = rttUs))
        assertFalse(tally.isExact)
        assertEquals(100_000, tally.samples)
        assertEquals(50.0, tally.percentileMs(0.5)!!, 5.0)
    }
}
