package org.pingless.relay.tcp

import org.pingless.relay.buffer.ChunkPool.Companion.CHUNK_SIZE
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.loop.SECOND
import org.pingless.relay.tcp.TcpConnection.State
import org.pingless.relay.wire.TcpSegment.Companion.ACK
import org.pingless.relay.wire.TcpSegment.Companion.FIN
import org.pingless.relay.wire.TcpSegment.Companion.RST
import org.pingless.relay.wire.TcpSegment.Companion.SYN
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Packet scripts, named by state and event. A script fails if the relay sends a segment that it does not expect. */
class TcpScriptTest {
    private class Script(options: SynOptions, chunks: Int) {
        val rig = Rig(chunks)
        val sent = ArrayList<Segment>()
        val flow = Flow(rig, options).apply { output = { sent += it } }
        val state get() = flow.connection.state

        /** The segments come in one drain of the TUN. */
        fun app(vararg segments: Segment) {
            expect()
            segments.forEach(flow::take)
            rig.endDrain()
        }

        fun server(count: Int, close: Boolean = false) {
            expect()
            flow.offered += count
            flow.ended = close
            flow.serve()
        }

        fun expect(vararg segments: Segment) = assertEquals(segments.toList(), takeSent())

        fun takeSent() = sent.toList().also { sent.clear() }

        /** Returns the milliseconds until the deadline, and lets it come. */
        fun timeOut(): Long {
            val waited = flow.deadline - rig.now
            rig.now = flow.deadline
            flow.onDeadline()
            return waited / MILLISECOND
        }

        fun keepAliveSilence(segment: Segment) = flow.connection.keepAliveSilence(flow.parsed(segment), rig.now)
    }

    private val synAck = Segment(0, 1, flags = SYN or ACK)

    private fun synReceived(options: SynOptions = SynOptions(), chunks: Int = 128, script: Script.() -> Unit) =
        with(Script(options, chunks)) {
            flow.accept()
            expect(synAck)
            script()
            expect()
            flow.close()
            assertEquals(0, rig.pool.used)
        }

    private fun established(
        options: SynOptions = SynOptions(),
        window: Int = 0xffff,
        chunks: Int = 128,
        script: Script.() -> Unit,
    ) = synReceived(options, chunks) {
        app(Segment(1, 1, window = window))
        script()
    }

    private fun data(vararg starts: Int) = starts.map { Segment(it, 1, 1000) }.toTypedArray()

    @Test
    fun `SYN-RECEIVED offers scaling and SACK only to an app that offered them`() {
        synReceived { assertEquals(SynOptions(1460, -1, false), flow.announced) }
        synReceived(SynOptions(shift = 0, sack = true)) { assertEquals(SynOptions(1460, 7, true), flow.announced) }
    }

    @Test
    fun `SYN-RECEIVED, ACK, leaves no deadline and nothing to send`() = established(SynOptions(shift = 7)) {
        assertEquals(State.ESTABLISHED, state)
        assertEquals(NEVER, flow.deadline)
    }

    @Test
    fun `SYN-RECEIVED, data and FIN, stand in for a lost ACK`() = synReceived {
        app(Segment(1, 1, 10, ACK or FIN))
        expect(Segment(1, 12))
        assertEquals(10, flow.uploaded)
    }

    @Test
    fun `SYN-RECEIVED, wrong or missing ACK, changes nothing`() = synReceived {
        app(Segment(1, 0, 10), Segment(1, 2, 10), Segment(1, 1, 10, flags = 0))
        assertEquals(State.SYN_RECEIVED, state)
        assertEquals(0, flow.uploaded)
    }

    @Test
    fun `SYN-RECEIVED, SYN again, repeats the SYN-ACK`() = synReceived {
        app(Segment(0, 0, flags = SYN))
        expect(synAck)
    }

    @Test
    fun `SYN-RECEIVED, server speaks first, waits for the ACK`() = synReceived {
        server(10)
        app(Segment(1, 1))
        expect(Segment(1, 1, 10))
    }

