package org.pingless.relay.tcp

import org.pingless.relay.chance
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.SECOND
import org.pingless.relay.nextSequence
import org.pingless.relay.oneOf
import org.pingless.relay.tcp.TcpConnection.State
import org.pingless.relay.wire.TcpSegment.Companion.RST
import java.util.PriorityQueue
import kotlin.random.Random
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

/** Apps, the link, the relay's connections and their servers, in virtual time. */
internal class Simulation(
    val random: Random,
    chunks: Int,
    private val loss: Double = 0.0,
    private val duplication: Double = 0.0,
    private val reordering: Double = 0.0,
    val shrinking: Double = 0.0,
) {
    private class Event(val at: Long, val order: Long, val action: () -> Unit)

    val rig = Rig(chunks)
    val transfers = ArrayList<Transfer>()
    private val events = PriorityQueue(compareBy<Event>({ it.at }, { it.order }))
    private var scheduled = 0L
    private val tun = ArrayList<Pair<Transfer, Segment>>()

    fun after(delay: Long, action: () -> Unit) {
        events += Event(rig.now + delay, scheduled++, action)
    }

    /** Mostly a moment, and now and then long enough for timers to run out. */
    fun pause() = random.nextLong(if (random.chance(0.05)) 3 * SECOND else 2 * MILLISECOND)

    /** Returns when nothing is left to happen, so a deadline that renews itself for ever fails the run. */
    fun run() {
        while (true) {
            val flow = transfers.minBy { it.flow.deadline }.flow
            val next = minOf(flow.deadline, events.peek()?.at ?: NEVER)
            if (next == NEVER) return
            assertTrue(next < 6 * 3600 * SECOND, "it never comes to rest")
            rig.now = next
            if (next == flow.deadline) flow.onDeadline() else events.remove().action()
            assertTrue(flow.deadline > rig.now, "a deadline that has passed")
        }
    }

    /** With [closing], each side sends its FIN right behind its last byte; otherwise they wait for [Transfer.close]. */
    fun open(closing: Boolean, scale: Int = 1, bulk: Boolean = false) {
        val linkMss = random.oneOf(1220, 1460, 9960, 65495)
        val options = SynOptions(
            mss = if (bulk) linkMss else random.oneOf(0, 536, 1400, linkMss, linkMss),
            shift = if (bulk) 7 else random.oneOf(-1, 0, 2, 7),
            sack = random.nextBoolean(),
            linkMss = linkMss,
            timestamps = random.nextBoolean(),
            appIsn = random.nextSequence(20_000),
            relayIsn = random.nextSequence(20_000),
        )
        val sizes = List(2) { if (bulk) 200_000 else random.nextInt(random.oneOf(2, 3000, 50_000, 200_000)) * scale }
        val buffer = if (bulk) 1 shl 20 else random.oneOf(1500, 8192, 65535, 1 shl 20)
        transfers += Transfer(options, sizes[0], sizes[1], buffer, closing)
    }

    private fun carry(arrive: () -> Unit) = repeat(if (random.chance(duplication)) 2 else 1) {
        val delay = LINK_DELAY + if (random.chance(reordering)) random.nextLong(5 * MILLISECOND) else 0
        if (!random.chance(loss)) after(delay, arrive)
    }

    private fun drain() {
        tun.forEach { (transfer, segment) -> transfer.onSegment(segment) }
        tun.clear()
        rig.endDrain()
    }

    inner class Transfer(
        options: SynOptions,
        private val up: Int,
        private val down: Int,
        buffer: Int,
        closing: Boolean,
    ) {
        val flow = Flow(rig, options, salt = transfers.size)
        val app = ModelApp(this@Simulation, options, buffer) { segment ->
            carry {
                if (tun.isEmpty()) after(LINK_DELAY, ::drain)
                tun += this to segment
            }
        }

        init {
            flow.output = { segment ->
                assertFalse(segment.has(RST), "the relay gave up")
                carry { app.onSegment(segment, checkNotNull(flow.announced)) }
            }
            flow.room = random.oneOf(0, 5000, Int.MAX_VALUE)
            flow.accept()
            inPieces(up) { count, last -> app.write(count, close = last && closing) }
            inPieces(up) { count, _ -> flow.makeRoom(count) }
            // A server that is slow to acknowledge makes the app send again, which a clean link must not.
            if (loss > 0 && random.nextBoolean()) {
                flow.confirmed = 0
                inPieces(up) { count, _ ->
                    flow.confirmed = flow.confirmed?.plus(count)
                    flow.serve()
                }
            }
            inPieces(down) { count, last ->
                flow.offered += count
                flow.ended = last && closing
                flow.serve()
            }
        }

        fun onSegment(segment: Segment) {
            if (flow.connection.isOpen) return flow.take(segment)
            // TIME-WAIT is not the connection's job.
            if (segment.seq <= up + 1) carry { app.onSegment(Segment(down + 2, up + 2), checkNotNull(flow.announced)) }
        }

        fun close() {
            after(pause()) { app.write(0, close = true) }
            after(pause()) {
                flow.ended = true
                flow.serve()
            }
        }

        fun assertDelivered() {
            assertEquals(up, flow.uploaded, "bytes at the server")
            assertEquals(down, app.read, "bytes at the app")
        }

        fun assertFinished() {
            assertDelivered()
            assertEquals(State.FINISHED, flow.connection.state)
            assertTrue(flow.isClosed && app.isFinished)
        }

        private fun inPieces(total: Int, action: (count: Int, last: Boolean) -> Unit) {
            after(pause()) {
                val count = minOf(total, 1 + random.nextInt(random.oneOf(100, 20_000, 400_000)))
                action(count, count == total)
                if (count < total) inPieces(total - count, action)
            }
        }
    }

    private companion object {
        const val LINK_DELAY = 50_000L
    }
}
