package org.pingless.study

import okio.ByteString.Companion.encodeUtf8
import okio.ByteString.Companion.toByteString
import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.Clock
import org.pingless.schema.Columns
import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.ResolverScope
import org.pingless.schema.Session
import org.pingless.schema.Timing
import org.pingless.store.CONNECT
import org.pingless.store.START_MS
import org.pingless.store.ip
import kotlin.test.Test
import kotlin.test.assertEquals

/** Looks at the batch, which is what leaves the device. */
class PrivacyFilterTest {
    private val connect = CONNECT.copy(alpn = "h2")
    private val query = CONNECT.copy(
        kind = Kind.KIND_DNS,
        port = 53,
        dnsType = 1,
        domainSource = DomainSource.DOMAIN_SOURCE_QUESTION,
        resolverScope = ResolverScope.RESOLVER_SCOPE_PUBLIC,
    )
    private val untraced = listOf(
        App("firefox", "130", OwnerKind.OWNER_KIND_BROWSER),
        App("netd", "", OwnerKind.OWNER_KIND_SYSTEM_RESOLVER),
        App("unclassified"),
        null,
    )

    private fun batch(vararg records: Measurement) = BatchBuilder()
        .apply { records.forEach { addRecord(it, Session(id = 1), Clock(1, 1)) } }.build(1, "9.9", 0)

    private fun assertStays(record: Measurement) = assertEquals(batch(), batch(record), "$record")

    @Test fun `an app's connection goes whole, with its time in whole seconds`() {
        val sent = batch(connect.copy(timeMs = START_MS + 999), connect.copy(timeMs = START_MS - 1, waitUs = 20_000))
        val expected = Columns(
            time_delta_s = listOf(START_MS / 1000, -1),
            clock = listOf(1, 1),
            session = listOf(1, 1),
            kind = List(2) { Kind.KIND_TCP },
            outcome = List(2) { Outcome.OUTCOME_OK },
            app = listOf(1, 1),
            domain = listOf(1, 1),
            domain_source = List(2) { DomainSource.DOMAIN_SOURCE_SNI },
            address = listOf(1, 1),
            port = listOf(443, 443),
            ip_version = listOf(4, 4),
            rtt_us = listOf(20_000, 20_000),
            timing = List(2) { Timing.TIMING_KERNEL_TCP },
            wait_beyond_rtt_us = listOf(300, 1),
            alpn = listOf(2, 2),
        )
        assertEquals(expected, sent.columns)
        assertEquals(listOf("api.example.com", "h2"), sent.strings)
        assertEquals(listOf(connect.address.address.toByteString()), sent.addresses)
    }

    @Test fun `a browser, the system's resolver and an unknown owner send no name, address, port or ALPN`() {
        for (app in untraced) {
            for (kind in listOf(Kind.KIND_TCP, Kind.KIND_QUIC)) {
                val sent = batch(connect.copy(app = app, kind = kind, address = ip("2001:db8::7")))
                val columns = sent.columns!!
                assertEquals(emptyList(), sent.strings + sent.addresses + columns.port + columns.domain_source)
                assertEquals(listOfNotNull(app), sent.apps)
                assertEquals(listOf(20_000, 6), columns.rtt_us + columns.ip_version)
            }
        }
    }

    @Test fun `whoever asked, a public resolver's address goes, but only an app's question`() {
        for (app in untraced + query.app) {
            val sent = batch(query.copy(app = app))
            assertEquals(listOf(query.address.address.toByteString()), sent.addresses)
            assertEquals(if (app == query.app) listOf("api.example.com") else emptyList(), sent.strings)
        }
    }

    @Test fun `any other resolver is replaced by its kind`() {
        val link = ResolverScope.RESOLVER_SCOPE_LINK
        val private = ResolverScope.RESOLVER_SCOPE_PRIVATE
        listOf(
            Triple("192.168.1.1", link, link),
            Triple("127.0.0.53", link, link),
            Triple("2001:db8:1234::1", link, link),
            Triple("10.1.2.3", private, private),
            Triple("100.64.0.1", private, private),
            Triple("fd00::1", ResolverScope.RESOLVER_SCOPE_UNSPECIFIED, private),
            Triple("10.1.2.3", ResolverScope.RESOLVER_SCOPE_PUBLIC, private),
        ).forEach { (address, measured, expected) ->
            val sent = batch(query.copy(address = ip(address), resolverScope = measured))
            assertEquals(emptyList(), sent.addresses + sent.columns!!.port, address)
            assertEquals(listOf(expected), sent.columns!!.resolver_scope, address)
            assertEquals(listOf("api.example.com"), sent.strings)
        }
    }

    @Test fun `a connection to a neighbour stays on the device even if its address is global`() {
        val neighbour = connect.copy(address = ip("3fff:0:0:1::9"), flags = setOf(Flag.FLAG_ON_LINK))
        assertStays(neighbour)
        assertEquals(1, batch(neighbour.copy(flags = emptySet())).addresses.size)
        assertEquals(1, batch(neighbour.copy(address = ip("2001:db8::9"))).addresses.size)
    }

    @Test fun `a name that did not resolve is blanked, and its outcome kept`() {
        for (outcome in Outcome.entries - Outcome.OUTCOME_OK) {
            val sent = batch(query.copy(outcome = outcome))
            assertEquals(-1, sent.encodeByteString().indexOf("example".encodeUtf8()))
            assertEquals(listOf(outcome), sent.columns!!.outcome)
        }
    }

    @Test fun `a failed connection keeps its name`() {
        assertEquals("api.example.com", batch(connect.copy(outcome = Outcome.OUTCOME_REFUSED)).strings.first())
    }

    @Test fun `connections to the LAN stay`() = listOf(
        "10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.0.1", "127.0.0.1", "169.254.1.1", "224.0.0.251", "::1",
        "fe80::1", "fc00::1", "fdff::1", "::ffff:192.168.0.1",
    ).forEach {
        assertStays(connect.copy(address = ip(it)))
        assertStays(connect.copy(address = ip(it), kind = Kind.KIND_QUIC))
    }

    @Test fun `the documentation ranges count as public`() =
        listOf("192.0.2.1", "198.51.100.1", "203.0.113.1", "2001:db8::1", "172.32.0.1").forEach {
            assertEquals(listOf(ip(it).address.toByteString()), batch(connect.copy(address = ip(it))).addresses)
        }

    @Test fun `a connection into the shared address space sends only its timing`() {
        val sent = batch(connect.copy(address = ip("100.100.1.2")))
        assertEquals(1, sent.record_count)
        assertEquals(emptyList(), sent.strings + sent.addresses)
    }

    @Test fun `records with a local name stay`() = listOf(
        "nas", "nas.", "", "tv.local", "TV.Local.", "pc.lan", "home.arpa", "a.home.arpa", "db.internal", "localhost",
        "a.localhost", "pc.localdomain", "fritz.box", "pc.fritz.box", "7.100.51.198.in-addr.arpa", "1.0.ip6.arpa",
        "abc.onion", "192.168.1.1", "fe80::1",
    ).forEach {
        assertStays(connect.copy(domain = it))
        assertStays(query.copy(domain = it))
    }

    @Test fun `names that only look local go`() =
        listOf("local.example.com", "example.milan", "notfritz.box", "1.example").forEach {
            assertEquals(listOf(it), batch(query.copy(domain = it)).strings)
        }

    @Test fun `a record with no route stays`() {
        assertStays(connect.copy(flags = setOf(Flag.FLAG_NO_ROUTE)))
        assertStays(query.copy(flags = setOf(Flag.FLAG_NO_ROUTE)))
    }
}
