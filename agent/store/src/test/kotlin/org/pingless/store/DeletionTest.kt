package org.pingless.store

import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.pingless.schema.App
import org.pingless.store.stats.recordsToRollUp
import java.io.File
import java.nio.file.Files
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

private const val MINUTE = 60_000L

/** No name outlasts its last record, anywhere in the file. */
class DeletionTest {
    @get:Rule val folder = TemporaryFolder()

    /** The names begin with a number, so that those of different calls share the pages of the rollups. */
    private fun TestDevice.named(word: String, agoMs: Long, count: Int = 500) = List(count) {
        attempt(CONNECT.copy(timeMs = START_MS - agoMs, app = App("${it % 50}.$word"), domain = "$it.$word.example"))
    }

    /** A full store, whose older half has secret names. All of it is rolled up. */
    private fun fullDevice(padding: Int = 0) = TestDevice(folder.newFolder(), capacity = 1_000).apply {
        val tail = "x".repeat(padding)
        openStore().append(clock.bootId, named("secret$tail", 3 * MINUTE) + named("kept$tail", MINUTE))
        assertEquals(0, openStore().read { recordsToRollUp() })
        assertTrue(holds("secret"))
    }

    /** Where SQLite leaves copies of a row depends on how the rows fill its pages. */
    private fun assertNoTraceAtAnyRowSize(recordsLeft: Int, delete: TestDevice.() -> Unit) {
        for (padding in 0..35 step 5) {
            val device = fullDevice(padding).apply(delete)
            assertFalse(device.holds("secret"), "with names that are $padding longer")
            assertEquals(recordsLeft, device.records().size)
        }
    }

    @Test fun `expiry leaves no trace`() =
        assertNoTraceAtAnyRowSize(500) { openStore().deleteOlderThan(START_MS - 2 * MINUTE) }

    @Test fun `trimming leaves no trace`() =
        assertNoTraceAtAnyRowSize(990) { openStore().append(clock.bootId, named("new", 0)) }

    @Test fun `erasing leaves no trace, even on a full disk`() = assertNoTraceAtAnyRowSize(0) {
        Files.createSymbolicLink(File("$file-journal").toPath(), File(file.parent, "no/where").toPath())
        openStore().erase()
    }

    @Test fun `a store that is trimmed often is rewritten once an hour, and when it is closed`() {
        for (isClosed in listOf(false, true)) {
            val device = fullDevice()
            val store = device.openStore()
            fun append(count: Int) = store.append(device.clock.bootId, device.named("new", 0, count))
            append(1)
            append(500)
            assertTrue(device.holds("secret"))
            device.clock.uptimeMs += 60 * MINUTE
            if (isClosed) store.close() else append(1)
            assertFalse(device.holds("secret"))
        }
    }

    @Test fun `no id is used again after a rewrite or an erasure`() {
        val device = fullDevice()
        device.openStore().deleteOlderThan(START_MS)
        device.measure(1)
        device.openStore().erase()
        device.measure(1)
        assertEquals(1_002, device.openStore().read { recordQueries.firstId().executeAsOne() })
    }
}
