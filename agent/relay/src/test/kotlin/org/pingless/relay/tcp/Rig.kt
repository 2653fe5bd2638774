package org.pingless.relay.tcp

import org.pingless.relay.buffer.ChunkPool
import org.pingless.relay.buffer.ChunkPool.Companion.CHUNK_SIZE
import org.pingless.relay.buffer.Slices
import org.pingless.relay.loop.MILLISECOND
import org.pingless.relay.loop.NEVER
import org.pingless.relay.relayMemory
import org.pingless.relay.tcp.TcpConnection.State
import org.pingless.relay.wire.SequenceNumber
import org.pingless.relay.wire.TcpSegment
import org.pingless.relay.wire.TcpSegment.Companion.ACK
import org.pingless.relay.wire.TcpSegment.Companion.FIN
import org.pingless.relay.wire.TcpSegment.Companion.RST
import org.pingless.relay.wire.TcpSegment.Companion.SYN
import org.pingless.relay.wire.usedSackEdges
import java.util.Arrays
import kotlin.test.assertEquals
import kotlin.test.assertTrue
import kotlin.test.fail

/** A segment as tcpdump shows it: each side's SYN is number 0. The payload follows from its place in the stream. */
internal data class Segment(
    val seq: Int,
    val ack: Int,
    val length: Int = 0,
    val flags: Int = ACK,
    val window: Int = 0xffff,
    val sacks: List<Pair<Int, Int>> = emptyList(),
    /** The app's clock: as the app read it, or as the relay echoes it. */
    val timestamp: Int = 0,
) {
    val end get() = seq + length + if (has(FIN)) 1 else 0

    fun has(flag: Int) = flags and flag != 0
}

/** What a connection starts from. The default numbers wrap within the first segments, one signed and one unsigned. */
internal data class SynOptions(
    val mss: Int = 1000,
    val shift: Int = -1,
    val sack: Boolean = false,
    val linkMss: Int = 1460,
    val timestamps: Boolean = false,
    val appIsn: Int = -1500,
    val relayIsn: Int = Int.MAX_VALUE - 1500,
) {
    val downloadMss get() = if (mss == 0) 536 else maxOf(48, minOf(mss, linkMss))
}

/** The surroundings of connections on one thread: a clock, a pool, and the place where packets arrive. */
internal class Rig(chunks: Int = 256) {
    val memory = relayMemory(PACKET_AREA + chunks * CHUNK_SIZE)
    val pool = ChunkPool(memory, PACKET_AREA, chunks)
    val workspace = Workspace(pool)
    var now = 0L
    private val touched = LinkedHashSet<Flow>()
    private var packetEnd = 0

    /** Returns where a packet's payload of [length] bytes goes. */
    fun place(flow: Flow, length: Int): Int {
        if (packetEnd + length + HEADERS > PACKET_AREA) endDrain()
        touched += flow
        packetEnd += HEADERS + length
        return packetEnd - length
    }

    fun endDrain() {
        touched.forEach { it.serve() }
        touched.clear()
        Arrays.fill(memory.array(), 0, packetEnd, 0)
        packetEnd = 0
    }

    private companion object {
        const val PACKET_AREA = 256 * 1024
        const val HEADERS = 40
    }
}

/**
 * Drives a connection as TcpFlow does, with a model of the server's socket. It checks what must hold of every segment
 * and byte that comes out, whatever went in.
 */
internal class Flow(private val rig: Rig, val options: SynOptions = SynOptions(), private val salt: Int = 0) {
    var output: (Segment) -> Unit = {}
    var announced: SynOptions? = null

    /** The server's socket: how much more it takes, and how much of the download it has had. */
    var room = Int.MAX_VALUE
    var offered = 0
    var ended = false
    var uploaded = 0
    var downloaded = 0
    var writes = 0

    /** How much of the upload the server has acknowledged, and the window that goes with it. Null for a fast one. */
    var confirmed: Int? = null
    var flight = Int.MAX_VALUE
    var isFull = false
        private set
    var isClosed = false
        private set
    var deadline = NEVER
        private set

    private val bytes = rig.memory.array()
    private var exhausted = false
    private var highestAckSent = 1
    private var highestAckTaken = 1
    private var highestSent = 1
    private var windowEdge = 1

    val irs = SequenceNumber(options.appIsn)
    val iss = SequenceNumber(options.relayIsn)

    val connection = TcpConnection(
        Opening(
            TcpSegment().set(irs, SequenceNumber.ZERO, SYN, 0xffff).apply {
                maxSegmentSize = options.mss
                windowShift = options.shift
                sackPermitted = options.sack
                hasTimestamps = options.timestamps
            },
        ),
        iss,
        SegmentSizes(fromApp = options.linkMss, toApp = options.downloadMss),
        rig.workspace,
        ::onEmitted,
        ::onWritten,
    )

    fun accept() {
        connection.accept(rig.now)
        deadline = connection.deadline
    }

    fun parsed(segment: Segment) = TcpSegment().apply {
        set(irs + segment.seq, iss + segment.ack, segment.flags, segment.window)
        length = segment.length
        hasTimestamps = options.timestamps
        timestamp = segment.timestamp
        sackBlocks = segment.sacks.size
        segment.sacks.flatMap { it.toList() }.forEachIndexed { i, edge -> sackEdges[i] = iss + edge }
    }

