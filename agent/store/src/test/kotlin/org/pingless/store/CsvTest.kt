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
import org.pingless.schema.Session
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
        val records = listOf(
            CONNECT.copy(
                tlsVersion = TlsVersion.TLS_VERSION_1_3,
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
        val expected = checkNotNull(javaClass.getResource("/export.csv")).readText()
        assertEquals(
            "\uFEFF$expected".trimEnd().lines(),
            csv(
                records.mapIndexed { index, record -> record.copy(timeMs = record.timeMs + index) },
                Session(network = NetworkType.NETWORK_TYPE_CELLULAR, radio = Radio.RADIO_4G, isp = isp),
            ),
        )
    }

    @Test fun `a name never becomes a formula`() {
        val cells = mapOf(
            "=1+1" to "'=1+1",
            "+1" to "'+1",
            "-1" to "'-1",
            "@sum" to "'@sum",
            " =1" to "' =1",
            "a;=1" to "\"a;'=1\"",
            "a-b.example" to "a-b.example",
        )
        val rows = csv(cells.keys.map { CONNECT.copy(domain = it) }).drop(1)
        assertEquals(cells.values.toList(), rows.map { it.split(',')[4] })
    }

    @Test fun `every page is written once`() {
        val rows = csv(List(8_000) { CONNECT.copy(port = it) }).drop(1)
        assertEquals(List(8_000) { "$it" }, rows.map { it.split(',')[6] })
    }
}
