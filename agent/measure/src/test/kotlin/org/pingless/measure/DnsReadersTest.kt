package org.pingless.measure

import java.net.InetAddress
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNotNull
import kotlin.test.assertNull

class DnsReadersTest {
    @Test
    fun `an answer is read as it was built`() = forSeeds(1000) { random ->
        val domain = List(random.nextInt(1, 4)) {
            String(CharArray(random.nextInt(1, 64)) { "aZ09-_".random(random) })
        }.joinToString(".")
        val addresses = Array(random.nextInt(5)) {
            InetAddress.getByAddress(random.nextBytes(if (random.nextBoolean()) 4 else 16))
        }
        val (id, type) = List(2) { random.nextInt(65536) }
        val code = random.nextInt(16)
        val truncated = random.nextBoolean()
        val alias = "cdn.example".takeIf { random.nextBoolean() }
        val flags = code + if (truncated) 0x200 else 0
        val bytes = answer(domain, *addresses, id = id, type = type, flags = flags, alias = alias)
        val message = assertNotNull(DnsMessage.parse(bytes))
        assertEquals(
            listOf(id, true, truncated, code, Question(domain.lowercase(), type), addresses.toList()),
            message.run { listOf(this.id, isAnswer, isTruncated, this.code, question, this.addresses) },
        )
    }

    @Test
    fun `odd bytes in a name are escaped`() {
        assertEquals("a\\010\\027\\255.example", DnsMessage.parse(query("a\n\u001b\u00ff.example"))?.question?.domain)
    }

    @Test
    fun `the error code includes the bits in the OPT record`() {
        assertEquals(16, DnsMessage.parse(words(1, 0x8180, 0, 0, 0, 1) + 0 + words(41, 1232, 0x0100, 0, 0))?.code)
    }

    @Test
    fun `other opcodes and less than a header are no message`() {
        assertNull(DnsMessage.parse(words(1, 0x2800, 0, 0, 0, 0)))
        assertNull(DnsMessage.parse(query("a.example").copyOf(11)))
    }

    @Test
    fun `a name that points to itself leaves only the header`() {
        val message = assertNotNull(DnsMessage.parse(words(7, 0x8180, 1, 0, 0, 0, 0xc00c, 1, 1)))
        assertEquals(listOf(7, null), listOf(message.id, message.question))
    }

    @Test
    fun `damaged messages never throw`() = forSeeds(10_000) { DnsFuzzer.fuzzerTestOneInput(it.damagedMessage()) }

    @Test
    fun `a stream gives the same messages however it is cut and its directions alternate`() = forSeeds(100) { random ->
        val sizes = listOf(0, 1, 127, 128, 255, 256, 700, 33_000)
        val messages = List(2) { List(random.nextInt(5)) { random.nextBytes(sizes.random(random)) } }
        val step = listOf(1, 2, 3, 500, 200_000).random(random)
        val pieces = messages.map { side -> ArrayDeque(side.flatMap { framed(it).toList() }.chunked(step)) }
        val stream = DnsStream()
        val found = List(2) { ArrayList<ByteArray>() }
        while (pieces.any { it.isNotEmpty() }) {
            val side = random.nextInt(2)
            found[side] += stream.add(side == 0, pieces[side].removeFirstOrNull()?.toByteArray() ?: continue)
        }
        for (side in 0..1) assertEquals(messages[side].map { it.toList() }, found[side].map { it.toList() })
    }
}
