package org.pingless.study

import app.cash.sqldelight.Query
import app.cash.sqldelight.driver.jdbc.JdbcDriver
import org.pingless.schema.NetworkType
import org.pingless.store.START_MS
import org.pingless.store.Statistics
import org.pingless.store.Store
import org.pingless.store.simulateUse
import org.pingless.store.stats.Period
import org.pingless.store.stats.Selection
import org.sqlite.ProgressHandler
import java.io.File
import java.sql.Connection
import java.sql.DriverManager
import java.util.concurrent.TimeUnit
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** What the app reads when it opens, in steps of SQLite's virtual machine. Scanning a record takes at least three. */
class OpeningCostTest : StudyScene() {
    private class CountingDriver(file: File) : JdbcDriver() {
        private val sqlite = DriverManager.getConnection("jdbc:sqlite:$file")
        var steps = 0L

        init {
            val counter = object : ProgressHandler() {
                override fun progress() = 0.also { steps++ }
            }
            ProgressHandler.setHandler(sqlite, 1, counter)
        }

        override fun getConnection(): Connection = sqlite

        override fun closeConnection(connection: Connection) = Unit

        override fun close() = sqlite.close()

        override fun addListener(vararg queryKeys: String, listener: Query.Listener) = Unit

        override fun removeListener(vararg queryKeys: String, listener: Query.Listener) = Unit

        override fun notifyListeners(vararg queryKeys: String) = Unit
    }

    /** A member who has uploaded none of [count] records. */
    private fun phone(count: Int, spanMs: Long) = StudyDevice(folder.newFolder(), capacity = 500_000).apply {
        participant().join(server.link, server.terms)
        simulateUse(openStore(), count, spanMs, apps = 5, domains = 2)
    }

    private fun StudyDevice.stepsToOpen(period: Period): Long {
        val driver = CountingDriver(file)
        Store(driver, StudySharing).use { store ->
            val statistics = Statistics(store)
            val app = statistics.overview(Selection(period), clock.wallMs()).apps.first()
            assertEquals(app, statistics.app(app.name, Selection(period), clock.wallMs()).summary)
            statistics.currentDnsMs(NetworkType.NETWORK_TYPE_WIFI, clock.wallMs())
            val participant = Participant(store, copy, keys, clock, DeviceFacts("", "", "", ""))
            assertTrue(participant.membership!!.waitingRecords > 0)
            store.ownBytes()
        }
        return driver.steps
    }

    /** Compares a small and a full store, and again after retention has deleted a tenth of each. */
    private fun compare(spanMs: Long, check: (small: Map<Period, Long>, full: Map<Period, Long>) -> Unit) {
        val phones = listOf(5_000, FULL).map { phone(it, spanMs) }
        repeat(2) {
            val (small, full) = phones.map { phone -> Period.entries.associateWith { phone.stepsToOpen(it) } }
            check(small, full)
            assertTrue(3 * FULL > 2 * small.values.max(), "a scan of the full store would pass unnoticed")
            phones.forEach { it.openStore().deleteOlderThan(START_MS + spanMs / 10, it.clock.wallMs()) }
        }
    }

    @Test fun `ten times the records, all within the hour, cost the same in each period`() =
        compare(TimeUnit.MINUTES.toMillis(50)) { small, full ->
            assertTrue(Period.entries.all { full.getValue(it) < 1.1 * small.getValue(it) }, "$small against $full")
        }

    /** The small store leaves most steps of the short periods empty, so these are held to the cost of its dearest. */
    @Test fun `ten times the records, over a month, cost no more than the steps that they fill`() =
        compare(TimeUnit.DAYS.toMillis(29)) { small, full ->
            assertTrue(full.values.max() < 2 * small.values.max(), "$small against $full")
        }

    private companion object {
        const val FULL = 50_000
    }
}
