package org.pingless.linux.cli

import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Isp
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Resumption
import org.pingless.schema.Session
import org.pingless.schema.Timing
import org.pingless.schema.TlsVersion
import java.net.InetAddress
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals

internal val TIMED_OUT =
    Measurement(1_800_000_000_000, Kind.KIND_TCP, InetAddress.getByName("192.0.2.1"), 443, Outcome.OUTCOME_TIMEOUT)

internal fun connect(app: String, rttUs: Long) =
    TIMED_OUT.copy(outcome = Outcome.OUTCOME_OK, app = App(app), rttUs = rttUs)

class OutputTest {
    @Test fun `a line leaves out what is unknown`() = assertEquals(
        """{"time":"2027-01-15T08:00:00.000Z","kind":"tcp","ip":"192.0.2.1","port":443,"outcome":"timeout",""" +
            """"ip_version":4}""",
        TIMED_OUT.toJsonLine(),
    )

    @Test fun `a line has what is known, to the microsecond`() {
        val record = connect("curl", 20_001).copy(
            domain = "a.example",
            domainSource = DomainSource.DOMAIN_SOURCE_OWN_DNS,
            timing = Timing.TIMING_KERNEL_TCP,
            waitUs = 1_020_500,
            flags = setOf(Flag.FLAG_RETRANSMITTED),
            tlsVersion = TlsVersion.TLS_VERSION_1_3,
            resumption = Resumption.RESUMPTION_FULL,
            tlsHandshakeUs = 1,
        )
        assertEquals(
            """{"time":"2027-01-15T08:00:00.000Z","kind":"tcp","app":"curl","domain":"a.example",""" +
                """"ip":"192.0.2.1","port":443,"outcome":"ok","rtt_ms":20.001,"retransmitted":true,""" +
                """"timing":"kernel_tcp","wait_ms":1020.500,"domain_source":"own_dns","ip_version":4,""" +
                """"tls_version":"1.3","tls_resumed":false,"tls_handshake_ms":0.001}""",
            record.toJsonLine(),
        )
    }

    @Test fun `a line of the next upload has its session too`() {
        val line = TIMED_OUT.toJsonLine(Session(id = 7, utc_offset_min = 0, signal_dbm = -90, isp = Isp(asn = -1)))
        assertContains(line, """"asn":4294967295,"signal_dbm":-90,"utc_offset_min":0,"session_id":7""")
    }

    @Test fun `IPv6 addresses have the form of RFC 5952`() =
        listOf("2001:db8::1", "2001:db8:0:1:1:1:1:1", "2001:0:0:1::1", "2001:db8::1:0:0:1", "::1", "fe80::").forEach {
            assertContains(TIMED_OUT.copy(address = InetAddress.getByName(it)).toJsonLine(), "\"ip\":\"$it\"")
        }

    @Test fun `names cannot act on a terminal`() {
        val record = connect("é\"\u001b[2J\n\u009b\u202e", 1)
        assertContains(record.toJsonLine(), """"app":"é\"\u001b[2J\n\u009b\u202e"""")
        assertContains(RunSummary().apply { add(record) }.render(), """é"\u001b[2J\u000a\u009b\u202e""")
    }

    @Test fun `the table has a row for each app`() {
        val summary = RunSummary()
        listOf(connect("curl", 10_000), connect("curl", 30_000), TIMED_OUT).forEach(summary::add)
        summary.add(connect("curl", 5_000).copy(kind = Kind.KIND_DNS))
        val expected = """
            app        connects  failures  median ms  p95 ms  DNS queries  DNS median ms
            curl              2         0      20.00   29.00            1           5.00
            (unknown)         1         1          -       -            0              -
        """
        assertEquals(expected.trimIndent(), summary.render())
    }

    @Test fun `the table gains columns for TLS and QUIC when there is any`() {
        val summary = RunSummary()
        summary.add(connect("curl", 10_000).copy(tlsHandshakeUs = 12_000, flags = setOf(Flag.FLAG_AMBIGUOUS)))
        summary.add(connect("curl", 7_000).copy(kind = Kind.KIND_QUIC))
        val (headings, row) = summary.render().lines().map { it.split(Regex("  +")).takeLast(3) }
        assertEquals(listOf("TLS median ms", "QUIC attempts", "QUIC median ms"), headings)
        assertEquals(listOf("12.00", "1", "7.00"), row)
    }

    @Test fun `past its limits the table pools apps and marks estimates`() {
        val summary = RunSummary(appLimit = 2, sampleLimit = 5)
        repeat(50) { summary.add(connect("app$it", 1_000)) }
        val rows = summary.render().lines()
        assertEquals(4, rows.size)
        assertEquals(listOf("(others)", "48", "0", "~1.00"), rows[1].split(Regex(" +")).take(4))
    }
}
