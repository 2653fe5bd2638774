package org.pingless.store

import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder
import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.NetworkType.NETWORK_TYPE_CELLULAR
import org.pingless.schema.NetworkType.NETWORK_TYPE_WIFI
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.Session
import org.pingless.store.sql.Database
import org.pingless.store.stats.AppSummary
import org.pingless.store.stats.DomainSummary
import org.pingless.store.stats.Figures
import org.pingless.store.stats.Overview
import org.pingless.store.stats.Party
import org.pingless.store.stats.Period
import org.pingless.store.stats.Selection
import org.pingless.store.stats.Tally
import org.pingless.store.stats.Trend
import org.pingless.store.stats.recordsToRollUp
import java.util.concurrent.CancellationException
import kotlin.math.pow
import kotlin.random.Random
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

private const val MINUTE = 60_000L
private const val HOUR = 60 * MINUTE

class StatisticsTest {
    @get:Rule val folder = TemporaryFolder()
    private val device by lazy { TestDevice(folder.root, capacity = 10_000) }
    private val statistics by lazy { Statistics(device.openStore()) }
    private val wifi = OpenSession(Session(network = NETWORK_TYPE_WIFI))
    private val cellular = OpenSession(Session(network = NETWORK_TYPE_CELLULAR))

    private fun store(records: List<Measurement>, stay: OpenSession = wifi) =
        device.append(*records.map { device.attempt(it, stay) }.toTypedArray())

    private fun connect(ms: Int, agoMs: Long = 0) = CONNECT.copy(timeMs = START_MS - agoMs, rttUs = ms * 1000L)

    private fun overview(selection: Selection = Selection()) = statistics.overview(selection, START_MS)

    private fun randomRecords(random: Random, count: Int) = List(count) {
        connect(0, (random.nextDouble().pow(4) * 70 * 24 * HOUR).toLong()).copy(
            rttUs = 10.0.pow(random.nextDouble(1.0, 7.0)).toLong().takeIf { random.nextInt(9) > 0 },
            kind = listOf(Kind.KIND_TCP, Kind.KIND_DNS, Kind.KIND_QUIC, Kind.KIND_TRANSFER).random(random),
            load = Load.entries.random(random),
            outcome = Outcome.entries.random(random),
            app = listOf(null, App("a"), App("b")).random(random),
            domain = listOf(null, "x.example", "y.example").random(random),
            flags = setOf(Flag.entries.random(random)),
        )
    }

    private fun assertTally(records: List<Measurement>, figures: Figures) {
        val tally = Tally().apply { records.forEach(::add) }
        assertEquals(
            Figures(tally.attempts, tally.samples, tally.failures),
            figures.copy(medianMs = null, p90Ms = null),
        )
        for ((fraction, shown) in listOf(0.5 to figures.medianMs, 0.9 to figures.p90Ms)) {
            val exact = tally.percentileMs(fraction)
            if (exact == null) assertNull(shown) else assertEquals(exact, shown!!, 0.05 + 0.0005 * exact)
        }
    }

    /** Every figure of every period is that of a tally of the records in the store. */
    private fun assertFiguresMatchRecords(nowMs: Long = START_MS) {
        val connections = device.records().filter { it.kind == Kind.KIND_TCP || it.kind == Kind.KIND_QUIC }
        for (period in Period.entries) {
            val firstStep = nowMs / period.stepMs - period.steps + 1
            fun List<Measurement>.inSteps(steps: IntRange) = filter { it.timeMs / period.stepMs - firstStep in steps }
            val within = connections.inSteps(0..<period.steps)
            val overview = statistics.overview(Selection(period), nowMs)
            assertEquals(within.map { it.app?.name }.toSet(), overview.apps.map { it.name }.toSet())
            assertTally(within, overview.byNetwork[null] ?: Figures())
            for (app in overview.apps) {
                val own = connections.filter { it.app?.name == app.name }
                assertTally(own.inSteps(0..<period.steps), app.figures)
                assertTally(own.inSteps(-period.steps..-1), app.earlier)
                app.steps.forEachIndexed { step, figures -> assertTally(own.inSteps(step..step), figures) }
                val report = statistics.app(app.name, Selection(period), nowMs)
                assertEquals(app, report.summary)
                val byDomain = own.inSteps(0..<period.steps).groupBy { it.domain }
                assertEquals(byDomain.keys, report.domains.map { it.name }.toSet())
                for (domain in report.domains) {
                    val (tcp, quic) = byDomain.getValue(domain.name).partition { it.kind == Kind.KIND_TCP }
                    assertTally(tcp, domain.tcp)
                    assertTally(quic, domain.quic)
                }
            }
        }
    }

    @Test fun `figures are those of the records, through arrivals, the cap and retention`() {
        val random = Random(1)
        for (count in listOf(300, 9_000, 1_500, 700)) {
            store(randomRecords(random, count), listOf(wifi, cellular).random(random))
            assertFiguresMatchRecords()
        }
        for (ageMs in listOf(9 * 24 * HOUR, 7 * MINUTE)) {
            device.openStore().deleteOlderThan(START_MS - ageMs)
            assertFiguresMatchRecords()
        }
    }

