package org.pingless.relay.tcp

import org.pingless.relay.Choices
import org.pingless.relay.loop.NEVER
import org.pingless.relay.wire.TcpSegment.Companion.ACK
import org.pingless.relay.wire.TcpSegment.Companion.FIN
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Two connections on a small pool, given any segments and events. [Flow] checks all that comes out. */
internal object TcpFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        val choices = Choices(input)
        val rig = Rig(chunks = choices.oneOf(1, 4, 12))
        val flows = List(2) { Flow(rig, options(choices), salt = it).apply { accept() } }
        while (choices.remain) {
            val step = choices.byte()
            val flow = flows[step and 1]
            if (step < 160) {
                flow.take(segment(choices, flow))
                continue
            }
            rig.endDrain()
            when (step shr 1 and 7) {
                0 -> flow.room = 0
                1, 2 -> flow.makeRoom(choices.short())
                3, 4 -> if (!flow.ended) flow.offered += choices.short()
                5 -> if (step > 240) flow.ended = true
                else -> wake(rig, flow)
            }
            flow.serve()
        }
        rig.endDrain()
        flows.forEach { it.close() }
        assertEquals(0, rig.pool.used)
    }

    private fun wake(rig: Rig, flow: Flow) {
        if (flow.deadline == NEVER) return
        rig.now = maxOf(rig.now, flow.deadline)
        flow.onDeadline()
        assertTrue(flow.deadline > rig.now, "a deadline that has passed")
    }

    private fun options(choices: Choices) = SynOptions(
        mss = choices.oneOf(1460, 0, 1, 536, 0xffff),
        shift = choices.oneOf(-1, 0, 7, 14),
        sack = choices.oneOf(true, false),
        linkMss = choices.oneOf(1220, 9960, 65495),
        timestamps = choices.oneOf(true, false),
        appIsn = choices.oneOf(0, Int.MIN_VALUE) - choices.short(),
        relayIsn = choices.oneOf(0, Int.MIN_VALUE) - choices.short(),
    )

    private fun segment(choices: Choices, flow: Flow): Segment {
        fun near(number: Int) = number + when (choices.byte()) {
            in 0..127 -> 0
            in 128..191 -> choices.byte().toByte().toInt()
            in 192..247 -> choices.short().toShort().toInt()
            else -> choices.int()
        }
        val sent = flow.connection.sender.sndNxt - flow.iss
        return Segment(
            seq = near(flow.connection.receiver.acknowledgement - flow.irs),
            ack = near(sent - choices.oneOf(0, flow.connection.sender.queue.size)),
            length = choices.oneOf(0, 1, 0xff, 0xfff, 0x7fff) and choices.short(),
            flags = when (choices.byte()) {
                in 0..247 -> ACK
                in 248..251 -> ACK or FIN
                else -> choices.byte()
            },
            window = choices.oneOf(0xffff, 0xffff, 0, 1, 1000),
            sacks = List(choices.oneOf(0, 0, 0, 1, 4)) { near(sent) to near(sent) },
        )
    }
}