    @Test
    fun `SYN-RECEIVED, silence, backs off and gives up`() = synReceived {
        for (wait in listOf(100L, 200, 400, 800, 1600, 3200, 6400)) {
            assertEquals(wait, timeOut())
            expect(synAck)
        }
        timeOut()
        assertEquals(State.DECLINED, state)
    }

    @Test
    fun `SYN-RECEIVED, RST, tells a missing socket from an aborted one`() {
        for ((flags, expected) in listOf(RST to State.DECLINED, RST or ACK to State.RESET)) {
            synReceived {
                app(Segment(1, 1, flags = flags))
                assertEquals(expected, state)
            }
        }
    }

    @Test
    fun `ESTABLISHED, a drain of data, makes one write and one ACK`() = established {
        app(*data(1, 1001, 2001))
        expect(Segment(1, 3001))
        assertEquals(listOf(3000, 1, 0), listOf(flow.uploaded, flow.writes, rig.pool.peak))
    }

    @Test
    fun `ESTABLISHED, more segments than one write can take, are all delivered`() = established {
        app(*Array(300) { Segment(1 + it, 1, 1) })
        expect(Segment(1, 301))
    }

    @Test
    fun `ESTABLISHED, old and overlapping data, is delivered once`() = established {
        app(*data(1))
        expect(Segment(1, 1001))
        app(*data(1))
        expect(Segment(1, 1001))
        app(*data(501))
        expect(Segment(1, 1501))
        assertEquals(1500, flow.uploaded)
    }

    @Test
    fun `ESTABLISHED, data beyond a gap, is reported newest first and kept`() = established(SynOptions(sack = true)) {
        app(*data(4001))
        expect(Segment(1, 1, sacks = listOf(4001 to 5001)))
        app(*data(2001))
        expect(Segment(1, 1, sacks = listOf(2001 to 3001, 4001 to 5001)))
        app(*data(3001))
        expect(Segment(1, 1, sacks = listOf(2001 to 5001)))
        app(*data(1, 1001))
        expect(Segment(1, 5001))
    }

    @Test
    fun `ESTABLISHED, a gap while sending, is reported in a segment of its own`() =
        established(SynOptions(sack = true)) {
            flow.offered = 1000
            app(*data(1001))
            expect(Segment(1, 1, 1000), Segment(1001, 1, sacks = listOf(1001 to 2001)))
        }

    @Test
    fun `ESTABLISHED, data beyond the window, is cut off`() = established {
        flow.room = 0
        app(Segment(1, 1, 60_000), Segment(60_001, 1, 10_000, ACK or FIN))
        expect(Segment(1, 65_536, window = 0))
        app(Segment(65_536, 1, 1))
        expect(Segment(1, 65_536, window = 0))
        app(Segment(200_000, 1, 1))
        expect(Segment(1, 65_536, window = 0))
    }

    @Test
    fun `ESTABLISHED, the server reads, opens the window by no less than a segment`() = established {
        flow.room = 0
        app(Segment(1, 1, 65_535))
        expect(Segment(1, 65_536, window = 0))
        flow.makeRoom(1459)
        expect()
        flow.makeRoom(1)
        expect(Segment(1, 65_536, window = 1460))
    }

    @Test
    fun `ESTABLISHED, the server reads, opens a window that is about one segment wide`() =
        established(SynOptions(mss = 65_495, linkMss = 65_495)) {
            flow.room = 0
            app(Segment(1, 1, 65_000))
            expect(Segment(1, 65_001, window = 535))
            flow.makeRoom(65_000)
            expect(Segment(1, 65_001))
        }

    @Test
    fun `ESTABLISHED, no memory for what the server left, acknowledges only what was written`() =
        established(chunks = 1) {
            flow.room = 1500
            app(*data(1, 1001, 2001))
            expect(Segment(1, 1501, window = 0))
            flow.makeRoom(10_000)
            expect(Segment(1, 1501))
        }

    @Test
    fun `ESTABLISHED, no memory for a segment that spans the gap, takes enough to close the gap`() =
        established(chunks = 2) {
            app(*data(1001))
            expect(Segment(1, 1, window = 32_768))
            app(Segment(1, 1, 20_000))
            expect(Segment(1, 2001))
            app(Segment(1, 1, 20_000))
            expect(Segment(1, 20_001))
        }

