package org.pingless.store.answers

import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder
import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.NetworkType
import org.pingless.schema.OwnerKind
import org.pingless.schema.PrivateDns
import org.pingless.schema.ResolverScope
import org.pingless.schema.Session
import org.pingless.store.CONNECT
import org.pingless.store.LATEST_RECORDS
import org.pingless.store.OpenSession
import org.pingless.store.START_MS
import org.pingless.store.TestDevice
import org.pingless.store.ip
import org.pingless.store.latestRecords
import org.pingless.store.networkTag
import org.pingless.store.stats.Observation
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertTrue

private val WIFI = Session(network = NetworkType.NETWORK_TYPE_WIFI)
private val CELLULAR = Session(network = NetworkType.NETWORK_TYPE_CELLULAR)

class AnswersTest {
    @get:Rule val folder = TemporaryFolder()

    private fun connect(ms: Int, app: String = "mail") =
        CONNECT.copy(app = App(app, kind = OwnerKind.OWNER_KIND_APP), domain = "$app.example", rttUs = ms * 1000L)

    private fun lookUp(ms: Int, resolver: String = "192.168.1.1") = connect(ms)
        .copy(kind = Kind.KIND_DNS, address = ip(resolver), resolverScope = ResolverScope.RESOLVER_SCOPE_LINK)

    /** These records in each of ten minutes, the last of which was [minutesAgo]. */
    private fun repeated(
        vararg records: Measurement,
        on: Session = WIFI,
        minutesAgo: Int = 0,
        attachment: String? = null,
    ) = (minutesAgo..minutesAgo + 9).flatMap { minute ->
        records.map { Observation(it.copy(timeMs = START_MS - minute * MINUTE_MS), on, attachment) }
    }

    private fun answers(records: List<Observation>) =
        answersFrom(records.sortedByDescending { it.record.timeMs }, START_MS, attachment = null)

    private fun words(records: List<Observation>) =
        with(Wording(isAndroid = true, String::uppercase).explain(answers(records).single())) {
            "$title. $evidence $advice".replace('\u00A0', ' ')
        }

    @Test fun `simulated troubles are named, and decoys are not`() {
        val verdicts = SCENARIOS.associateWith { it.judge(1..12) }
        for ((scenario, counts) in verdicts) assertTrue((counts[Verdict.WRONG] ?: 0) <= 1, "${scenario.name}: $counts")
        assertTrue(verdicts.values.sumOf { it[Verdict.WRONG] ?: 0 } <= 3)
        for ((claim, own) in verdicts.entries.groupBy({ it.key.deserved }, { it.value }) - null) {
            assertTrue(own.sumOf { it[Verdict.RIGHT] ?: 0 } >= 4 * own.size, "$claim: $own")
        }
    }

    @Test fun `a weak signal is blamed if the same servers were quick with a strong one`() {
        val weak =
            repeated(connect(140), on = WIFI.copy(signal_dbm = -74)) +
                repeated(connect(140), on = WIFI.copy(signal_dbm = -74), minutesAgo = 10)
        fun strong(ms: Int) = repeated(connect(ms), on = WIFI.copy(signal_dbm = -50), minutesAgo = 20)
        assertEquals(
            "Your Wi-Fi is slow. Even the nearest servers take 140 ms to answer, and the signal is weak (-74 dBm). " +
                "With a better signal they took 20 ms. Move closer to the router.",
            words(weak + strong(20)),
        )
        assertEquals(emptyList(), answers(weak + strong(120)))
    }

    @Test fun `a slow router may be passing on the line's delay, unless it has shown that it answers by itself`() {
        val slow = arrayOf(connect(140), lookUp(110), lookUp(120))
        val now = repeated(*slow) + repeated(*slow, minutesAgo = 10)
        assertContains(words(now), "Your Wi-Fi is slow, or the internet line behind it.")
        assertContains(words(now + repeated(connect(20), lookUp(15), minutesAgo = 20)), "or the internet line")
        val proven = "Your Wi-Fi is slow. Even the nearest servers take 140 ms to answer"
        assertContains(words(now + repeated(connect(20), lookUp(3), minutesAgo = 20)), "$proven, up from 20 ms.")
        assertContains(words(now + repeated(lookUp(100).copy(kind = Kind.KIND_TCP, port = 853))), "$proven.")
        assertEquals(emptyList(), answers(now + repeated(lookUp(3))))
        assertEquals(emptyList(), answers(repeated(connect(140), lookUp(110, resolver = "127.0.0.53"))))
        assertEquals(emptyList(), answers(repeated(*slow, on = CELLULAR)))
    }

