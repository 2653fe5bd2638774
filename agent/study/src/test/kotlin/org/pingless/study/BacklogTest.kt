package org.pingless.study

import com.squareup.wire.GrpcStatus
import org.pingless.schema.App
import org.pingless.schema.Batch
import org.pingless.schema.OwnerKind
import org.pingless.schema.Session
import org.pingless.store.CONNECT
import org.pingless.store.OpenSession
import org.pingless.store.START_MS
import org.pingless.store.assertRefused
import java.util.concurrent.TimeUnit
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

class BacklogTest : StudyScene() {
    private val waiting get() = membership.run { waitingRecords to waitingSinceMs }

    /** Lets [days] pass, and then has retention delete every record. */
    private fun expire(days: Long = 1) {
        device.clock.uptimeMs += TimeUnit.DAYS.toMillis(days)
        device.openStore().deleteOlderThan(device.clock.wallMs(), device.clock.wallMs())
        assertEquals(emptyList(), device.records())
    }

    @Test fun `the study gets the same batch whether or not retention came first`() {
        join()
        device.measure(1, 2)
        device.append(
            device.attempt(CONNECT.copy(timeMs = START_MS + 1_000, app = null), OpenSession(Session(signal_dbm = -70))),
        )
        device.append(device.covered(100_000))
        val before = device.file.readBytes()
        val restoreServer = server.backUp()
        participant.upload()
        device.file.writeBytes(before)
        expire()
        assertEquals(3L to START_MS, waiting)
        restoreServer()
        participant.upload()
        assertEquals(server.sendings[0].batch, server.sendings[1].batch)
        assertEquals(0L to null, waiting)
    }

    @Test fun `only what would be uploaded outlasts retention`() {
        device.append(device.attempt(CONNECT.copy(domain = "before.example")))
        join()
        val browser = App("web", kind = OwnerKind.OWNER_KIND_BROWSER)
        val records =
            listOf(CONNECT, CONNECT.copy(domain = "nas.local"), CONNECT.copy(app = browser, domain = "site.example"))
        device.clock.uptimeMs += 1_000
        device.append(*records.map { device.attempt(it.copy(timeMs = START_MS + 500)) }.toTypedArray())
        expire()
        val names = listOf("before.example", "nas.local", "site.example", "api.example.com")
        assertEquals(listOf("api.example.com"), names.filter(device::holds))
        assertEquals(2, participant.upload().sentRecords)
    }

    @Test fun `records go once and in order, from a numbered batch, the backlog and the store`() {
        join()
        device.measure(1)
        server.refuseWith = GrpcStatus.UNAVAILABLE
        assertRefused(StudyReason.UNAVAILABLE) { participant.upload() }
        server.refuseWith = null
        device.measure(2..12_000)
        expire()
        device.measure(12_001)
        assertEquals(12_001L to START_MS, waiting)
        participant.upload()
        assertEquals((1..12_001).toList(), server.storedPorts)
        assertEquals(0, server.stored.sumOf { it.dropped_records })
    }

    @Test fun `the backlog lasts 90 days, and then the study and the member learn of the loss`() {
        join()
        device.measure(1, 2)
        expire()
        val laterMs = device.clock.wallMs()
        device.measure(3)
        expire(days = 89)
        assertEquals(3L to START_MS, waiting)
        expire()
        assertEquals(1L to laterMs, waiting)
        assertEquals(2, membership.lostRecords)
        participant.upload()
        assertEquals(listOf(3) to 2L, server.storedPorts to server.stored.single().dropped_records)
    }

    @Test fun `a numbered batch also lasts 90 days past retention, whether it came from the store or the backlog`() {
        join()
        for (isFromBacklog in listOf(false, true)) {
            device.measure(1, 2)
            if (isFromBacklog) expire()
            server.refuseWith = GrpcStatus.UNAVAILABLE
            assertRefused(StudyReason.UNAVAILABLE) { participant.upload() }
            server.refuseWith = null
            if (!isFromBacklog) expire()
            expire(days = 90)
            assertTrue(device.holds("api.example.com"))
            expire()
            assertFalse(device.holds("api.example.com"))
            assertEquals(0L to null, waiting)
            participant.upload()
        }
        assertEquals(emptyList<Int>() to 4L, server.storedPorts to server.stored.sumOf { it.dropped_records })
    }

    @Test fun `a full store sets aside as many records again, and counts the rest as lost`() {
        val small = StudyDevice(folder.newFolder(), capacity = 10)
        val member = small.participant().apply { join(server.link, server.terms) }
        (1..25).chunked(5).forEach { small.measure(it) }
        assertEquals(20, member.membership?.waitingRecords)
        member.upload()
        assertEquals((6..25).toList() to 5L, server.storedPorts to server.stored.sumOf { it.dropped_records })
    }

    @Test fun `the backlog waits for new terms to be accepted, and keeps to their list of domains`() {
        join()
        server.terms = server.terms.copy(consent_version = "v2", domains = listOf("other.example"))
        participant.fetchTerms(server.link)
        device.measure(1)
        expire()
        join()
        participant.upload()
        assertNull(server.stored.single().records().single().domain)
    }

    @Test fun `nothing is kept for a study that has ended`() {
        join()
        device.measure(1)
        expire()
        device.measure(2)
        server.terms = server.terms.copy(ended = true)
        participant.fetchTerms(server.link)
        expire()
        assertFalse(device.holds("api.example.com"))
        assertEquals(0L to null, waiting)
    }

    @Test fun `erasing, leaving and forgetting delete the backlog`() {
        for (delete in listOf({ device.openStore().erase() }, participant::leave, participant::forget)) {
            join()
            device.measure(1)
            expire()
            assertTrue(device.holds("api.example.com"))
            delete()
            assertFalse(device.holds("api.example.com"))
            assertEquals(0, participant.membership?.waitingRecords ?: 0)
        }
    }

    @Test fun `renumbering moves the backlog's sessions past those of the other copy`() {
        join()
        val copy = device.file.readBytes()
        device.measure(1)
        participant.upload()
        device.file.writeBytes(copy)
        for (port in 2..3) {
            device.measure(listOf(port), OpenSession(Session()))
            expire()
        }
        participant.upload(renumber = true)
        assertEquals(listOf(1, 2, 3), server.storedPorts)
        assertEquals(listOf(1L, 12_001, 12_002), server.stored.flatMap(Batch::sessions).map { it.id })
    }
}
