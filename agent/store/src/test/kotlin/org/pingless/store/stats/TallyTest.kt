package org.pingless.store.stats

import org.pingless.schema.Flag
import org.pingless.schema.Outcome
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

    @Test fun `only three flags make a time unusable`() {
        val excluding = Flag.entries.filter { Tally().apply { add(CONNECT.copy(flags = setOf(it))) }.samples == 0L }
        assertEquals(listOf(Flag.FLAG_AMBIGUOUS, Flag.FLAG_NETWORK_CHANGED, Flag.FLAG_SLEPT), excluding)
    }

    @Test fun `a timed refusal is a sample and a failure, while giving up and having no route are neither`() {
        val tally = Tally()
        tally.add(CONNECT.copy(outcome = Outcome.OUTCOME_REFUSED))
        tally.add(CONNECT.copy(outcome = Outcome.OUTCOME_TIMEOUT, rttUs = null))
        tally.add(CONNECT.copy(outcome = Outcome.OUTCOME_ABORTED, rttUs = null))
        tally.add(CONNECT.copy(outcome = Outcome.OUTCOME_UNREACHABLE, rttUs = null, flags = setOf(Flag.FLAG_NO_ROUTE)))
        assertEquals(listOf(4L, 1, 2), listOf(tally.attempts, tally.samples, tally.failures))
    }

    @Test fun `past its limit it estimates from the whole run`() {
        val tally = Tally(sampleLimit = 1_000)
        for (rttUs in 1..100_000L) tally.add(CONNECT.copy(rttUs = rttUs))
        assertFalse(tally.isExact)
        assertEquals(100_000, tally.samples)
        assertEquals(50.0, tally.percentileMs(0.5)!!, 5.0)
    }
}
