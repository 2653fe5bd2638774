package org.pingless.relay.wire

import org.pingless.relay.forSeeds
import org.pingless.relay.oneOf
import org.pingless.relay.wire.TcpSegment.Companion.ACK
import org.pingless.relay.wire.TcpSegment.Companion.FIN
import org.pingless.relay.wire.TcpSegment.Companion.SYN
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNotNull
import kotlin.test.assertTrue

class TcpSegmentTest {
    private val packets = Packets(ipv6 = true)
    private val segment = TcpSegment()

    private fun parses(bytes: ByteArray) = segment.parse(assertNotNull(parseAlone(packets.ip(6, bytes))))

    @Test
    fun `options are read in any order, among unknown ones, and do not outlive their segment`() = forSeeds(200) {
        val timestamps = words(0x080a, 0x0204, 1, 2, 3)
        val options = listOf(words(0x0204, 9960), words(0x0402), timestamps, words(0x0103, 0x0307)).shuffled(it)
        assertTrue(parses(packets.tcp(SYN, options.reduce(ByteArray::plus), ByteArray(3))))
        assertEquals(listOf(0x80010002.toInt(), 0xf0030004.toInt(), SYN, 0xfffe, 9960, 7, true), segment.fields())
        assertEquals(4, segment.end - segment.sequence)
        assertTrue(parses(packets.tcp(ACK, words(0x0101, 0x050a, 0, 5, 0, 9))))
        assertEquals(listOf(0, -1, false, 5, 9), segment.fields().drop(4))
    }

    @Test
    fun `a shift above 14 counts as 14, and nothing counts after the end of the options`() {
        assertTrue(parses(packets.tcp(SYN, words(0x0303, 0xff00, 0x0204, 1000))))
        assertEquals(listOf(14, 0), listOf(segment.windowShift, segment.maxSegmentSize))
    }

    @Test
    fun `malformed segments are refused`() {
        for (options in listOf(words(0x0200, 0), words(0x0201, 0), words(0x0205, 0), words(0x0101, 0x0102))) {
            assertFalse(parses(packets.tcp(ACK, options, payload = ByteArray(8))))
        }
        assertFalse(parses(packets.tcp(SYN or FIN)))
        assertFalse(parses(packets.tcp(SYN).also { it[16]++ }))
        assertFalse(parses(packets.tcp(ACK).copyOf(19)))
        for (size in listOf(4, 6)) assertFalse(parses(packets.tcp(ACK).also { it[12] = (size shl 4).toByte() }))
    }

    @Test
    fun `a written header parses back`() = forSeeds(2000) { random ->
        fun anyNumber() = SequenceNumber(random.nextInt())
        segment.set(anyNumber(), anyNumber(), random.nextInt(256) and FIN.inv(), random.nextInt(65536))
        if (segment.has(SYN)) {
            segment.maxSegmentSize = random.oneOf(0, random.nextInt(65536))
            segment.windowShift = random.nextInt(-1, 15)
            segment.sackPermitted = random.nextBoolean()
        } else {
            segment.sackBlocks = random.nextInt(5)
            for (i in 0 until 2 * segment.sackBlocks) segment.sackEdges[i] = anyNumber()
        }
        assertEquals(segment.fields(), segment.writtenAndRead().fields())
    }
}