    @Test fun `slow DNS needs quick servers at the same time, and says if its times are estimates`() {
        assertContains(
            words(repeated(connect(20), lookUp(240))),
            "takes 240 ms here, although nearby servers answer in 20 ms",
        )
        assertEquals(emptyList(), answers(repeated(lookUp(240)) + repeated(connect(20), minutesAgo = 30)))
        assertEquals(
            emptyList(),
            answers(repeated(connect(20), lookUp(240).copy(flags = setOf(Flag.FLAG_RADIO_WAKE_UP)))),
        )
        val lost = lookUp(0).copy(rttUs = null, flags = setOf(Flag.FLAG_RETRANSMITTED))
        assertContains(words(repeated(connect(20), lost)), "go unanswered")
        val inferred = lookUp(240).copy(domain = null, flags = setOf(Flag.FLAG_INFERRED))
        val strict = words(repeated(connect(20), inferred, on = WIFI.copy(private_dns = PrivateDns.PRIVATE_DNS_STRICT)))
        assertContains(strict, Regex("takes about 240 ms .* set Private DNS to Automatic"))
    }

    @Test fun `the advice for a slow app depends on where it has been quick`() {
        val now = arrayOf(connect(300, "shop"), connect(20))
        val slow = repeated(*now) + repeated(*now, minutesAgo = 10)
        assertEquals(
            "Only the servers of SHOP are slow. They take 300 ms to answer, while other apps’ take 20 ms. " +
                "They may be far away. If SHOP lets you choose a region or server, choose a nearer one.",
            words(slow),
        )
        assertContains(
            words(slow + repeated(connect(30, "shop"), minutesAgo = 20)),
            "They took 30 ms earlier. Try SHOP again later.",
        )
        assertContains(
            words(slow + repeated(connect(50, "shop"), on = CELLULAR, minutesAgo = 20)),
            "Use SHOP on mobile data",
        )
        val two = repeated(*now, connect(200, "bank"), connect(20, "maps"))
        assertContains(words(two), "of SHOP and BANK are slow. They take 300 ms and 200 ms")
        assertEquals(emptyList(), answers(two + repeated(connect(200, "game"))))
        val browser = connect(300).copy(app = App("browser", kind = OwnerKind.OWNER_KIND_BROWSER))
        assertEquals(emptyList(), answers(repeated(browser, connect(20))))
    }

    @Test fun `old records, future ones and those of another resolver's network say nothing`() {
        val slowDns = arrayOf(connect(20), lookUp(240))
        assertEquals(emptyList(), answers(emptyList()))
        assertEquals(emptyList(), answers(repeated(*slowDns, minutesAgo = 200)))
        assertEquals(emptyList(), answers(repeated(*slowDns, minutesAgo = -60)))
        val earlierRun = repeated(*slowDns, minutesAgo = 1, attachment = "first run")
        fun laterRun(resolver: String) = Observation(lookUp(240, resolver), WIFI, "second run")
        assertEquals(listOf(Claim.DNS), answers(earlierRun + laterRun("192.168.1.1")).map { it.claim })
        assertEquals(emptyList(), answers(earlierRun + laterRun("10.0.0.1")))
    }

    @Test fun `a store answers for one attachment, from its newest records alone`() {
        val device = TestDevice(folder.root)
        fun store(records: List<Measurement>) = OpenSession(WIFI, "home").let { home ->
            device.append(*records.map { device.attempt(it, home) }.toTypedArray())
        }
        fun claims(key: String) =
            device.openStore().latestRecords().answers(START_MS, networkTag(device.clock.bootId, key)).map { it.claim }
        store(repeated(connect(20), lookUp(240)).map { it.record })
        assertEquals(listOf(Claim.DNS), claims("home"))
        assertEquals(emptyList(), claims("café"))
        store(List(LATEST_RECORDS.toInt() - 1) { connect(20) })
        assertEquals(1, device.openStore().latestRecords().lookUps().log.size)
    }
}