    @Test
    fun `ESTABLISHED, a resend during a drain, does not acknowledge staged bytes`() =
        established(SynOptions(sack = true), chunks = 1) {
            server(2000)
            expect(Segment(1, 1, 1000, window = 32768), Segment(1001, 1, 1000, window = 32768))
            flow.room = 0
            app(Segment(1, 1, 500), Segment(501, 1, sacks = listOf(1001 to 2001)))
            expect(Segment(1, 1, 1000, window = 32768), Segment(2001, 1, window = 0))
        }

    @Test
    fun `ESTABLISHED, scaling, applies to both windows`() = established(SynOptions(shift = 3), window = 250) {
        server(5000)
        val window = 128 * 1460 shr 7
        expect(Segment(1, 1, 1000, window = window), Segment(1001, 1, 1000, window = window))
    }

    @Test
    fun `ESTABLISHED, timestamps, echo the newest that came in order`() = established(SynOptions(timestamps = true)) {
        app(Segment(1, 1, 10, timestamp = 5))
        expect(Segment(1, 11, timestamp = 5))
        app(Segment(21, 1, 10, timestamp = 7), Segment(1, 1, 10, timestamp = 4))
        expect(Segment(1, 11, timestamp = 5))
        app(Segment(11, 1, 10, timestamp = 8))
        expect(Segment(1, 31, timestamp = 8))
        server(1000)
        expect(Segment(1, 31, 988, timestamp = 8), Segment(989, 31, 12, timestamp = 8))
    }

    private fun Script.serverAcknowledges(count: Int) {
        expect()
        flow.confirmed = count
        flow.serve()
    }

    @Test
    fun `ESTABLISHED, data that the server has not acknowledged, is acknowledged only as it does`() = established {
        flow.flight = 5000
        serverAcknowledges(0)
        app(*data(1, 1001))
        app(*data(1))
        assertEquals(2000, flow.uploaded)
        server(10)
        expect(Segment(1, 1, 10, window = 5000))
        serverAcknowledges(1000)
        expect(Segment(11, 1001, window = 5000))
    }

    @Test
    fun `ESTABLISHED, more in flight than the relay could hold, widens the window without an acknowledgement`() =
        established(SynOptions(shift = 7)) {
            serverAcknowledges(0)
            app(*Array(100) { Segment(1 + 1000 * it, 1, 1000) })
            expect(Segment(1, 1, window = (100_000 + 128 * 1460) shr 7))
        }

    @Test
    fun `ESTABLISHED, a gap, has all that is here acknowledged ahead of the server`() =
        established(SynOptions(sack = true)) {
            serverAcknowledges(0)
            app(*data(1, 2001))
            expect(Segment(1, 1001, sacks = listOf(2001 to 3001)))
            app(*data(1001))
            expect(Segment(1, 3001))
            app(*data(3001))
        }

    @Test
    fun `ESTABLISHED, a needless retransmission, leaves the first copy's timestamp as the echo`() =
        established(SynOptions(timestamps = true)) {
            serverAcknowledges(0)
            app(Segment(1, 1, 10, timestamp = 5))
            app(Segment(1, 1, 10, timestamp = 205))
            serverAcknowledges(10)
            expect(Segment(1, 11, timestamp = 5))
        }

    @Test
    fun `ESTABLISHED, RST in answer to an acknowledgement that lags, counts`() = established {
        serverAcknowledges(0)
        app(*data(1, 1001))
        app(Segment(1, 0, flags = RST))
        assertEquals(State.RESET, state)
    }

    @Test
    fun `LAST-ACK of the app, waits for the server to have the last bytes`() = established {
        server(0, close = true)
        expect(Segment(1, 1, flags = ACK or FIN))
        serverAcknowledges(0)
        app(Segment(1, 2, 10, ACK or FIN))
        assertEquals(State.ESTABLISHED, state)
        serverAcknowledges(10)
        expect(Segment(2, 12))
        assertEquals(State.FINISHED, state)
    }

    @Test
    fun `ESTABLISHED, a window below one segment, takes a second small message without an ACK`() =
        established(window = 900) {
            server(100)
            expect(Segment(1, 1, 100))
            server(100)
            expect(Segment(101, 1, 100))
        }

