package org.pingless.measure

import okio.ByteString.Companion.decodeHex
import okio.ByteString.Companion.toByteString
import java.net.Inet4Address
import java.net.InetAddress

/**
 * Whether this address belongs to the device or its LAN: RFC 1918, loopback, link-local,
 * unique-local, multicast or broadcast. The documentation ranges count as public.
 */
val InetAddress.isLan: Boolean
    get() = with(unwrapped()) {
        isSiteLocalAddress || isLoopbackAddress || isLinkLocalAddress || isAnyLocalAddress || isMulticastAddress ||
            if (this is Inet4Address) address.all { it.toInt() == -1 } else address[0].toInt() and 0xfe == 0xfc
    }

/** Whether this address means the same everywhere: neither on the LAN nor in the carriers' shared 100.64.0.0/10. */
val InetAddress.isPublic: Boolean
    get() = with(unwrapped()) {
        !isLan && !(this is Inet4Address && address[0].toInt() == 100 && address[1].toInt() and 0xc0 == 64)
    }

/** Whether this address is from a range that RFC 5737 or RFC 3849 sets aside for examples. */
val InetAddress.isDocumentation: Boolean
    get() = listOf("192.0.2.", "198.51.100.", "203.0.113.", "2001:db8:").any(unwrapped().hostAddress::startsWith)

val Measurement.ipVersion: Int get() = if (address is Inet4Address) 4 else 6

/** ::ffff:0:0/96 (IPv4-mapped), and NAT64's 64:ff9b::/96 (RFC 6052) and 64:ff9b:1::/48 (RFC 8215). */
private val AROUND_IPV4 =
    listOf("00000000000000000000ffff", "0064ff9b0000000000000000", "0064ff9b0001").map { it.decodeHex() }

/** The IPv4 address that an IPv6 address only stands for, or else the address itself. */
private fun InetAddress.unwrapped(): InetAddress {
    val bytes = address.toByteString()
    return if (AROUND_IPV4.any(bytes::startsWith)) InetAddress.getByAddress(address.copyOfRange(12, 16)) else this
}