    @Test fun `figures survive a clock that is set forward and back`() {
        val random = Random(2)
        store(randomRecords(random, 3_000))
        device.clock.bootTimeMs += 400 * 24 * HOUR
        store(randomRecords(random, 3_000))
        device.clock.bootTimeMs -= 400 * 24 * HOUR
        assertFiguresMatchRecords()
        device.clock.bootTimeMs += 50 * MINUTE
        store(randomRecords(random, 1_000))
        assertFiguresMatchRecords()
        assertFiguresMatchRecords(START_MS + 30 * HOUR)
    }

    @Test fun `times are rounded to a tenth of the last digit shown`() {
        val timesUs = listOf(4L, 9_994, 10_049, 999_949, 1_000_499, 12_345_678)
        store(timesUs.mapIndexed { index, timeUs -> CONNECT.copy(app = App("$index"), rttUs = timeUs) })
        val medians = overview().apps.sortedBy { it.name }.map { it.figures.medianMs }
        assertEquals(listOf(0.0, 9.99, 10.0, 999.9, 1000.0, 12_350.0), medians)
    }

    @Test fun `a period is the step under way and the whole ones before it`() {
        val ages = listOf(-5 * MINUTE, 0, 55 * MINUTE, 55 * MINUTE + 1, 115 * MINUTE + 1)
        store(ages.mapIndexed { index, agoMs -> connect(10 * index, agoMs) })
        val app = overview(Selection(Period.HOUR)).apps.single()
        assertEquals(listOf(20.0) + List(10) { null } + 10.0, app.steps.map { it.medianMs })
        assertEquals(30.0, app.earlier.medianMs)
    }

    @Test fun `a record that is written and rolled up during a read is counted once`() {
        store(List(1_500) { connect(10) })
        store(List(500) { connect(10) })
        var pauses = 0
        val reader = Store(device.driver()) { if (++pauses == 5) store(List(1_000) { connect(10) }) }
        assertEquals(3_000, Statistics(reader).overview(Selection(), START_MS).apps.single().figures.attempts)
    }

    @Test fun `long work can be cancelled, lets a writer in between pages, and goes on where it stopped`() {
        Store(device.driver()).append("boot", List(9_000) { device.attempt(connect(10, MINUTE)) })
        val works = listOf<Store.() -> Unit>(
            { Statistics(this).overview(Selection(), START_MS) },
            { writeCsv(StringBuilder()) },
            { tallyConnects { app, _ -> app } },
            { deleteOlderThan(START_MS) },
        )
        for (work in works) {
            var pages = 0
            val store = Store(device.driver()) {
                Store(device.driver("busy_timeout" to "0")).append("boot", listOf(device.attempt(connect(10))))
                if (++pages == 2) throw CancellationException()
            }
            assertFailsWith<CancellationException> { store.work() }
        }
        assertEquals(4_000, device.openStore().read { rollupQueries.state().executeAsOne().last_record })
        assertEquals(9_000 - 4_000 + 8, overview().apps.single().figures.attempts)
    }

    @Test fun `one network can be selected, and both are still compared`() {
        store(listOf(connect(10), connect(20)), wifi)
        store(listOf(connect(90)), cellular)
        val overview = overview(Selection(network = NETWORK_TYPE_CELLULAR))
        assertEquals(90.0, overview.apps.single().figures.medianMs)
        assertEquals(
            mapOf(NETWORK_TYPE_WIFI to 15.0, NETWORK_TYPE_CELLULAR to 90.0, null to 20.0),
            overview.byNetwork.mapValues { it.value.medianMs },
        )
    }

    @Test fun `new records are counted once, and deleted ones no more`() {
        assertTrue(overview().isStoreEmpty)
        store(List(6_000) { connect(10) })
        assertEquals(6_000, overview().apps.single().figures.attempts)
        store(listOf(connect(10), connect(10, 100 * HOUR)))
        assertEquals(6_001, overview().apps.single().figures.attempts)
        assertEquals(6_002, overview(Selection(Period.WEEK)).apps.single().figures.attempts)
        store(List(6_000) { connect(10) })
        assertEquals(device.records().size.toLong(), overview(Selection(Period.WEEK)).apps.single().figures.attempts)
        assertFalse(overview().isStoreEmpty)
        device.openStore().erase()
        assertEquals(Overview(emptyList(), emptyMap(), isStoreEmpty = true), overview())
    }

    @Test fun `a trend needs ten samples on each side and a clear change`() {
        fun trend(before: Double, now: Double, samples: Long = 10) =
            AppSummary("a", Figures(10, 10, 0, now), Figures(samples, samples, 0, before), emptyList()).trend
        assertEquals(Trend.SLOWER, trend(100.0, 121.0))
        assertEquals(Trend.FASTER, trend(100.0, 79.0))
        assertEquals(Trend.STEADY, trend(100.0, 119.0))
        assertEquals(Trend.STEADY, trend(2.0, 6.0))
        assertEquals(Trend.UNKNOWN, trend(100.0, 300.0, samples = 9))
    }