    @Test
    fun `ESTABLISHED, the pool fills during a read, stops reading and loses nothing`() =
        established(SynOptions(shift = 7), chunks = 4) {
            server(10 * CHUNK_SIZE)
            assertEquals(flow.downloaded, takeSent().sumOf { it.length })
            assertEquals(0, flow.connection.sender.space())
        }

    @Test
    fun `ESTABLISHED, ACK of what was never sent, is answered and its data dropped`() = established {
        app(Segment(1, 2, 10))
        expect(Segment(1, 1))
    }

    @Test
    fun `ESTABLISHED, old ACK, does not move the window`() = established {
        server(1000)
        expect(*data(1))
        app(Segment(1, 1001), Segment(1, 1, window = 0))
        server(1000)
        expect(*data(1001))
    }

    @Test
    fun `ESTABLISHED, SYN, draws an ACK`() = established {
        app(Segment(0, 0, flags = SYN))
        expect(Segment(1, 1))
    }

    @Test
    fun `ESTABLISHED, RST, counts only inside the window`() = established {
        app(Segment(-5, 0, flags = RST), Segment(70_000, 0, flags = RST))
        assertEquals(State.ESTABLISHED, state)
        app(Segment(1, 0, flags = RST))
        assertEquals(State.RESET, state)
        assertEquals(NEVER, flow.connection.deadline)
    }

    @Test
    fun `ESTABLISHED, abort, sends one RST`() = established {
        repeat(2) { flow.connection.reset() }
        expect(Segment(1, 1, flags = RST or ACK, window = 0))
    }

    @Test
    fun `ESTABLISHED, third duplicate ACK, resends once, and a partial ACK goes on`() = established {
        server(5000)
        expect(*data(1, 1001, 2001, 3001, 4001))
        app(Segment(1, 1), Segment(1, 1))
        app(Segment(1, 1))
        expect(*data(1, 1001))
        app(Segment(1, 1))
        app(Segment(1, 4001))
        expect(*data(4001))
    }

    @Test
    fun `ESTABLISHED, window updates and data, are no duplicate ACKs`() = established {
        server(3000)
        takeSent()
        app(*Array(4) { Segment(1, 1, window = 5000 + it) })
        app(*Array(4) { Segment(1 + it, 1, 1, window = 5003) })
        expect(Segment(3001, 5))
    }

    @Test
    fun `ESTABLISHED, SACK, resends the gap once, and a D-SACK nothing`() = established(SynOptions(sack = true)) {
        server(4000)
        takeSent()
        app(Segment(1, 1001, sacks = listOf(1 to 1001)))
        app(Segment(1, 1001, sacks = listOf(2001 to 3001)))
        expect(*data(1001))
        app(Segment(1, 1001, sacks = listOf(2001 to 4001)))
    }

    @Test
    fun `ESTABLISHED, timeout, outwaits a delayed ACK only where one may come`() {
        for ((size, wait) in listOf(1000 to 250L, 3000 to 20L)) {
            established {
                server(size)
                takeSent()
                assertEquals(wait, timeOut())
                expect(*data(1))
            }
        }
    }

    @Test
    fun `ESTABLISHED, minutes of silence, end in a reset`() = established {
        server(1000)
        repeat(15) { timeOut() }
        assertEquals(Segment(1001, 1, flags = RST or ACK, window = 0), takeSent().last())
        assertTrue(rig.now in 100 * SECOND..600 * SECOND)
    }

    @Test
    fun `ESTABLISHED, zero window, is probed for as long as the app answers`() = established(window = 0) {
        server(10)
        val waits = List(40) {
            timeOut().also {
                expect(Segment(0, 1))
                app(Segment(1, 1, window = 0))
            }
        }
        assertEquals(listOf(250L, 500, 30_000), waits.take(2) + waits.last())
        assertEquals(0, rig.pool.used)
        app(Segment(1, 1))
        expect(Segment(1, 1, 10))
    }