    fun take(segment: Segment) {
        val parsed = parsed(segment)
        parsed.offset = rig.place(this, segment.length)
        for (i in 0 until segment.length) bytes[parsed.offset + i] = byteAt(segment.seq + i, fromApp = true)
        val inReach = parsed.sequence - connection.receiver.rcvNxt <= connection.receiver.capacity + 1
        if (segment.flags and (SYN or RST or ACK) == ACK && segment.ack in highestAckTaken..highestSent && inReach) {
            highestAckTaken = segment.ack
            windowEdge = segment.ack + (segment.window shl maxOf(0, options.shift))
        }
        connection.onSegment(parsed, rig.now)
    }

    fun makeRoom(more: Int) {
        room = minOf(room.toLong() + more, Int.MAX_VALUE.toLong()).toInt()
        if (!isFull) return
        isFull = false
        connection.onWritable()
        serve()
    }

    fun onDeadline() {
        if (connection.deadline <= rig.now) connection.onDeadline(rig.now)
        serve()
    }

    fun serve() {
        if (isClosed) return
        val sender = connection.sender
        connection.receiver.deliver()
        if (connection.state == State.ESTABLISHED) {
            val received = uploaded + connection.receiver.ready
            connection.receiver.confirm(received - minOf(received, confirmed ?: received), flight)
            download()
            connection.flush(exhausted, rig.now)
        }
        deadline = NEVER
        if (connection.isOpen) {
            if (connection.state == State.ESTABLISHED && isReadable && sender.isIdle) {
                if (sender.isWindowShut) sender.awaitWindow(rig.now) else deadline = rig.now + 5 * MILLISECOND
            }
            deadline = minOf(deadline, connection.deadline)
            assertTrue(sender.isIdle || deadline != NEVER, "bytes are in flight without a deadline")
        } else if (!connection.receiver.finished || connection.receiver.ready == 0) {
            close()
        }
    }

    fun close() {
        isClosed = true
        connection.release()
    }

    private val isReadable get() = downloaded < offered || (ended && !exhausted)

    private fun download() {
        val queue = connection.sender.queue
        while (isReadable) {
            val space = connection.sender.space()
            assertTrue(space >= 0, "space for $space bytes")
            if (space == 0) return
            val before = queue.size
            val count = minOf(space, offered - downloaded)
            queue.resize(before + space)
            queue.locate(before, count, rig.workspace.slices)
            forEachByte(rig.workspace.slices, count) { at -> bytes[at] = byteAt(++downloaded, fromApp = false) }
            queue.resize(before + count)
            exhausted = count == 0
        }
    }

    private fun onWritten(data: Slices): Int {
        assertTrue(!isFull, "a write to a socket that is known to be full")
        val count = minOf(room, data.size)
        forEachByte(data, count) { if (bytes[it] != byteAt(++uploaded, fromApp = true)) fail("upload byte $uploaded") }
        room -= count
        isFull = count < data.size
        writes++
        return count
    }

    private fun onEmitted(header: TcpSegment, payload: Slices) {
        val edges = header.usedSackEdges().map { it - irs }
        val segment = Segment(
            seq = header.sequence - iss,
            ack = header.acknowledgement - irs,
            length = payload.size,
            flags = header.flags,
            window = header.window,
            sacks = List(header.sackBlocks) { edges[2 * it] to edges[2 * it + 1] },
            timestamp = if (header.hasTimestamps) header.echoedTimestamp else 0,
        )
        assertEquals(options.timestamps, header.hasTimestamps)
        if (segment.has(SYN)) announced = SynOptions(header.maxSegmentSize, header.windowShift, header.sackPermitted)
        var number = segment.seq
        forEachByte(payload, payload.size) { if (bytes[it] != byteAt(number++, false)) fail("wrong byte in $segment") }
        check(segment)
        output(segment)
    }

    private fun check(segment: Segment) {
        fun expect(holds: Boolean, otherwise: String) = if (holds) Unit else fail("$otherwise: $segment")
        val sackSize = if (segment.sacks.isEmpty()) 0 else 4 + 8 * segment.sacks.size
        val optionsSize = sackSize + if (options.timestamps) 12 else 0
        expect(optionsSize <= 40, "more options than a header holds")
        expect(segment.length + optionsSize <= options.downloadMss, "larger than the MSS")
        expect(segment.window in 0..0xffff, "a window that does not fit its field")
        expect(options.sack || segment.sacks.isEmpty(), "SACK without permission")
        expect(segment.sacks.all { (from, to) -> segment.ack < from && from < to }, "a SACK block out of place")
        if (segment.has(FIN)) assertEquals(offered + 2, segment.end, "the place of the FIN")
        if (segment.end > highestSent) {
            expect(segment.seq <= highestSent, "skips bytes")
            expect(segment.end <= windowEdge, "beyond the window, which ends at $windowEdge")
            highestSent = segment.end
        }
        if (segment.has(RST)) return
        val receiver = connection.receiver
        val safe = 1 + uploaded + receiver.ready + (if (receiver.finished) 1 else 0)
        expect(segment.ack <= safe, "acknowledges what is not safe")
        expect(segment.ack >= highestAckSent, "takes an acknowledgement back")
        highestAckSent = segment.ack
    }

    private fun byteAt(number: Int, fromApp: Boolean): Byte {
        val mixed = (number + (salt shl 24) + if (fromApp) 1 shl 30 else 0) * -0x61c88647
        return ((mixed xor (mixed ushr 15)) * 0x2c1b3c6d ushr 24).toByte()
    }

    private inline fun forEachByte(slices: Slices, limit: Int, action: (at: Int) -> Unit) {
        var left = limit
        for (i in 0 until slices.count) {
            val step = minOf(left, slices.length(i))
            for (at in slices.offset(i) until slices.offset(i) + step) action(at)
            left -= step
        }
    }
}
