package org.pingless.android.tunnel

import org.junit.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

internal class RecentTrafficTest {
    private val traffic = RecentTraffic()
    private var nowMs = 0L
    private var up = 0L
    private var down = 0L

    /** Returns whether the relay is then busy, and whether its traffic is real. */
    private fun carry(seconds: Int, upPerSecond: Int, downPerSecond: Int): Pair<Boolean, Boolean> {
        repeat(seconds / 5) {
            nowMs += 5_000
            up += 5 * upPerSecond
            down += 5 * downPerSecond
            traffic.add(nowMs, up, down)
        }
        return traffic.isBusy(nowMs) to traffic.isReal()
    }

    @Test fun `a thin call and an upload are real traffic, and retries behind a portal are not`() {
        assertEquals(true to true, carry(60, upPerSecond = 750, downPerSecond = 750))
        assertEquals(true to false, carry(60, upPerSecond = 3_000, downPerSecond = 200))
        assertEquals(true to true, carry(60, upPerSecond = 20_000, downPerSecond = 0))
        assertEquals(false to false, carry(10, upPerSecond = 0, downPerSecond = 0))
    }

    @Test fun `one byte keeps it busy for a few seconds`() {
        assertFalse(traffic.isBusy(0))
        traffic.add(1_000, bytesUp = 1, bytesDown = 0)
        assertTrue(traffic.isBusy(QUIET_MS))
        assertFalse(traffic.isBusy(1_000 + QUIET_MS))
    }
}