    @Test fun `an app's domains have their times, parties and failures`() {
        val own = CONNECT.copy(app = App("com.example.mail", kind = OwnerKind.OWNER_KIND_APP))
        val other = own.copy(domain = "pixel.tracker.net", rttUs = null)
        store(
            listOf(
                own.copy(tlsHandshakeUs = 40_000),
                own.copy(tlsHandshakeUs = 48_000, flags = setOf(Flag.FLAG_AMBIGUOUS)),
                own.copy(tlsHandshakeUs = 9_000_000, flags = setOf(Flag.FLAG_SLEPT)),
                own.copy(kind = Kind.KIND_QUIC, rttUs = 30_000, tlsHandshakeUs = 1_000),
                own.copy(kind = Kind.KIND_DNS, outcome = Outcome.OUTCOME_NXDOMAIN),
                other.copy(outcome = Outcome.OUTCOME_TIMEOUT),
                other.copy(outcome = Outcome.OUTCOME_ABORTED),
                other.copy(outcome = Outcome.OUTCOME_TIMEOUT, flags = setOf(Flag.FLAG_NETWORK_CHANGED)),
                other.copy(domain = null, outcome = Outcome.OUTCOME_UNREACHABLE, flags = setOf(Flag.FLAG_NO_ROUTE)),
            ),
        )
        val report = statistics.app("com.example.mail", Selection(), START_MS)
        val quic = Figures(1, 1, 0, 30.0, 30.0)
        assertEquals(
            listOf(
                DomainSummary("api.example.com", Party.FIRST, Figures(3, 1, 0, 20.0, 20.0), 44.0, quic),
                DomainSummary("pixel.tracker.net", Party.THIRD, Figures(3, 0, 1), null, Figures()),
                DomainSummary(null, null, Figures(1, 0, 0), null, Figures()),
            ),
            report.domains,
        )
        assertEquals(mapOf(Outcome.OUTCOME_TIMEOUT to 1L), report.failures)
        assertEquals(mapOf(Party.FIRST to 25.0, Party.THIRD to null), report.byParty.mapValues { it.value.medianMs })
    }

    @Test fun `rollups that version 3 made by its own rule for TLS times are made again`() {
        store(List(2_000) { connect(20) })
        val expected = overview()
        assertEquals(0, device.openStore().read { recordsToRollUp() })
        device.driver().use { Database.Schema.migrate(it, 3, 4) }
        assertEquals(2_000, device.openStore().read { recordsToRollUp() })
        assertEquals(expected, Statistics(device.openStore()).overview(Selection(), START_MS))
    }

    @Test fun `heavy load gives attempts but no times, and transfers and the system's resolver give neither`() {
        val heavy = connect(900).copy(load = Load.LOAD_HEAVY, tlsHandshakeUs = 900_000)
        val resolver = connect(900).copy(app = App("dns", kind = OwnerKind.OWNER_KIND_SYSTEM_RESOLVER))
        val others = listOf(heavy, heavy.copy(kind = Kind.KIND_DNS), connect(900).copy(kind = Kind.KIND_TRANSFER))
        store(listOf(connect(10), connect(30).copy(load = Load.LOAD_LIGHT), resolver) + others)
        assertEquals(Figures(3, 2, 0, 20.0, 28.0), overview().apps.single().figures)
        assertNull(statistics.app("mail", Selection(), START_MS).domains.single().tlsMs)
        assertNull(statistics.currentDnsMs(NETWORK_TYPE_WIFI, START_MS))
        assertEquals(2, device.openStore().tallyConnects { app, _ -> app }.getValue("mail").samples)
        assertEquals(2, Tally().apply { others.forEach(::add) }.attempts)
        val exported = StringBuilder().also { device.openStore().writeCsv(it) }.lines()
        assertTrue(exported.filter { ",heavy," in it }.all { ",900.000," in it } && exported.any { ",heavy," in it })
    }

    @Test fun `a browser's domains have no party`() {
        store(listOf(CONNECT.copy(app = App("com.example.browser", kind = OwnerKind.OWNER_KIND_BROWSER))))
        assertNull(statistics.app("com.example.browser", Selection(), START_MS).domains.single().party)
    }

    @Test fun `the current DNS time is that of the latest answers on this network`() {
        fun queries(count: Int, ms: Int, agoMs: Long) = List(count) { connect(ms, agoMs).copy(kind = Kind.KIND_DNS) }
        store(queries(20, 8, MINUTE) + queries(100, 70, 10 * MINUTE), wifi)
        store(queries(5, 40, 31 * MINUTE), cellular)
        assertEquals(8.0, statistics.currentDnsMs(NETWORK_TYPE_WIFI, START_MS))
        assertNull(statistics.currentDnsMs(NETWORK_TYPE_CELLULAR, START_MS))
    }
}
