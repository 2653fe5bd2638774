package org.pingless.measure

import org.pingless.schema.DomainSource
import org.pingless.schema.Flag
import org.pingless.schema.Resumption.RESUMPTION_FULL
import org.pingless.schema.Resumption.RESUMPTION_RESUMED
import org.pingless.schema.TlsVersion
import java.util.concurrent.TimeUnit
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNotNull
import kotlin.test.assertNull

class TlsRecordTest {
    private class Flight(val fromApp: Boolean, val bytes: ByteArray, val afterMs: Long)

    private fun client(bytes: ByteArray, afterMs: Long = 1) = Flight(true, bytes, afterMs)

    private fun server(bytes: ByteArray, afterMs: Long = 20) = Flight(false, bytes, afterMs)

    private fun hello(extensions: ByteArray = ByteArray(0)) = client(record(22, clientHello(extensions = extensions)))

    private val flight13 = server(record(22, serverHello()) + CHANGE_CIPHER + ENCRYPTED)
    private val certificates = message(11, ByteArray(3000)) + message(14)

    /** Also checks that the record is the same when the bytes come one at a time, and in random pieces. */
    private fun measure(vararg flights: Flight, before: Scene.() -> Unit = {}): Measurement {
        val random = Random(1)
        val results = listOf({ Int.MAX_VALUE }, { 1 }, { random.nextInt(1, 300) }).map { pieceSize ->
            recordsOf {
                before()
                val connection = checkNotNull(connect(MAIL))
                for (flight in flights) {
                    at(flight.afterMs)
                    flight.bytes.asList().chunked(pieceSize())
                        .forEach { connection.stream(flight.fromApp, it.toByteArray()) }
                }
                connection.closed(now)
            }.single { it.port == 443 }.copy(timeMs = 0)
        }
        return results.distinct().single()
    }

    private val Measurement.times get() = listOf(tlsFirstByteUs, tlsHandshakeUs).map { it?.div(1000) }

    @Test fun `1_3 ends at the client's first encrypted record`() {
        val record = measure(hello(), flight13, client(CHANGE_CIPHER), client(ENCRYPTED, 2), client(octets(0), 50))
        assertEquals(listOf(20L, 23L), record.times)
        assertEquals(TlsVersion.TLS_VERSION_1_3 to RESUMPTION_FULL, record.tlsVersion to record.resumption)
        assertEquals("mail.example.com" to DomainSource.DOMAIN_SOURCE_SNI, record.domain to record.domainSource)
        assertEquals(20_000, record.rttUs)
    }

    @Test fun `Meta's numbers for 1_3 read as the standard's`() {
        fun under(number: Int) =
            measure(hello(), server(record(22, serverHello(number)) + ENCRYPTED), client(ENCRYPTED))
        for (number in listOf(0xfb1a, 0xfb17, 0x7f17, 0x7f1a, 0x7f1c)) assertEquals(under(0x0304), under(number))
        assertEquals(listOf(null, null), under(0xfb1b).times)
    }

    @Test fun `1_3 is resumed only if the server takes the key`() {
        val accepted = server(record(22, serverHello(extensions = PRE_SHARED_KEY)) + ENCRYPTED)
        assertEquals(RESUMPTION_RESUMED, measure(hello(PRE_SHARED_KEY), accepted, client(ENCRYPTED)).resumption)
        assertEquals(RESUMPTION_FULL, measure(hello(PRE_SHARED_KEY), flight13, client(ENCRYPTED)).resumption)
    }

    @Test fun `early data does not end the handshake`() {
        val record = measure(hello(EARLY_DATA), client(CHANGE_CIPHER + ENCRYPTED), flight13, client(ENCRYPTED))
        assertEquals(listOf(21L, 22L), record.times)
        assertEquals(setOf(Flag.FLAG_EARLY_DATA_OFFERED), record.flags)
    }

    @Test fun `a HelloRetryRequest adds a round trip`() {
        val retry = server(record(22, serverHello(retry = true)) + CHANGE_CIPHER)
        val record = measure(hello(), retry, client(CHANGE_CIPHER), hello(), flight13, client(ENCRYPTED))
        assertEquals(listOf(20L, 43L), record.times)
        assertEquals(setOf(Flag.FLAG_HELLO_RETRY) to RESUMPTION_FULL, record.flags to record.resumption)
    }

    @Test fun `a full handshake before 1_3 ends at the server's Finished, or at a False Start`() {
        val versions = listOf(TlsVersion.TLS_VERSION_1_0, TlsVersion.TLS_VERSION_1_1, TlsVersion.TLS_VERSION_1_2)
        versions.forEachIndexed { index, version ->
            val offer = server(record(22, serverHello(0x0301 + index, alpn("h2")) + certificates))
            val keys = client(record(22, message(16, ByteArray(33))) + CHANGE_CIPHER + FINISHED)
            val done = server(record(22, message(4, ByteArray(99))) + CHANGE_CIPHER + FINISHED)
            val record = measure(hello(), offer, keys, done, client(ENCRYPTED, 500))
            assertEquals(listOf(20L, 41L), record.times)
            assertEquals(listOf(version, RESUMPTION_FULL, "h2"), with(record) { listOf(tlsVersion, resumption, alpn) })
            assertEquals(listOf(20L, 22L), measure(hello(), offer, keys, client(ENCRYPTED), done).times)
        }
    }

