package org.pingless.relay.tcp

import org.pingless.relay.chance
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.SECOND
import org.pingless.relay.oneOf
import org.pingless.relay.wire.TcpSegment.Companion.ACK
import org.pingless.relay.wire.TcpSegment.Companion.FIN
import org.pingless.relay.wire.TcpSegment.Companion.SYN
import java.util.BitSet
import kotlin.test.assertTrue

/**
 * An app and its kernel's TCP, from SYN-SENT on. It shares no code with the relay, and counts from 0 so that it cannot
 * share a mistake about wrapping. It never resends what was acknowledged, even selectively, so a false
 * acknowledgement leaves a hole in the stream.
 */
internal class ModelApp(
    private val world: Simulation,
    private val options: SynOptions,
    private val buffer: Int,
    private val output: (Segment) -> Unit,
) {
    private val random = world.random
    private var peer: SynOptions? = null

    private var written = 0
    private var closed = false
    private var unacknowledged = 1
    private var next = 1
    private var highest = 1
    private var peerEdge = 1
    private val sacked = BitSet()
    private var timer = 0
    private var timerIsSet = false
    private var timeout = MIN_TIMEOUT

    private val shift = maxOf(0, options.shift)
    private val ackDelay = random.oneOf(0, 40, 200) * MILLISECOND
    private val arrived = BitSet()
    private var finAt = -1
    private var expected = 1
    private var lastAck = 1
    private var edge = 1
    private var isReading = false

    var read = 0
        private set
    var retransmissions = 0
        private set

    private val sendEnd get() = 1 + written + if (closed) 1 else 0
    private val hasFin get() = finAt in 0 until expected
    private val unread get() = expected - 1 - read - if (hasFin) 1 else 0
    val isFinished get() = closed && unacknowledged == sendEnd && hasFin

    fun write(count: Int, close: Boolean) {
        written += count
        closed = close
        transmit()
    }

    fun onSegment(segment: Segment, announced: SynOptions) {
        if (segment.has(SYN)) {
            if (peer == null) peerEdge = 1 + segment.window
            peer = announced
            acknowledge()
        } else if (peer != null) {
            onAcknowledgement(segment, maxOf(0, announced.shift))
            receive(segment)
        }
        transmit()
    }

    private fun onAcknowledgement(segment: Segment, peerShift: Int) {
        assertTrue(segment.ack <= highest && segment.sacks.all { it.second <= highest }, "never sent: $segment")
        if (segment.ack < unacknowledged) return
        if (segment.ack > unacknowledged || (peerEdge <= unacknowledged && segment.window > 0)) {
            timerIsSet = false
            timeout = MIN_TIMEOUT
        }
        unacknowledged = segment.ack
        next = maxOf(next, unacknowledged)
        peerEdge = segment.ack + (segment.window shl peerShift)
        segment.sacks.forEach { (from, to) -> sacked.set(from, to) }
    }

    private fun transmit() {
        val mss = minOf(peer?.mss ?: return, if (options.mss == 0) 536 else options.mss)
        while (true) {
            next = sacked.nextClearBit(next)
            val limit = minOf(sendEnd, peerEdge, sacked.nextSetBit(next).takeIf { it > 0 } ?: sendEnd)
            if (next >= limit) break
            val length = minOf(mss, minOf(limit, 1 + written) - next)
            val fin = closed && next + length == 1 + written && limit == sendEnd
            if (next < highest) retransmissions++
            send(next, length, if (fin) ACK or FIN else ACK)
            next += length + if (fin) 1 else 0
            highest = maxOf(highest, next)
        }
        if (timerIsSet || unacknowledged == sendEnd) return
        timerIsSet = true
        val mine = ++timer
        world.after(timeout) { if (timerIsSet && timer == mine) onTimeout() }
    }

    private fun onTimeout() {
        timerIsSet = false
        timeout = minOf(2 * timeout, 10 * SECOND)
        next = unacknowledged
        if (peerEdge <= unacknowledged) send(unacknowledged - 1, 0, ACK)
        transmit()
    }

    private fun receive(segment: Segment) {
        if (segment.end == segment.seq) {
            if (segment.seq < expected) acknowledge()
            return
        }
        val before = expected
        val hadGap = arrived.length() > expected
        if (segment.seq < edge) arrived.set(segment.seq, minOf(segment.end, edge))
        if (segment.has(FIN)) finAt = segment.end - 1
        expected = arrived.nextClearBit(expected)
        val mss = minOf(options.linkMss, if (options.mss == 0) 536 else options.mss)
        if (random.chance(world.shrinking)) {
            edge = expected + random.oneOf(0, random.nextInt(edge - expected + 1))
            arrived.clear(edge, maxOf(edge, arrived.length()))
            acknowledge(mayOpen = false)
        } else if (hadGap || segment.seq != before || expected != segment.end || expected - lastAck > mss) {
            acknowledge()
        } else {
            val owed = expected
            world.after(ackDelay) { if (lastAck < owed) acknowledge() }
        }
        readSoon()
    }

    private fun readSoon() {
        if (isReading) return
        isReading = true
        world.after(world.pause()) {
            isReading = false
            read += minOf(unread, 1 + random.nextInt(2 * buffer))
            if (edge - expected < minOf(buffer, 0xffff) / 2 && !hasFin) acknowledge()
            if (unread > 0) readSoon()
        }
    }

    private fun acknowledge(mayOpen: Boolean = true) =
        send(minOf(highest, maxOf(peerEdge, unacknowledged)), 0, ACK, mayOpen)

    private fun send(seq: Int, length: Int, flags: Int, mayOpen: Boolean = true) {
        val free = minOf(buffer - unread, 0xffff shl shift)
        if (mayOpen && free >= minOf(buffer, 0xffff) / 2) edge = maxOf(edge, expected + free)
        // Rounded up, as Linux does, so that scaling alone never shrinks the window.
        val window = (edge - expected + (1 shl shift) - 1) shr shift
        edge = expected + (window shl shift)
        lastAck = expected
        output(Segment(seq, expected, length, flags, window, if (options.sack) sackBlocks() else emptyList()))
    }

    private fun sackBlocks() = generateSequence(expected to expected) { (_, end) ->
        arrived.nextSetBit(end).takeIf { it > 0 }?.let { it to arrived.nextClearBit(it) }
    }.drop(1).take(3).toList()

    private companion object {
        const val MIN_TIMEOUT = 200 * MILLISECOND
    }
}
