package org.pingless.study

import org.pingless.store.StoreReason
import org.pingless.store.assertRefused
import java.io.File
import java.nio.file.Files
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** A store that is damaged, lost or out of room keeps nobody in a study. */
class LeavingTest : StudyScene() {
    private val copyFile get() = File(folder.root, "membership.properties")

    /** As on a full disk, the store can be overwritten but no journal can be made. */
    private fun withoutJournal(action: () -> Unit) {
        val journal = File("${device.file}-journal").toPath()
        Files.createSymbolicLink(journal, File(folder.root, "no/where").toPath())
        assertRefused(StoreReason.STORE_FAILED) { device.measure(9) }
        action()
        Files.deleteIfExists(journal)
    }

    @Test fun `leaving, forgetting and erasing need no room for a journal`() {
        join()
        device.measure(1)
        withoutJournal(participant::forget)
        assertEquals(null to 1, participant.membership to device.records().size)
        for (delete in listOf({ device.openStore().erase() }, { participant.leave() })) {
            withoutJournal(delete)
            assertFalse(device.holds("api.example.com"))
            join()
            device.measure(1)
        }
    }

    @Test fun `a new store gets the membership back, and leaves with it`() {
        val code = join().withdrawalCode
        device.file.writeText("Not a database. ".repeat(100))
        assertRefused(StoreReason.STORE_DAMAGED) { participant.leave() }
        device.file.delete()
        val restored = device.participant()
        assertEquals(code to Standing.UNCONFIRMED, restored.membership?.run { withdrawalCode to standing })
        assertEquals(listOf("Leave"), callsOf(restored::leave))
        assertEquals(listOf(device.file.name), folder.root.list()?.toList())
        assertTrue(device.keys.pairs.isEmpty())
        assertNull(restored.membership)
    }

    @Test fun `a membership that was brought back goes on past its earlier batches`() {
        for (earlier in 1..3) {
            val member = device.participant().apply { join(server.link, server.terms) }
            device.measure(earlier)
            member.upload()
            device.clock.uptimeMs += 10_000
            device.file.delete()
        }
        assertEquals(listOf(1, 2, 3), server.storedPorts)
        assertEquals(3, server.stored.flatMap { it.sessions }.distinctBy { it.id }.size)
    }

    @Test fun `a copy that is missing or damaged is written again, and alone it is never half believed`() {
        val code = join().withdrawalCode
        val whole = copyFile.readBytes()
        val random = Random(14)
        repeat(50) {
            copyFile.writeBytes(whole.copyOf(random.nextInt(whole.size / 2)) + random.nextBytes(random.nextInt(9)))
            assertFalse(device.copy.exists)
            assertEquals(code, membership.withdrawalCode)
            assertTrue(code in copyFile.readText())
        }
    }
}