    @Test fun `a resumed 1_2 handshake ends at the client's Finished`() {
        val resumes = server(record(22, serverHello(0x0303) + message(4, ByteArray(99))) + CHANGE_CIPHER + FINISHED)
        val record = measure(hello(), resumes, client(CHANGE_CIPHER + FINISHED))
        assertEquals(listOf(20L, 21L) to RESUMPTION_RESUMED, record.times to record.resumption)
    }

    @Test fun `a hello may span records`() {
        val records = clientHello().asList().chunked(3).map { record(22, it.toByteArray()) }.reduce(ByteArray::plus)
        val whole = measure(hello(), flight13, client(ENCRYPTED))
        assertEquals(whole, measure(client(records), flight13, client(ENCRYPTED)))
    }

    @Test fun `a handshake that the server ends with an alert has a first byte and no more`() {
        assertEquals(listOf(20L, null), measure(hello(), server(record(21, octets(2, 40)))).times)
    }

    @Test fun `anything else keeps its plain record`() {
        val plain = measure()
        assertEquals(plain, measure(client("GET / HTTP/1.1\r\n".toByteArray()), flight13))
        assertEquals(plain, measure(server("220 ready\r\n".toByteArray()), hello(), flight13, client(ENCRYPTED)))
        assertEquals(plain, measure(client(record(22, message(1, ByteArray(9)))), flight13))
        assertEquals(plain, measure(client(record(22, octets(1, 255, 255, 255))), flight13))
        val named = measure(hello(), server("HTTP/1.1 400 Bad Request\r\n".toByteArray()))
        assertEquals(plain.copy(domain = "mail.example.com", domainSource = DomainSource.DOMAIN_SOURCE_SNI), named)
    }

    @Test fun `only a host name counts as a server name`() {
        for (name in listOf(null, "", "192.0.2.1", "::1", "a\u0000.example", "a b.c", "a..b", "a".repeat(64))) {
            assertNull(measure(client(record(22, clientHello(name)))).domain, name)
        }
    }

    @Test fun `the server name comes before DNS, unless it may be a decoy`() {
        fun name(extensions: ByteArray, before: Scene.() -> Unit) =
            measure(hello(extensions), before = before).let { it.domain to it.domainSource }
        val unverified = "mail.example.com" to DomainSource.DOMAIN_SOURCE_UNVERIFIED_SNI
        val own = DomainSource.DOMAIN_SOURCE_OWN_DNS
        assertEquals("mail.example.com", name(ByteArray(0)) { resolve(MAIL, "real.example") }.first)
        assertEquals("real.example" to own, name(ENCRYPTED_HELLO) { resolve(MAIL, "real.example") })
        assertEquals(unverified, name(ENCRYPTED_HELLO) { })
        assertEquals(unverified, name(ENCRYPTED_HELLO) { resolve(CHAT, "real.example") })
        assertEquals(
            "mail.example.com" to own,
            name(ENCRYPTED_HELLO) { listOf("mail.example.com", "later.example").forEach { resolve(MAIL, it) } },
        )
    }

    @Test fun `a server name that anyone has resolved to the address is no decoy`() {
        val record = measure(hello(ENCRYPTED_HELLO), before = {
            resolve(MAIL, "older.example")
            resolve(CHAT, "mail.example.com")
        })
        assertEquals("mail.example.com" to DomainSource.DOMAIN_SOURCE_SNI, record.domain to record.domainSource)
    }

    @Test fun `reading stops at the byte limit, and the record is written then`() = with(Scene()) {
        val connection = checkNotNull(connect(MAIL))
        connection.stream(true, record(22, clientHello()))
        repeat(9) { connection.stream(true, record(23, ByteArray(16000))) }
        assertEquals(0, connection.wantedBytes())
        assertEquals("mail.example.com", records.poll(1, TimeUnit.MINUTES)?.domain)
        assertEquals(emptyList(), finish())
    }

    @Test fun `reading stops when the handshake is settled`() = with(Scene()) {
        val connection = checkNotNull(connect(MAIL))
        listOf(hello(), flight13, client(ENCRYPTED)).forEach { connection.stream(it.fromApp, it.bytes) }
        assertNotNull(records.poll(1, TimeUnit.MINUTES)?.tlsHandshakeUs)
        assertEquals(0, connection.wantedBytes())
        assertEquals(emptyList(), finish())
    }

    @Test fun `damaged handshakes read the same however they are split`() = forSeeds(3000) { random ->
        val flight12 = server(record(22, serverHello(0x0303) + certificates))
        val flights = listOf(hello(), flight12, flight13, client(ENCRYPTED))
        val script = flights.filter { random.nextInt(4) > 0 }.fold(ByteArray(0)) { all, flight ->
            val bytes = flight.bytes.copyOf()
            repeat(random.nextInt(3)) { bytes[random.nextInt(minOf(bytes.size, 120))] = random.nextInt(256).toByte() }
            all + words(bytes.size * 2 + if (flight.fromApp) 1 else 0) + bytes
        }
        TlsFuzzer.fuzzerTestOneInput(script)
    }
}
