package org.pingless.relay.flow

import org.pingless.relay.kernel.Errno

/** An ICMP or ICMPv6 error message. [info] is the word after the checksum, such as an MTU. */
internal class IcmpError(val type: Int, val code: Int, val info: Int = 0) {
    companion object {
        /** The message that makes the app's kernel report [errno], or the nearest that the family has. */
        fun causing(errno: Int, ipv6: Boolean): IcmpError = when (errno) {
            Errno.ECONNREFUSED -> if (ipv6) IcmpError(1, 4) else IcmpError(3, 3)
            Errno.EHOSTUNREACH -> if (ipv6) IcmpError(1, 3) else IcmpError(3, 1)
            Errno.EHOSTDOWN -> if (ipv6) IcmpError(1, 3) else IcmpError(3, 7)
            Errno.EACCES, Errno.EPERM -> prohibited(ipv6)
            else -> if (ipv6) IcmpError(1, 0) else IcmpError(3, 0)
        }

        fun prohibited(ipv6: Boolean) = if (ipv6) IcmpError(1, 1) else IcmpError(3, 13)

        /**
         * Says that a datagram could not leave the device. Linux hides the plain "no route" messages from UDP
         * sockets, which would leave the app waiting, so these are the nearest ones that it reports.
         */
        fun unsendable(ipv6: Boolean) = if (ipv6) prohibited(true) else IcmpError(3, 6)

        fun tooBig(mtu: Int, ipv6: Boolean) = if (ipv6) IcmpError(2, 0, mtu) else IcmpError(3, 4, mtu)
    }
}
