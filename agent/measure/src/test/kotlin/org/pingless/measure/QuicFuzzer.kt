package org.pingless.measure

import org.pingless.schema.Kind
import kotlin.test.assertTrue

/** Any bytes as datagrams, and as the frames of authentic Initials, which a fuzzer could not forge by itself. */
internal object QuicFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        val records = assembled {
            val path = socket(MAIL, SERVER, 443)
            turns(input).take(16).flatMapIndexed { index, (fromApp, bytes) ->
                val frames = bytes.copyOf(bytes.size.coerceIn(4, 4000))
                listOf(bytes, if (fromApp) clientInitial(frames, index) else serverInitial(frames)).map {
                    if (fromApp) Event.Sent(path, it, at(10)) else Event.Received(path, it, at(10))
                }
            }
        }.filter { it.kind != Kind.KIND_STUN }
        assertTrue(records.size <= 1 && records.all { it.kind == Kind.KIND_QUIC }, "$records")
    }
}
