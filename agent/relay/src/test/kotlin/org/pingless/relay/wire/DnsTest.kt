package org.pingless.relay.wire

import org.pingless.relay.forSeeds
import org.pingless.relay.oneOf
import org.pingless.relay.relayMemory
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

/** Each message lies in memory that ends where it ends, so that reading past it throws. */
class DnsTest {
    private fun query(labels: List<String>, flags: Int = 0x0100) = words(7, flags, 1, 0, 0, 0) +
        labels.flatMap { listOf(it.length.toByte()) + it.toByteArray().toList() } + 0 + words(1, 1)

    private fun questionSize(bytes: ByteArray) = Dns.questionSize(relayMemory(bytes.size).put(bytes), 0, bytes.size)

    private fun isLocal(bytes: ByteArray) = Dns.asksForLocalName(relayMemory(bytes.size).put(bytes), 0, bytes.size)

    @Test
    fun `a question ends where it was written to, whatever follows, and a cut one is none`() =
        forSeeds(2000) { random ->
            val query = query(List(random.nextInt(4)) { "x".repeat(random.nextInt(1, 64)) })
            assertEquals(query.size, questionSize(query + random.nextBytes(random.nextInt(20))))
            assertEquals(0, questionSize(query.copyOf(random.nextInt(query.size))))
        }

    @Test
    fun `answers, updates, overlong names and a tunnel's packets are no queries`() {
        val wireGuard = byteArrayOf(4, 0, 0, 0) + ByteArray(60) { 0x5a }
        val others = listOf(0x8180, 0x2800).map { query(listOf("a"), flags = it) } +
            listOf(query(listOf("x".repeat(64))), query(List(4) { "x".repeat(63) }), wireGuard)
        assertEquals(List(5) { 0 }, others.map(::questionSize))
    }

    @Test
    fun `only a name under local is local`() {
        for (name in listOf("nas.local", "Printer._ipp._tcp.LOCAL")) assertTrue(isLocal(query(name.split('.'))), name)
        for (name in listOf("local", "nas.local.example", "nas.notlocal", "nas.locals", "nas.lokal")) {
            assertFalse(isLocal(query(name.split('.'))), name)
        }
    }

    @Test
    fun `damaged messages never make the reader leave them`() = forSeeds(20_000) { random ->
        val bytes = query(listOf("nas", "local")).let { it.copyOf(random.oneOf(it.size, random.nextInt(1, 60))) }
        repeat(random.nextInt(3)) { bytes[random.nextInt(bytes.size)] = random.oneOf(0, 5, random.nextInt()).toByte() }
        assertTrue(questionSize(bytes) <= bytes.size)
        assertTrue(!isLocal(bytes) || questionSize(bytes) > 0)
    }
}
