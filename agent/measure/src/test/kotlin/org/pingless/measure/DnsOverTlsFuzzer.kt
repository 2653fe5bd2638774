package org.pingless.measure

import org.pingless.measure.dot.DnsRecord
import org.pingless.measure.dot.QueryPairing
import kotlin.test.assertTrue

/** Any sizes and pauses as TLS records. No query is given out twice, or with an answer that came before it. */
internal object DnsOverTlsFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        for (expectsTickets in listOf(false, true)) {
            val given = HashMap<DnsRecord<Int>, Int>()
            val pairing = QueryPairing<Int>(expectsTickets) { query, answer ->
                assertTrue(query.isQuery && checkNotNull(given.merge(query, 1, Int::plus)) <= query.messages)
                assertTrue(answer == null || (!answer.isQuery && answer.context > query.context))
            }
            var nanos = 0L
            input.map { it.toInt() and 0xff }.windowed(3, 3).forEachIndexed { index, (high, low, pause) ->
                nanos += pause * pause * MS / 4
                pairing.add(DnsRecord(high % 2 == 0, DnsRecord.MIN_SIZE + high / 16 * 256 + low, nanos, index))
            }
            pairing.settle()
            assertTrue(pairing.deadline == null)
        }
    }
}
