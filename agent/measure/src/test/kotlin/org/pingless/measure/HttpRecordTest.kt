package org.pingless.measure

import org.pingless.schema.DomainSource.DOMAIN_SOURCE_HTTP_HOST
import org.pingless.schema.DomainSource.DOMAIN_SOURCE_OWN_DNS
import java.util.concurrent.TimeUnit
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNull

class HttpRecordTest {
    private val request =
        "POST /a?b=c HTTP/1.1\r\nX-Host: no.example\r\nHost: Mail.Example.com\r\n\r\nHost: b.example\r\n"

    /** Also checks that the record is the same when the bytes come one at a time. */
    private fun measure(request: String, before: Scene.() -> Unit = {}) = listOf(Int.MAX_VALUE, 1).map { size ->
        recordsOf {
            before()
            val connection = checkNotNull(connect(socket(MAIL, SERVER, 8080)))
            request.chunked(size).forEach { connection.stream(true, it.toByteArray()) }
        }.single { it.port == 8080 }.copy(timeMs = 0)
    }.distinct().single()

    private fun withHost(value: String) = "GET / HTTP/1.0\r\nHost:$value\r\n\r\n"

    @Test fun `the Host header names the connection, and nothing else of the request shows`() {
        val named = measure("").copy(domain = "mail.example.com", domainSource = DOMAIN_SOURCE_HTTP_HOST)
        assertEquals(named, measure(request))
        assertEquals(named, measure("OPTIONS * HTTP/1.1\nhOST: mail.example.com\n"))
        for (value in listOf("mail.example.com", "\t mail.example.com:8080 ", " MAIL.example.com.:")) {
            assertEquals(named, measure(withHost(value)), value)
        }
    }

    @Test fun `only a host name counts`() {
        val values = listOf("", "192.0.2.1", "192.0.2.1:80", "[::1]", "[2001:db8::1]:80", "me:secret@a.example")
        for (value in values + listOf("a.example/path", "a.example b.example", "é.example", "a.".repeat(200) + "b")) {
            assertNull(measure(withHost(" $value")).domain, value)
        }
    }

    @Test fun `a header that is cut short, in a body or of another protocol is none`() {
        val requests = listOf(
            "GET / HTTP/1.1\r\nHost: mail.exam",
            "POST / HTTP/1.0\r\n\r\nHost: a.example\r\n",
            "GET / HTTP/1.1\r\nHos\r\n Host: a.example\r\nHostname: a.example\r\n",
            "OPTIONS * RTSP/1.0\r\nHost: a.example\r\n",
            "GET /\r\nHost: a.example\r\n",
            "GET /${"a".repeat(Connection.MAX_REQUEST_BYTES)} HTTP/1.1\r\nHost: a.example\r\n",
        )
        for (request in requests) assertNull(measure(request).domain, request.take(60))
    }

    @Test fun `a connection to a proxy keeps the proxy's name`() {
        for (line in listOf("GET http://a.example/ HTTP/1.1", "CONNECT a.example:443 HTTP/1.1")) {
            val record = measure("$line\r\nHost: a.example\r\n\r\n") { resolve(MAIL, "proxy.example") }
            assertEquals("proxy.example", record.domain)
        }
    }

    @Test fun `the header comes before DNS, unless the app's own look-up says the same`() {
        fun name(owner: Owner, resolved: String) =
            measure(request) { resolve(owner, resolved) }.let { it.domain to it.domainSource }
        assertEquals("mail.example.com" to DOMAIN_SOURCE_HTTP_HOST, name(MAIL, "other.example"))
        assertEquals("mail.example.com" to DOMAIN_SOURCE_HTTP_HOST, name(CHAT, "mail.example.com"))
        assertEquals("mail.example.com" to DOMAIN_SOURCE_OWN_DNS, name(MAIL, "mail.example.com"))
    }

    @Test fun `reading stops at the header, or at the server's first byte`() = with(Scene()) {
        val named = checkNotNull(connect(MAIL)).apply { stream(true, request.toByteArray()) }
        assertEquals("mail.example.com", records.poll(1, TimeUnit.MINUTES)?.domain)
        val answered = checkNotNull(connect(MAIL)).apply { stream(true, "GET / HTTP/1.1\r\n".toByteArray()) }
        answered.stream(false, "Host: a.example\r\n".toByteArray())
        assertEquals(listOf(0, 0), listOf(named, answered).map { it.wantedBytes() })
        assertNull(finish().single().domain)
    }

    @Test fun `damaged requests read the same however they are split`() = forSeeds(3000) { random ->
        val bytes = request.toByteArray()
        val telling = "\r\n :/H".toByteArray() + random.nextBytes(3)
        repeat(random.nextInt(4)) { bytes[random.nextInt(bytes.size)] = telling.random(random) }
        HttpFuzzer.fuzzerTestOneInput(bytes)
    }
}
