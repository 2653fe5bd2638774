package org.pingless.lab

import java.net.InetAddress
import java.nio.ByteBuffer

/**
 * A distant router's "destination unreachable". The kernel's `unreachable` routes would not do: over IPv4 they
 * answer about once a second, a limit that only the host's root can lift.
 */
internal class Unreachable(router: Host) {
    private val ipv4 = InetAddress.getByName(router.ipv4).address
    private val ipv6 = InetAddress.getByName(router.ipv6).address

    /** Replaces [packet] with the error that quotes it. */
    fun answer(packet: Packet, wholeNetwork: Boolean) {
        val sender = packet.copy(packet.sourceOffset, packet.addressSize)
        val quote = packet.copy(0, minOf(packet.size, MAX_QUOTE))
        val length = 8 + quote.size
        val ipv6Packet = packet.isIpv6
        val out = packet.bytes.clear()
        if (ipv6Packet) {
            out.putInt(6 shl 28).putShort(length.toShort()).put(ICMPV6).put(HOPS).put(ipv6).put(sender)
            out.put(1).put(if (wholeNetwork) 0 else 3).putShort(0).putInt(0).put(quote)
            // The pseudo-header's addresses lie just before the message.
            out.putShort(42, checksum(out, 8, out.position(), length + ICMPV6))
        } else {
            out.putShort(0x4500).putShort((20 + length).toShort()).putInt(0).put(HOPS).put(ICMP).putShort(0)
            out.put(ipv4).put(sender)
            out.put(3).put(if (wholeNetwork) 0 else 1).putShort(0).putInt(0).put(quote)
            out.putShort(10, checksum(out, 0, 20, 0))
            out.putShort(22, checksum(out, 20, out.position(), 0))
        }
        packet.size = out.position()
    }

    private fun checksum(bytes: ByteBuffer, start: Int, end: Int, initial: Int): Short {
        var sum = initial
        for (index in start until end) sum += (bytes.get(index).toInt() and 0xff) shl (if (index % 2 == 0) 8 else 0)
        while (sum > 0xffff) sum = (sum and 0xffff) + (sum shr 16)
        return sum.inv().toShort()
    }

    private companion object {
        const val ICMP: Byte = 1
        const val ICMPV6: Byte = 58
        const val HOPS: Byte = 64
        const val MAX_QUOTE = 512
    }
}
