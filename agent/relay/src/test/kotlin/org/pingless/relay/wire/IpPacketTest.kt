package org.pingless.relay.wire

import org.pingless.relay.forSeeds
import org.pingless.relay.oneOf
import org.pingless.relay.relayMemory
import java.net.InetAddress
import java.net.InetSocketAddress
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNotNull
import kotlin.test.assertNull
import kotlin.test.assertTrue

class IpPacketTest {
    @Test
    fun `a datagram is found behind options and extension headers, and before padding`() = forSeeds(500) { random ->
        val packets = Packets(random.nextBoolean())
        val datagram = packets.udp(random.nextBytes(random.nextInt(300)))
        var protocol = Protocol.UDP
        var payload = datagram + ByteArray(random.nextInt(3))
        repeat(if (packets.ipv6) random.nextInt(4) else 0) {
            val units = random.nextInt(3)
            payload = words(protocol * 256 + units) + ByteArray(6 + 8 * units) + payload
            protocol = random.oneOf(0, 43, 60)
        }
        val bytes = packets.ip(protocol, payload, options = ByteArray(4 * random.nextInt(11)) { 1 })
        val packet = assertNotNull(parseAlone(bytes + ByteArray(random.nextInt(3))))
        assertEquals(Protocol.UDP, packet.protocol)
        assertTrue(packet.parseUdp() && packet.dontFragment && !packet.isFragment)
        assertEquals(InetSocketAddress(packets.from, 40_000), packet.source.toSocketAddress())
        assertEquals(InetSocketAddress(packets.to, 53), packet.destination.toSocketAddress())
        assertContentEquals(datagram, packet.payload())
        for (size in bytes.indices) assertNull(parseAlone(bytes.copyOf(size)), "cut to $size")
    }

    @Test
    fun `any flipped bit of an IPv4 header or of a datagram is noticed`() {
        for (packets in listOf(Packets(false), Packets(true))) {
            val bytes = packets.ip(Protocol.UDP, packets.udp(ByteArray(9) { 7 }))
            for (bit in (if (packets.ipv6) 64 else 0) until 8 * bytes.size) {
                val damaged = bytes.copyOf().also { it[bit / 8] = (it[bit / 8].toInt() xor (1 shl bit % 8)).toByte() }
                assertFalse(parseAlone(damaged)?.parseUdp() == true, "bit $bit")
            }
        }
    }

    @Test
    fun `only IPv4 may leave the UDP checksum out, and nobody may use port 0`() {
        for (packets in listOf(Packets(false), Packets(true))) {
            fun accepts(datagram: ByteArray) = assertNotNull(parseAlone(packets.ip(17, datagram))).parseUdp()
            assertEquals(!packets.ipv6, accepts(words(1, 53, 8, 0)))
            assertFalse(accepts(packets.udp(ByteArray(0), port = 0)))
        }
    }

    @Test
    fun `packets that would reach the relay's own host are refused`() {
        fun accepts(address: ByteArray): Boolean {
            val bytes = Packets(address.size == 16).ip(17, ByteArray(0))
            address.copyInto(bytes, bytes.size - address.size)
            return parseAlone(if (address.size == 4) bytes.withChecksum(10) else bytes) != null
        }
        for (name in listOf("127.0.0.1", "127.9.9.9", "0.0.0.0", "::1", "::", "128.0.0.1", "::2")) {
            assertEquals(name == "128.0.0.1" || name == "::2", accepts(InetAddress.getByName(name).address), name)
        }
        assertFalse(accepts(words(0, 0, 0, 0, 0, 0xffff, 0xcb00, 0x7101)))
    }

    @Test
    fun `written headers are those of the RFCs, and parse back`() = forSeeds(1000) { random ->
        val packets = Packets(random.nextBoolean(), host = random.nextInt(1, 255))
        val (from, to) = listOf(packets.from, packets.to).map { Endpoint.of(it, 0) }
        val payload = random.nextBytes(random.nextInt(random.oneOf(100, 65_000)))
        val memory = relayMemory(48 + payload.size).put(random.nextBytes(48)).put(payload)
        fun writtenFrom(start: Int) = memory.array().copyOfRange(start, memory.capacity())
        assertContentEquals(packets.ip(6, payload), writtenFrom(memory.prependIpHeader(48, payload.size, from, to, 6)))

        val marks = IpMarks(random.nextInt(256), random.nextInt(256))
        with(assertNotNull(parseAlone(writtenFrom(memory.prependIpHeader(48, payload.size, from, to, 17, marks))))) {
            assertEquals(marks, IpMarks(hopLimit, trafficClass))
        }

        val id = random.nextInt()
        val position = 8 * random.nextInt(8192)
        val more = random.nextBoolean()
        with(assertNotNull(parseAlone(packets.fragment(17, id, position, more, payload)))) {
            assertEquals(
                listOf(if (isIpv6) id else id and 0xffff, position, more, 17, payload.size),
                listOf(fragmentId, fragmentPosition, moreFragments, protocol, length),
            )
        }
    }

    @Test
    fun `damaged packets never make a parser leave them`() = forSeeds(20_000) { random ->
        val packets = Packets(random.nextBoolean())
        val payload = random.nextBytes(random.nextInt(12))
        val bytes = when (random.nextInt(4)) {
            0 -> packets.ip(17, packets.udp(payload))
            1 -> packets.fragment(6, 1, 0, random.nextBoolean(), packets.tcp(TcpSegment.SYN))
            2 -> packets.ip(random.oneOf(0, 6, 17, 44, 60), payload)
            else -> packets.ip(6, packets.tcp(TcpSegment.ACK, ByteArray(40) { random.nextInt(11).toByte() }))
        }
        repeat(random.nextInt(4)) { bytes[random.nextInt(bytes.size)] = random.nextInt().toByte() }
        PacketFuzzer.fuzzerTestOneInput(bytes)
    }
}