    @Test
    fun `ESTABLISHED, window shut on bytes in flight, keeps ACKs inside it and resends when it opens`() = established {
        server(3000)
        takeSent()
        app(Segment(1, 1001, 5, window = 0))
        expect(Segment(1001, 6))
        app(Segment(6, 1001))
        expect(Segment(1001, 6, 1000), Segment(2001, 6, 1000))
    }

    @Test
    fun `ESTABLISHED, keep-alive, is answered and its byte dropped`() = established {
        for (probe in listOf(Segment(0, 1), Segment(0, 1, 1))) {
            rig.now += 45 * SECOND
            assertEquals(45 * SECOND, keepAliveSilence(probe))
            app(probe)
            expect(Segment(1, 1))
        }
    }

    @Test
    fun `ESTABLISHED, keep-alive, is told from a window probe, also after an upload that filled the window`() =
        established {
            flow.room = 0
            app(Segment(1, 1, 65_535))
            val probe = Segment(65_535, 1)
            fun silences() = List(2) {
                takeSent()
                rig.now += SECOND
                keepAliveSilence(probe).also { app(probe) }
            }
            assertEquals(listOf(0L, 0), silences())
            flow.makeRoom(65_535)
            assertEquals(listOf(0, SECOND), silences())
            takeSent()
        }

    @Test
    fun `ESTABLISHED, FIN beyond a gap, waits for the gap`() = established {
        app(Segment(1001, 1, flags = ACK or FIN))
        expect(Segment(1, 1))
        app(*data(1))
        expect(Segment(1, 1002))
    }

    @Test
    fun `CLOSE-WAIT, the server goes on, and its FIN ends the connection`() = established {
        app(Segment(1, 1, flags = ACK or FIN))
        expect(Segment(1, 2))
        app(Segment(1, 1, flags = ACK or FIN))
        expect(Segment(1, 2))
        server(10, close = true)
        expect(Segment(1, 2, 10, ACK or FIN))
        app(Segment(2, 11))
        timeOut()
        expect(Segment(11, 2, flags = ACK or FIN))
        app(Segment(2, 12))
        assertEquals(State.FINISHED, state)
    }

    @Test
    fun `CLOSE-WAIT, data beyond the FIN, is neither delivered nor reported`() = established(SynOptions(sack = true)) {
        app(Segment(2, 1, 10), Segment(1, 1, flags = ACK or FIN))
        expect(Segment(1, 2))
        app(Segment(2, 1, 10))
        expect(Segment(1, 2))
        assertEquals(0, flow.uploaded)
    }

    @Test
    fun `CLOSE-WAIT, two deadlines at once, are both served`() = established {
        app(Segment(1, 1, flags = ACK or FIN))
        expect(Segment(1, 2))
        server(10)
        expect(Segment(1, 2, 10))
        rig.now += 100 * SECOND
        flow.onDeadline()
        expect(Segment(1, 2, 10), Segment(0, 2))
    }

    @Test
    fun `CLOSE-WAIT, silence, asks whether the socket is still there`() = established {
        app(Segment(1, 1, flags = ACK or FIN))
        expect(Segment(1, 2))
        assertEquals(70_000, timeOut())
        expect(Segment(0, 2))
        app(Segment(2, 0, flags = RST))
        assertEquals(State.RESET, state)
    }

    @Test
    fun `FIN-WAIT-2, the app goes on, and its bytes outlive the connection`() = established {
        server(0, close = true)
        expect(Segment(1, 1, flags = ACK or FIN))
        app(Segment(1, 2))
        assertEquals(NEVER, flow.deadline)
        flow.room = 0
        app(Segment(1, 2, 535, ACK or FIN))
        expect(Segment(2, 537, window = 65_000))
        assertEquals(State.FINISHED, state)
        flow.makeRoom(1000)
        assertEquals(535, flow.uploaded)
    }

    @Test
    fun `CLOSING, crossed FINs, finish once ours is acknowledged`() = established {
        server(0, close = true)
        expect(Segment(1, 1, flags = ACK or FIN))
        app(Segment(1, 1, flags = ACK or FIN))
        expect(Segment(2, 2))
        assertEquals(State.ESTABLISHED, state)
        app(Segment(2, 2))
        assertEquals(State.FINISHED, state)
    }
}
