package org.pingless.store

import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder
import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Isp
import org.pingless.schema.Kind
import org.pingless.schema.NetworkType
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.Radio
import org.pingless.schema.ResolverScope
import org.pingless.schema.Resumption
import org.pingless.schema.Session
import org.pingless.schema.Timing
import org.pingless.schema.TlsVersion
import kotlin.test.assertEquals

class CsvTest {
    @get:Rule val folder = TemporaryFolder()

    private fun csv(records: List<Measurement>, session: Session = Session()): List<String> {
        val device = TestDevice(folder.newFolder())
        val stay = OpenSession(session)
        device.append(*records.map { device.attempt(it, stay) }.toTypedArray())
        val text = buildString { assertEquals(records.size.toLong(), device.openStore().writeCsv(this)) }
        return text.removeSuffix("\r\n").split("\r\n")
    }

    /** The server's tests import the same file. */
    @Test fun `each record is a row, and an unusable time is left out`() {
        val query = CONNECT.copy(kind = Kind.KIND_DNS, port = 53, domainSource = DomainSource.DOMAIN_SOURCE_QUESTION)
            .copy(dnsType = 28, timing = Timing.TIMING_KERNEL_RECEIVE)
        val records = listOf(
            CONNECT.copy(
                tlsVersion = TlsVersion.TLS_VERSION_1_3,
                resumption = Resumption.RESUMPTION_FULL,
                alpn = "h2",
                tlsFirstByteUs = 21_500,
                tlsHandshakeUs = 25_000,
                flags = setOf(Flag.FLAG_RADIO_WAKE_UP),
            ),
            CONNECT.copy(address = ip("2001:db8::1"), flags = setOf(Flag.FLAG_SLEPT, Flag.FLAG_RETRANSMITTED)),
            CONNECT.copy(app = App("browser", "1.2", OwnerKind.OWNER_KIND_BROWSER), domain = "private.example.com"),
            CONNECT.copy(app = App("=1;-2", "'@3", OwnerKind.OWNER_KIND_APP)),
            query.copy(address = ip("192.0.2.53"), resolverScope = ResolverScope.RESOLVER_SCOPE_PUBLIC),
            query.copy(address = ip("10.0.0.53"), resolverScope = ResolverScope.RESOLVER_SCOPE_PRIVATE),
            query.copy(
                address = ip("192.168.0.1"),
                resolverScope = ResolverScope.RESOLVER_SCOPE_LINK,
                domain = "typo.example.com",
                outcome = Outcome.OUTCOME_NXDOMAIN,
            ),
            CONNECT.copy(address = ip("192.168.0.9")),
            CONNECT.copy(domain = "printer.local"),
            CONNECT.copy(outcome = Outcome.OUTCOME_UNREACHABLE, rttUs = null, flags = setOf(Flag.FLAG_NO_ROUTE)),
        )
        val isp = Isp(64500, "Télé, \"Nord\"", "FR")
        val written = csv(
            records.mapIndexed { index, record -> record.copy(timeMs = record.timeMs + index) },
            Session(network = NetworkType.NETWORK_TYPE_CELLULAR, radio = Radio.RADIO_4G, signal_dbm = -90, isp = isp),
        )
        // A field that is newer than the file comes after the file's columns.
        val newer = written[0].split(',').size - schemaFile("cases/app-export.csv").lines()[0].split(',').size
        assertEquals(
            "\uFEFF${schemaFile("cases/app-export.csv")}".trimEnd().lines(),
            written.map { it.split(',').dropLast(newer).joinToString(",") },
        )
    }

    @Test fun `a name is written as the server writes it`() = cases("spreadsheets").forEach { case ->
        assertEquals(case["cell"], spreadsheetText(case.getValue("name")))
    }

    @Test fun `every page is written once`() {
        val rows = csv(List(8_000) { CONNECT.copy(port = it + 1) }).drop(1)
        assertEquals(List(8_000) { "${it + 1}" }, rows.map { it.split(',')[6] })
    }
}
