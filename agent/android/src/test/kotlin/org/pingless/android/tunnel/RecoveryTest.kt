package org.pingless.android.tunnel

import org.junit.Test
import kotlin.test.assertEquals
import kotlin.test.assertNull

class RecoveryTest {
    @Test fun `a relay that keeps dying is given up, and a hung one at once`() {
        assertEquals(listOf(0, 1, 6, null), (0..3).map { restartAfterHeartbeats(Fault.DIED, it, lockdown = false) })
        assertNull(restartAfterHeartbeats(Fault.HUNG, 0, lockdown = false))
    }

    @Test fun `under lockdown it never gives up`() {
        for (fault in Fault.entries) {
            assertEquals(
                listOf(0, 1, 6, 6),
                listOf(0, 1, 2, 1000).map {
                    restartAfterHeartbeats(fault, it, lockdown = true)
                },
            )
        }
    }
}
