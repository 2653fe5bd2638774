package org.pingless.relay.loop

import org.pingless.relay.chance
import org.pingless.relay.forSeeds
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class TimersTest {
    @Test
    fun `deadlines fire once and in order, also while their handlers move others`() = forSeeds(200) { random ->
        val timers = Timers()
        val model = HashMap<Timed, Long>()
        val entries = ArrayList<Timed>()
        // System.nanoTime may be negative.
        var now = -500L
        fun move() {
            val entry = entries.random(random)
            val due = if (random.chance(0.2)) NEVER else now + 1 + random.nextInt(100)
            timers.set(entry, due)
            model[entry] = due
        }
        repeat(1 + random.nextInt(60)) {
            entries += object : Timed() {
                override fun onDeadline() {
                    assertEquals(model.values.min(), model.put(this, NEVER)?.takeIf { it <= now })
                    if (random.nextBoolean()) move()
                }
            }
        }
        repeat(500) {
            move()
            if (random.chance(0.1)) now += random.nextInt(40)
            timers.fire(now)
            assertEquals(model.values.min(), timers.next)
            assertTrue(timers.next > now)
        }
    }
}
