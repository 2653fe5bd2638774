package org.pingless.linux.host

import org.pingless.linux.kernel.AF_INET
import org.pingless.linux.kernel.AF_INET6
import org.pingless.linux.kernel.Posix
import org.pingless.linux.kernel.withDatagramSocket
import java.net.InetAddress
import java.nio.ByteBuffer
import java.nio.ByteOrder

/** The size of the largest packet of each family. They differ when IPv6 comes through a tunnel, for example. */
internal data class Mtu(val ipv4: Int, val ipv6: Int) {
    companion object {
        /** What a TUN that carries IPv6 can have. */
        val RANGE = 1280..65535
        val ETHERNET = Mtu(1500, 1500)

        /**
         * The MTU of the host's routes to the internet, or null if it has none. A family without one takes the other's.
         */
        fun ofHost(): Mtu? {
            val ipv4 = routeMtu(IPV4_DESTINATION)
            val ipv6 = routeMtu(IPV6_DESTINATION)
            val either = ipv4 ?: ipv6 ?: return null
            return Mtu(either.coerceAtMost(RANGE.last), (ipv6 ?: either).coerceIn(RANGE))
        }
    }
}

// These are set aside for documentation, so the kernel has learnt nothing about a narrow hop on the way to them.
private const val IPV4_DESTINATION = "203.0.113.254"
private const val IPV6_DESTINATION = "2001:db8:ffff:ffff::1"

/**
 * Finds the MTU towards [destination] by connecting a UDP socket, which sends nothing. The kernel only chooses a route,
 * as it will for the relay's sockets: by routing rules too, as wg-quick needs, and with the route's own MTU.
 */
private fun routeMtu(destination: String): Int? {
    val address = InetAddress.getByName(destination).address
    val isIpv6 = address.size == 16
    val family = if (isIpv6) AF_INET6 else AF_INET
    val name = ByteBuffer.allocate(28).order(ByteOrder.nativeOrder())
        .putShort(0, family.toShort()).put(3, DISCARD_PORT).put(if (isIpv6) 8 else 4, address).array()
    val (level, option) = if (isIpv6) IPPROTO_IPV6 to IPV6_MTU else IPPROTO_IP to IP_MTU
    val mtu = ByteBuffer.allocate(4).order(ByteOrder.nativeOrder())
    return withDatagramSocket(family, protocol = 0) { fd ->
        val isKnown = Posix.connect(fd, name, name.size) == 0 &&
            Posix.getsockopt(fd, level, option, mtu.array(), intArrayOf(4)) == 0
        mtu.getInt(0).takeIf { isKnown }
    }
}

private const val DISCARD_PORT: Byte = 9
private const val IPPROTO_IP = 0
private const val IP_MTU = 14
private const val IPPROTO_IPV6 = 41
private const val IPV6_MTU = 24
