package org.pingless.measure

import org.pingless.measure.tls.TlsReader
import kotlin.test.assertEquals

/** Any bytes as both directions of a stream. They must read the same whole and a byte at a time. */
internal object TlsFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        val (whole, split) = listOf(false, true).map { isSplit ->
            val reader = TlsReader()
            turns(input).forEachIndexed { time, (fromApp, bytes) ->
                if (!isSplit) reader.add(fromApp, bytes, time.toLong())
                if (isSplit) for (byte in bytes) reader.add(fromApp, byteArrayOf(byte), time.toLong())
            }
            with(reader) {
                val results = listOf(firstByteNanos, handshakeNanos, negotiation.version, negotiation.resumption)
                listOf(negotiation.clientHello?.serverName, results.takeUnless { isMalformed })
            }
        }
        assertEquals(whole, split)
    }
}

/** Reads [input] as turns: two bytes for the length and, in their lowest bit, the direction; then the bytes. */
internal fun turns(input: ByteArray): List<Pair<Boolean, ByteArray>> = buildList {
    var at = 0
    while (at + 2 < input.size) {
        val header = (input[at].toInt() and 0xff shl 8) or (input[at + 1].toInt() and 0xff)
        val end = minOf(input.size, at + 2 + header / 2)
        add((header % 2 == 1) to input.copyOfRange(at + 2, end))
        at = end
    }
}
