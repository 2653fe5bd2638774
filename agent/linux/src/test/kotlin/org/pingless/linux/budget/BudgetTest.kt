package org.pingless.linux.budget

import org.junit.Rule
import org.junit.rules.TemporaryFolder
import org.pingless.linux.cli.TIMED_OUT
import org.pingless.linux.cli.Terminal
import org.pingless.linux.cli.connect
import org.pingless.linux.cli.report
import org.pingless.linux.run.RunFailure
import org.pingless.measure.Measurement
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.Outcome
import java.io.ByteArrayOutputStream
import java.io.PrintStream
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertTrue

private const val EVERY_PART = """
connect_median_ms = 30
failures = 0
first_party = ["Example.com."]
third_party_domains = 1

[each_domain]
connections = 1

[domains."*.example.com"]
tls_max_ms = 45.5
dns_p95_ms = 10

[domains."ads.example"]
connections = 0
"""

class BudgetTest {
    @get:Rule val folder = TemporaryFolder()

    private val api = connect("app", 20_000).copy(domain = "api.example.com", tlsHandshakeUs = 45_501)

    private fun read(text: String) = readBudget(folder.root.resolve("budget.toml").apply { writeText(text) }.path)

    private fun check(text: String, vararg records: Measurement, status: Int = 0, missed: Long = 0): Pair<Int, String> {
        val check = BudgetCheck(read(text)).also { it.missed = missed }.apply { records.forEach(::add) }
        val err = ByteArrayOutputStream()
        return Terminal(err = PrintStream(err), isTerminal = { false }).report(check, status) to "$err".trim()
    }

    private fun passes(text: String, vararg records: Measurement) = check(text, *records).first == 0

    @Test fun `the table shows each limit, and the last line says which were not met`() {
        val lookalike = connect("app", 90_000).copy(domain = "notexample.com")
        val expected = """
            domain                 budget               measured  limit  samples   result
            (all)                  connect_median_ms       20.00     30        3       ok
            (all)                  failures                    1      0              OVER
            (all)                  third_party_domains         2      1              OVER
            each: api.example.com  connections                 2      1              OVER
            *.example.com          tls_max_ms              45.51   45.5        2     OVER
            *.example.com          dns_p95_ms                  -     10        0  NO DATA
            ads.example            connections                 0      0                ok
            Third-party domains: 192.0.2.1, notexample.com
        """.trimIndent() + "\npingless-agent: budget not met: over the limit for failures, third_party_domains, " +
            "connections, tls_max_ms; nothing was measured for dns_p95_ms"
        assertEquals(123 to expected, check(EVERY_PART, api, api, lookalike, TIMED_OUT))
    }

    @Test fun `a limit may be reached but not passed`() {
        assertTrue(passes("connect_max_ms = 20\nconnections = 1", api))
        assertTrue(!passes("connect_max_ms = 19.999", api))
    }

    @Test fun `the command's own failure is not hidden`() {
        assertEquals(listOf(7, 7), listOf(0, 1).map { check("connections = $it", api, status = 7).first })
        assertContains(check("connections = 0", api, status = 7).second, "budget not met")
    }

    @Test fun `nothing passes for lack of data, unless the budget forbids connections`() {
        val forbidden = "[domains.\"ads.example\"]\nconnections = 0"
        val limits = listOf("failures = 0", "dns_max_ms = 9", "third_party_domains = 0\nfirst_party = []")
        for (text in limits + "[each_domain]\nfailures = 0" + forbidden) assertTrue(!passes(text), text)
        assertTrue(!passes("[domains.\"api.exmaple.com\"]\nfailures = 0", api))
        assertEquals(123, check("failures = 0", api, missed = 1).first)
        assertTrue(passes("connections = 0\nfailures = 0") && passes(forbidden, api))
    }

    @Test fun `a slow connect counts under load, and a failed look-up is a failure`() {
        assertTrue(!passes("connect_max_ms = 50", api, api.copy(rttUs = 90_000, load = Load.LOAD_HEAVY)))
        val unknown = api.copy(kind = Kind.KIND_DNS, outcome = Outcome.OUTCOME_NXDOMAIN)
        val results = listOf("failures", "dns_failures", "connect_failures").map { passes("$it = 0", unknown) }
        assertEquals(listOf(false, false, true), results)
    }

    @Test fun `an abandoned attempt, a transfer and a connection to the resolver are no new connections`() {
        val aborted = api.copy(outcome = Outcome.OUTCOME_ABORTED)
        assertTrue(passes("connections = 1", api, aborted, api.copy(kind = Kind.KIND_TRANSFER), api.copy(port = 53)))
    }

    @Test fun `a file may come from Windows, and name a domain in any script or an address`() {
        val text = "\uFEFF[domains.\"BÜCHER.example\"]\r\nfailures = 0\r\n[domains.\"2001:DB8:0::1\"]\r\nfailures = 0"
        assertEquals(listOf("xn--bcher-kva.example", "2001:db8::1"), read(text).domains.keys.map { "$it" })
    }

    @Test fun `a bad file is refused with its cause`() {
        mapOf(
            "# nothing" to "sets no limit",
            "failures = 0\nconnections 5" to "near line 2",
            "failures = 0\nfailures = 1" to "Duplicate key",
            "connect_ms = 5" to "connect_ms at the top is not a key of a budget. The keys are connect_median_ms",
            "tls_p95_ms = \"50ms\"" to "a number of milliseconds, 0 or more and without quotes, but is \"50ms\"",
            "tls_p95_ms = nan" to "a number of milliseconds",
            "tls_p95_ms = -1" to "0 or more",
            "failures = 0.5" to "a whole number",
            "third_party_domains = 2" to "needs a list of your own domains",
            "first_party = [\"a.example\"]" to "has no effect",
            "[each_domain]\nthird_party_domains = 2" to "belongs at the top",
            "[each_domain]" to "[each_domain] sets no limit",
            "[[domains]]\nfailures = 0" to "must be a table",
            "[domains.api.example]\nfailures = 0" to "put a domain in quotes",
            "[domains.\"https://a.example/\"]\nfailures = 0" to "is not a domain",
            "[domains.\"a.example\"]\nfailures = 0\n[domains.\"A.example\"]\nfailures = 1" to "has two tables",
            "#".repeat(2_000_000) to "larger than 1 MB",
        ).forEach { (text, cause) -> assertContains("${assertFailsWith<RunFailure> { read(text) }.message}", cause) }
        assertContains("${assertFailsWith<RunFailure> { readBudget("/absent") }.message}", "/absent (No such file")
    }

    @Test fun `a damaged file is read or refused, and nothing else`() = repeat(1000) { seed ->
        val random = Random(seed)
        val text = StringBuilder(EVERY_PART)
        val telling = "[]\"'.=,#\n -*:{e9\\é\u0000"
        repeat(random.nextInt(1, 4)) { text[random.nextInt(text.length)] = telling.random(random) }
        val failure = runCatching { BudgetCheck(read("$text")).apply { add(api) }.verdicts() }.exceptionOrNull()
        assertTrue(failure == null || failure is RunFailure, "seed $seed: $failure")
    }
}
