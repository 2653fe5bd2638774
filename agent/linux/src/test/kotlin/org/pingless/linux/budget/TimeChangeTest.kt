package org.pingless.linux.budget

import org.pingless.store.stats.Tally
import java.util.Random
import kotlin.math.exp
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class TimeChangeTest {
    private fun tally(timesMs: List<Double>) = Tally().apply { timesMs.forEach { add((it * 1000).toLong(), false) } }

    @Test fun `a median's interval has the ranks of the binomial tables`() {
        val ranks = listOf(5, 6, 9, 20, 100, 10_000).map { count ->
            tally((1..count).map { it.toDouble() }).medianInterval()
                ?.let { Math.round(it.start).toInt() to Math.round(it.endInclusive).toInt() }
        }
        assertEquals(listOf(null, 1 to 6, 2 to 8, 6 to 15, 40 to 61, 4902 to 5099), ranks)
    }

    @Test fun `chance is seldom called a change, and a doubling nearly always is`() {
        val random = Random(1)
        fun draw(count: Int, ms: Double) = tally(List(count) { ms * exp(0.3 * random.nextGaussian()) })
        for (count in listOf(6, 20, 100)) {
            val alike = List(300) { TimeChange.between(draw(count, 40.0), draw(count, 40.0)) }
            assertTrue(alike.count { it != TimeChange.UNCLEAR } <= 6, "$count")
        }
        val doubled = List(300) { TimeChange.between(draw(20, 40.0), draw(20, 80.0)) }
        assertTrue(doubled.count { it == TimeChange.SLOWER } > 285)
    }

    @Test fun `a steady difference that is too small to matter is no change`() =
        assertEquals(TimeChange.UNCLEAR, TimeChange.between(tally(List(50) { 40.0 }), tally(List(50) { 41.5 })))
}
