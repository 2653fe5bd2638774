package org.pingless.measure

import java.net.Inet4Address
import java.net.InetAddress

/**
 * Whether this address belongs to the device or its LAN: RFC 1918, loopback, link-local,
 * unique-local, multicast or broadcast. The documentation ranges count as public.
 */
val InetAddress.isLan: Boolean
    get() = isSiteLocalAddress || isLoopbackAddress || isLinkLocalAddress || isAnyLocalAddress || isMulticastAddress ||
        if (this is Inet4Address) address.all { it.toInt() == -1 } else address[0].toInt() and 0xfe == 0xfc

/** Whether this address means the same everywhere: neither on the LAN nor in the carriers' shared 100.64.0.0/10. */
val InetAddress.isPublic: Boolean
    get() = !isLan && !(this is Inet4Address && address[0].toInt() == 100 && address[1].toInt() and 0xc0 == 64)

/** Whether this address is from a range that RFC 5737 or RFC 3849 sets aside for examples. */
val InetAddress.isDocumentation: Boolean
    get() = listOf("192.0.2.", "198.51.100.", "203.0.113.", "2001:db8:").any(hostAddress::startsWith)
