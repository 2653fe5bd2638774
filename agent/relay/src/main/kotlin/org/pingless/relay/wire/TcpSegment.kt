package org.pingless.relay.wire

import java.nio.ByteBuffer

/** A TCP header's fields: one that was just parsed, or one that is about to be written. */
internal class TcpSegment {
    /** RFC 9293's SEG.SEQ and SEG.ACK. */
    var sequence = SequenceNumber.ZERO
    var acknowledgement = SequenceNumber.ZERO
    var flags = 0

    /** As on the wire, before scaling. */
    var window = 0

    /** With [URG], how far past [sequence] the urgent byte ends. It is only parsed. */
    var urgentPointer = 0

    /** 0 without the option. */
    var maxSegmentSize = 0

    /** -1 without the option. */
    var windowShift = -1
    var sackPermitted = false
    var hasTimestamps = false
    var timestamp = 0
    var echoedTimestamp = 0

    /** Pairs of first and one-past-last sequence numbers. */
    val sackEdges = SequenceArray(2 * MAX_SACK_BLOCKS)
    var sackBlocks = 0

    /** Where a parsed segment's payload lies. */
    var offset = 0
    var length = 0

    fun has(flag: Int) = flags and flag != 0

    /** Whether this asks for a new connection. */
    val isOpening get() = flags and (SYN or ACK or RST) == SYN

    /** The sequence number after this segment's last. */
    val end get() = sequence + length + (if (has(SYN)) 1 else 0) + (if (has(FIN)) 1 else 0)

    /** Makes this a header without options. */
    fun set(sequence: SequenceNumber, acknowledgement: SequenceNumber, flags: Int, window: Int): TcpSegment {
        this.sequence = sequence
        this.acknowledgement = acknowledgement
        this.flags = flags
        this.window = window
        maxSegmentSize = 0
        windowShift = -1
        sackPermitted = false
        hasTimestamps = false
        sackBlocks = 0
        return this
    }

    /**
     * Parses the header, and returns false if it is malformed. Only a SYN's checksum is verified: a TUN does not damage
     * packets, so the check serves only to keep nonsense from opening connections.
     */
    fun parse(packet: IpPacket): Boolean {
        if (packet.length < HEADER) return false
        val memory = packet.memory
        val at = packet.offset
        val header = (memory.u8(at + 12) ushr 4) * 4
        if (header < HEADER || header > packet.length) return false
        packet.parsePorts()
        set(memory.sequenceAt(at + 4), memory.sequenceAt(at + 8), memory.u8(at + 13), memory.u16(at + 14))
        urgentPointer = memory.u16(at + 18)
        offset = at + header
        length = packet.length - header
        if (has(SYN) && (has(FIN) || packet.destination.isGroup || !packet.hasValidChecksum())) return false
        return parseOptions(memory, at + HEADER)
    }

    private fun parseOptions(memory: ByteBuffer, start: Int): Boolean {
        var at = start
        while (at < offset && memory.u8(at) != END_OF_OPTIONS) {
            val kind = memory.u8(at)
            if (kind == NO_OPERATION) {
                at++
                continue
            }
            if (at + 2 > offset) return false
            val size = memory.u8(at + 1)
            if (size < 2 || at + size > offset) return false
            when {
                kind == MSS && size == 4 -> maxSegmentSize = memory.u16(at + 2)

                kind == WINDOW_SCALE && size == 3 -> windowShift = minOf(memory.u8(at + 2), MAX_WINDOW_SHIFT)

                kind == SACK_PERMITTED -> sackPermitted = true

                kind == TIMESTAMPS && size == 10 -> {
                    hasTimestamps = true
                    timestamp = memory.i32(at + 2)
                    echoedTimestamp = memory.i32(at + 6)
                }

                kind == SACK -> {
                    sackBlocks = (size - 2) / 8
                    for (i in 0 until 2 * sackBlocks) sackEdges[i] = memory.sequenceAt(at + 2 + 4 * i)
                }
            }
            at += size
        }
        return true
    }

    /** Writes the header with a zero checksum, and returns its size. */
    fun write(memory: ByteBuffer, start: Int, sourcePort: Int, destinationPort: Int): Int {
        var at = start + HEADER
        if (hasTimestamps) {
            at = memory.putOption(at, 0x0101000a or (TIMESTAMPS shl 8))
            at = memory.putOption(memory.putOption(at, timestamp), echoedTimestamp)
        }
        if (maxSegmentSize != 0) at = memory.putOption(at, (MSS shl 24) or (4 shl 16) or maxSegmentSize)
        if (windowShift >= 0) at = memory.putOption(at, 0x01000300 or (WINDOW_SCALE shl 16) or windowShift)
        if (sackPermitted) at = memory.putOption(at, 0x01010002 or (SACK_PERMITTED shl 8))
        if (sackBlocks > 0) at = memory.putOption(at, 0x01010000 or (SACK shl 8) or (2 + 8 * sackBlocks))
        for (i in 0 until 2 * sackBlocks) at = memory.putOption(at, sackEdges[i].bits)
        val size = at - start
        memory.putI32(start, (sourcePort shl 16) or destinationPort)
        memory.putI32(start + 4, sequence.bits)
        memory.putI32(start + 8, acknowledgement.bits)
        memory.putI32(start + 12, ((size / 4) shl 28) or (flags shl 16) or window)
        memory.putI32(start + CHECKSUM, 0)
        return size
    }

    private fun ByteBuffer.sequenceAt(at: Int) = SequenceNumber(i32(at))

    private fun ByteBuffer.putOption(at: Int, word: Int): Int {
        putI32(at, word)
        return at + 4
    }

    companion object {
        const val FIN = 0x01
        const val SYN = 0x02
        const val RST = 0x04
        const val ACK = 0x10
        const val URG = 0x20
        const val HEADER = 20
        const val TIMESTAMPS_SIZE = 12
        const val CHECKSUM = 16
        const val MAX_SACK_BLOCKS = 4
        private const val MAX_WINDOW_SHIFT = 14
        private const val END_OF_OPTIONS = 0
        private const val NO_OPERATION = 1
        private const val MSS = 2
        private const val WINDOW_SCALE = 3
        private const val SACK_PERMITTED = 4
        private const val SACK = 5
        private const val TIMESTAMPS = 8
    }
}
