package org.pingless.measure

import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Any bytes as a DNS message and as a stream of them. */
internal object DnsFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        val domain = DnsMessage.parse(input)?.question?.domain
        if (domain != null) assertTrue(domain.isNotEmpty() && domain.all { it in '!'..'~' && it !in 'A'..'Z' }, domain)
        val whole = DnsStream().add(true, input)
        val stream = DnsStream()
        assertEquals(whole.map { it.toList() }, input.flatMap { stream.add(true, byteArrayOf(it)) }.map { it.toList() })
    }
}
