package org.pingless.relay.wire

import org.pingless.relay.Choices
import org.pingless.relay.loop.SECOND
import org.pingless.relay.relayMemory
import kotlin.test.assertContentEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

/** A datagram whose bytes follow from its identity, so that a byte of any other datagram shows. */
internal data class Datagram(val ipv6: Boolean, val host: Int, val protocol: Int, val id: Int) {
    fun bytes(position: Int, length: Int): ByteArray {
        val salt = toString().hashCode()
        return ByteArray(length) { ((position + it + salt) * -0x61c88647 ushr 24 or 1).toByte() }
    }
}

/** Feeds a reassembler, and checks every datagram that it completes. */
internal class FragmentFeed {
    private val memory = relayMemory(Reassembler.MEMORY + IpPacket.MAX_SIZE)
    private val reassembler = Reassembler(memory, IpPacket.MAX_SIZE)
    val packet = IpPacket(memory)
    var now = 0L

    fun add(datagram: Datagram, position: Int, length: Int, more: Boolean): Reassembler.Result {
        val payload = datagram.bytes(position, length)
        val bytes = with(datagram) { Packets(ipv6, host).fragment(protocol, id, position, more, payload) }
        bytes.copyInto(memory.array())
        assertTrue(packet.parse(0, bytes.size))
        val result = reassembler.add(packet, now)
        if (result == Reassembler.Result.COMPLETE) {
            assertFalse(packet.isFragment)
            assertContentEquals(datagram.bytes(0, packet.length), packet.payload())
            memory.array().fill(0, packet.offset, packet.offset + packet.length)
        }
        return result
    }
}

/** Any fragments: a completed datagram has no hole and no byte of another. */
internal object FragmentFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        val choices = Choices(input)
        val feed = FragmentFeed()
        while (choices.remain) {
            val key = choices.byte()
            val datagram = Datagram(key and 1 == 0, 1 + (key shr 1 and 1), 16 + (key shr 2 and 1), key shr 6)
            val position = 8 * (choices.short() and choices.oneOf(1, 3, 3, 0x1fff))
            val length = choices.short() and choices.oneOf(8, 24, 31, 0xfff8, 0x1ff) and 0x7fff
            feed.add(datagram, position, length, more = key and 8 == 0)
            if (choices.byte() == 0xff) feed.now += 3 * SECOND
        }
    }
}
