package org.pingless.store

import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.pingless.schema.Flag
import org.pingless.schema.Session
import java.util.concurrent.Callable
import java.util.concurrent.CyclicBarrier
import java.util.concurrent.Executors
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertNull

class StoreTest {
    @get:Rule val folder = TemporaryFolder()
    private val device by lazy { TestDevice(folder.root, capacity = 200) }

    @Test fun `every field comes back`() {
        val full = FULL_ROW.toMeasurement().copy(
            address = ip("2001:db8::1"),
            flags = Flag.entries.toSet() - Flag.FLAG_UNSPECIFIED,
            alpn = "h3'; DROP TABLE record; --",
            tlsFirstByteUs = 5,
            tlsHandshakeUs = 6,
            quicVersion = 0xff00001d.toInt(),
        )
        val bare = CONNECT.copy(app = null, domain = null, rttUs = null, waitUs = null)
        device.append(device.attempt(full), device.attempt(bare))
        assertEquals(listOf(full, bare), device.records())
    }

    @Test fun `a store from a later release is refused and left alone`() {
        device.measure(1)
        device.driver().execute(null, "PRAGMA user_version = 1000", 0)
        val before = device.file.readBytes()
        assertRefused(StoreReason.STORE_TOO_NEW) { device.openStore() }
        assertContentEquals(before, device.file.readBytes())
    }

    @Test fun `a file that is no database is refused and left alone`() {
        device.file.writeText("not a database, but somebody's text")
        assertRefused(StoreReason.STORE_DAMAGED) { device.openStore() }
        assertEquals("not a database, but somebody's text", device.file.readText())
    }

    @Test fun `a full store drops its oldest records with their sessions, and counts them`() {
        device.measure(1..200, OpenSession(Session()))
        assertEquals(0, device.openStore().droppedRecords)
        device.measure(201..450)
        assertEquals((253..450).toList(), device.records().map { it.port })
        assertEquals(252, device.openStore().droppedRecords)
        assertNull(device.openStore().read { sessionQueries.byId(1).executeAsOneOrNull() })
    }

    @Test fun `retention deletes by age, and keeps the sessions of all that is left`() {
        val device = TestDevice(folder.newFolder())
        val stays = List(4) { OpenSession(Session()) }
        device.append(device.attempt(CONNECT.copy(port = 9, timeMs = START_MS + 86_400_000), stays[0]))
        device.measure(1..9_000, stays[1])
        val limit = device.clock.wallMs()
        device.measure(1..5_000, stays[2])
        device.measure(1..1, stays[3])
        device.openStore().deleteOlderThan(limit)
        assertEquals(listOf(9) + (1..5_000) + 1, device.records().map { it.port })
        val sessions = device.openStore().read { sessionQueries.withoutCoverage().executeAsList() }
        assertEquals(listOf(1L, 3, 4), sessions.sorted())
    }

    @Test fun `unbroken coverage is one row`() {
        repeat(5) {
            device.clock.uptimeMs += 4_300
            device.append(device.covered(device.clock.uptimeMs - 4_300))
        }
        val rows = device.openStore().read { coverageQueries.touching(device.clock.bootId, 0, 999).executeAsList() }
        assertEquals(listOf(100L to 122L), rows.map { it.start_s to it.end_s })
    }

    @Test fun `several processes can create and write the store at once`() {
        val together = CyclicBarrier(4)
        val pool = Executors.newFixedThreadPool(4)
        val writers = List(4) { writer ->
            Callable {
                together.await()
                repeat(10) {
                    device.append(device.attempt(CONNECT.copy(port = writer * 10 + it), OpenSession(Session())))
                }
            }
        }
        pool.invokeAll(writers).forEach { it.get() }
        pool.shutdown()
        assertEquals((0 until 40).toList(), device.records().map { it.port }.sorted())
    }
}
