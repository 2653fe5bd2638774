package org.pingless.relay.wire

import org.pingless.relay.relayMemory
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Any bytes as a packet: the parsers stay inside it, and a TCP header survives being written and read again. */
internal object PacketFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        check(input)
        // A fuzzer would hardly ever get past the IPv4 checksum by itself.
        val header = 4 * (input.firstOrNull()?.toInt()?.minus(0x40) ?: return)
        if (header in 20..minOf(60, input.size)) check(input.copyOf(header).withChecksum(10) + input.drop(header))
    }

    private fun check(bytes: ByteArray) {
        val packet = parseAlone(bytes) ?: return
        val segment = TcpSegment()
        if (packet.protocol == Protocol.UDP) packet.parseUdp() else packet.hasValidChecksum()
        assertTrue(packet.offset >= 20 && packet.length >= 0 && packet.offset + packet.length <= bytes.size)
        assertEquals(packet.isIpv6, packet.destination.isIpv6)
        if (packet.protocol != Protocol.TCP || !segment.parse(packet)) return
        assertTrue(segment.length >= 0 && segment.offset + segment.length == packet.offset + packet.length)
        assertTrue(segment.windowShift in -1..14)
        // The relay never sends a SYN's options together with SACK blocks, and they may not fit together.
        if (segment.sackBlocks > 0) {
            segment.maxSegmentSize = 0
            segment.windowShift = -1
            segment.sackPermitted = false
        }
        assertEquals(segment.fields(), segment.writtenAndRead().fields())
    }
}

internal fun TcpSegment.usedSackEdges() = List(2 * sackBlocks) { sackEdges[it] }

internal fun TcpSegment.fields() =
    listOf(sequence.bits, acknowledgement.bits, flags, window, maxSegmentSize, windowShift, sackPermitted) +
        usedSackEdges().map { it.bits }

internal fun TcpSegment.writtenAndRead(): TcpSegment {
    val packets = Packets(ipv6 = false)
    val memory = relayMemory(60)
    val size = write(memory, 0, 40_000, 443)
    val packet = checkNotNull(parseAlone(packets.ip(6, packets.sealed(6, 16, memory.array().copyOf(size)))))
    return TcpSegment().also {
        assertTrue(it.parse(packet))
        assertEquals(hasTimestamps, it.hasTimestamps)
        if (hasTimestamps) assertEquals(timestamp, it.timestamp)
        assertEquals(listOf(40_000, 443, 0), listOf(packet.source.port, packet.destination.port, it.length))
    }
}
