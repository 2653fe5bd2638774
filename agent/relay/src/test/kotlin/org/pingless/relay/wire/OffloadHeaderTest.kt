package org.pingless.relay.wire

import org.pingless.relay.forSeeds
import org.pingless.relay.relayMemory
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertNull

class OffloadHeaderTest {
    @Test
    fun `an unfinished checksum becomes the one that the sender would have made`() = forSeeds(200) { random ->
        val packets = Packets(ipv6 = random.nextBoolean())
        val udp = packets.udp(random.nextBytes(random.nextInt(2000)))
        val pseudoHeader = packets.from.address + packets.to.address + words(17, udp.size)
        val unfinished = packets.ip(17, udp.copyOf().also { words(naiveSum(pseudoHeader)).copyInto(it, 6) })
        val header = header(flags = 1, start = IpPacket.headerSize(packets.ipv6), offset = 6)
        assertContentEquals(packets.ip(17, udp), finished(header, unfinished))
    }

    @Test
    fun `a checksum of 0 is written in its other form`() =
        assertContentEquals(words(0xffff, 0xffff), finished(header(flags = 1, start = 0, offset = 2), words(0xffff, 0)))

    @Test
    fun `a finished packet and an unsplit segment stay as they are`() {
        val packet = words(1, 2, 3)
        assertContentEquals(packet, finished(header(flags = 0, start = 0, offset = 2), packet))
        assertContentEquals(packet, finished(header(flags = 1, start = 0, offset = 2, segmentation = 1), packet))
    }

    @Test
    fun `a field outside the packet is refused`() =
        assertNull(finished(header(flags = 1, start = 3, offset = 2), words(1, 2, 3)))

    private fun header(flags: Byte, start: Int, offset: Int, segmentation: Byte = 0) =
        byteArrayOf(flags, segmentation, 0, 0, 0, 0, start.toByte(), 0, offset.toByte(), 0)

    private fun finished(header: ByteArray, packet: ByteArray): ByteArray? {
        val memory = relayMemory(header.size + packet.size).put(header + packet)
        val isValid = OffloadHeader(memory).finishChecksum(header.size, packet.size)
        return memory.array().copyOfRange(header.size, memory.capacity()).takeIf { isValid }
    }
}
