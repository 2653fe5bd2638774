package org.pingless.measure

import org.pingless.measure.stun.StunMessage
import org.pingless.schema.Kind
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Any bytes as datagrams, and as the attributes of well-formed messages. A request has at most one record. */
internal object StunFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        val turns = turns(input).take(16)
        val records = assembled {
            val path = socket(MAIL, SERVER, 3478)
            turns.flatMap { (fromApp, bytes) ->
                StunMessage.beginsCheckOverTcp(bytes)
                listOf(bytes, stun(if (fromApp) BINDING else BINDING or ERROR, 1, bytes)).map {
                    if (fromApp) Event.Sent(path, it, at(10)) else Event.Received(path, it, at(10))
                }
            }
        }.filter { it.kind == Kind.KIND_STUN }
        val requests = turns.filter { it.first }.flatMap { listOf(it.second, stun(BINDING, 1, it.second)) }
            .mapNotNull(StunMessage::parse).filter { it.isRequest }
        assertEquals(requests.distinctBy { it.transaction }.size, records.size)
        assertTrue(records.all { it.rttUs == null || it.rttUs == it.waitUs }, "$records")
    }
}
