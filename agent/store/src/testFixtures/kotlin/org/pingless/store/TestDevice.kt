package org.pingless.store

import app.cash.sqldelight.driver.jdbc.sqlite.JdbcSqliteDriver
import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.DomainSource
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.Session
import org.pingless.schema.Timing
import java.io.File
import java.net.InetAddress
import java.util.Properties
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith

const val START_MS = 1_800_000_000_000

fun ip(text: String): InetAddress = InetAddress.getByName(text)

val CONNECT = Measurement(
    timeMs = START_MS,
    kind = Kind.KIND_TCP,
    outcome = Outcome.OUTCOME_OK,
    address = ip("198.51.100.7"),
    port = 443,
    app = App("mail", "1.2", OwnerKind.OWNER_KIND_APP),
    domain = "api.example.com",
    domainSource = DomainSource.DOMAIN_SOURCE_SNI,
    rttUs = 20_000,
    timing = Timing.TIMING_KERNEL_TCP,
    waitUs = 20_300,
)

fun assertRefused(reason: Reason, action: () -> Unit): AgentException =
    assertFailsWith<AgentException>(block = action).also { assertEquals(reason, it.reason, it.message) }

class TestClock : DeviceClock {
    override var bootId = "first boot"

    @Volatile var uptimeMs = 100_000L

    @Volatile var bootTimeMs = START_MS - uptimeMs

    override fun sinceBootMs() = uptimeMs

    override fun wallMs() = bootTimeMs + uptimeMs
}

/** A real SQLite file, with clocks that the test moves. Each [openStore] stands for another process. */
open class TestDevice(folder: File, private val capacity: Long = 100_000, private val study: Sharing.Factory? = null) {
    val file = File(folder, "store.sqlite")
    val clock = TestClock()
    private val stay = OpenSession(Session())

    fun driver(vararg pragmas: Pair<String, String>) = JdbcSqliteDriver(
        "jdbc:sqlite:$file",
        Properties().apply {
            putAll(mapOf("busy_timeout" to "60000", "synchronous" to "off", "secure_delete" to "true") + pragmas)
        },
    )

    fun openStore() = Store(driver(), study, capacity, keepsRollups = true)

    fun records() = buildList { openStore().forEachRecord(::add) }

    /** Whether [text] is anywhere in the file, in use or not. */
    fun holds(text: String) = text in file.readText(Charsets.ISO_8859_1)

    fun append(vararg entries: Entry) = openStore().append(clock.bootId, entries.asList())

    fun attempt(record: Measurement, stay: OpenSession = this.stay) = Entry.Attempt(record, stay, clock.now())

    fun covered(sinceBootMs: Long, stay: OpenSession = this.stay) = Entry.Covered(stay, sinceBootMs, clock.now())

    /** Stores one connection for each port. They begin now and are settled a second later. */
    fun measure(ports: Iterable<Int>, stay: OpenSession = this.stay) {
        val start = clock.wallMs()
        clock.uptimeMs += 1000
        append(*ports.map { attempt(CONNECT.copy(timeMs = start, port = it), stay) }.toTypedArray())
    }

    fun measure(vararg ports: Int) = measure(ports.asList())
}
