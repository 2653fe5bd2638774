package org.pingless.study

import com.squareup.wire.GrpcStatus
import org.pingless.store.START_MS
import org.pingless.store.assertRefused
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNull
import kotlin.test.assertTrue

private const val HOUR_MS = 3_600_000L

class PacingTest : StudyScene() {
    @Test fun `the back-off doubles to a limit, is spread out, and never undercuts the server`() {
        for ((failures, leastMs) in mapOf(0L to 30_000L, 1L to 60_000L, 9L to 4 * HOUR_MS, 5_000L to 4 * HOUR_MS)) {
            val delays = List(200) { backOffMs(failures, null) }
            assertTrue(delays.all { it in leastMs..leastMs * 3 / 2 }, "$failures")
            assertTrue(delays.max() - delays.min() > leastMs / 4)
        }
        assertTrue(List(200) { backOffMs(0, 9 * HOUR_MS) }.all { it >= 9 * HOUR_MS })
    }

    @Test fun `an hourly scheduler uploads at once, then every five hours, and sooner when many records wait`() {
        join()
        fun hoursWithUploads(recordsAnHour: Int) = (1..11).filter {
            device.measure(1..recordsAnHour)
            device.clock.uptimeMs += HOUR_MS
            participant.uploadIfDue() != null
        }
        assertEquals(listOf(1, 6, 11), hoursWithUploads(80))
        assertEquals(listOf(2, 4, 6, 8, 10), hoursWithUploads(250))
        assertNull(participant.uploadIfDue())
        device.clock.bootTimeMs -= 100 * HOUR_MS
        assertEquals(250, participant.uploadIfDue()?.sentRecords)
    }

    @Test fun `in a study's last hours, nothing waits`() {
        server.terms = server.terms.copy(ends_at_s = (START_MS + 8 * HOUR_MS + HOUR_MS / 4) / 1000)
        join()
        val hoursWithUploads = (1..8).filter {
            device.measure(it)
            device.clock.uptimeMs += HOUR_MS
            participant.uploadIfDue() != null
        }
        assertEquals(listOf(1, 4, 5, 6, 7, 8), hoursWithUploads)
    }

    @Test fun `a month offline makes few calls, and then drains in order`() {
        join()
        server.refuseWith = GrpcStatus.UNAVAILABLE
        val calls = callsOf {
            repeat(30 * 8) { round ->
                device.measure(round * 50 + 1..round * 50 + 50)
                device.clock.uptimeMs += 3 * HOUR_MS
                if (round % 24 < 2) runCatching { participant.uploadIfDue() }
                if (round % 24 < 2) assertNull(participant.uploadIfDue())
            }
        }
        assertTrue(calls.size in 10..19, "$calls")
        assertEquals(StudyReason.UNAVAILABLE, membership.lastFailure)
        server.refuseWith = null
        assertEquals(UploadProgress(12_000), participant.uploadIfDue())
        assertEquals((1..12_000).toList(), server.storedPorts)
        assertEquals(null to 0L, membership.run { lastFailure to retryInMs })
    }

    @Test fun `a short push-back is waited out, and a long one is left to the scheduler`() {
        join()
        device.measure(1)
        server.pushBacks.addAll(listOf(1, 1))
        assertEquals(1, participant.upload().sentRecords)
        device.measure(2)
        server.pushBacks.add(10 * HOUR_MS)
        assertEquals(10 * HOUR_MS, assertRefused(StudyReason.OVER_LIMIT) { participant.upload() }.retryAfterMs)
        device.clock.bootTimeMs += 100 * HOUR_MS
        device.clock.uptimeMs += 10 * HOUR_MS - 1
        assertNull(participant.uploadIfDue())
        device.clock.uptimeMs += membership.retryInMs
        assertEquals(1, participant.uploadIfDue()?.sentRecords)
    }

    @Test fun `an upload keeps within its budget, and its bytes are counted by network and day`() {
        join()
        device.measure(1..12_000)
        val store = device.openStore()
        val unmetered = store.ownBytes().unmetered
        val cellular = Route(isMetered = true)
        val batchBytes = checkNotNull(participant.nextUpload()).bytes
        assertEquals(emptyList(), callsOf { participant.uploadIfDue(cellular, batchBytes) })

        val budget = batchBytes * 3 / 2
        assertEquals(UploadProgress(5_000, waitingRecords = 7_000), participant.uploadIfDue(cellular, budget))
        assertTrue(store.ownBytes().metered in batchBytes..budget, "${store.ownBytes()} of $budget")
        assertEquals(unmetered, store.ownBytes().unmetered)
        assertEquals(OwnBytes(0, 0), store.ownBytes(START_MS + 24 * HOUR_MS))
    }

    @Test fun `a host can stop an upload between batches`() {
        join()
        device.measure(1..5_001)
        assertFailsWith<InterruptedException> {
            participant.uploadIfDue { if (it.sentRecords > 0) throw InterruptedException() }
        }
        device.clock.uptimeMs += 5 * HOUR_MS
        assertEquals(1, participant.uploadIfDue()?.sentRecords)
    }
}
