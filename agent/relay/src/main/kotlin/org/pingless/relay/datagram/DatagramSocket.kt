package org.pingless.relay.datagram

import org.pingless.relay.kernel.Errno
import org.pingless.relay.kernel.Kernel
import org.pingless.relay.kernel.SocketOption
import org.pingless.relay.wire.DEFAULT_HOP_LIMIT
import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.Protocol

/** An unconnected outside socket whose options follow the app's packets. Each is set only when it changes. */
internal class DatagramSocket private constructor(private val kernel: Kernel, val fd: Int, private val ipv6: Boolean) {
    private var hopLimit = DEFAULT_HOP_LIMIT
    private var trafficClass = 0

    var mayFragment = true
        set(allowed) {
            if (allowed == field) return
            field = allowed
            val mode = if (allowed) PMTUDISC_WANT else PMTUDISC_DO
            setBoth(SocketOption.IP_MTU_DISCOVER, SocketOption.IPV6_MTU_DISCOVER, mode)
        }

    init {
        if (ipv6) kernel.set(fd, SocketOption.IPV6_ONLY, 0)
        setBoth(SocketOption.IP_RECEIVE_ERRORS, SocketOption.IPV6_RECEIVE_ERRORS, 1)
        kernel.set(fd, SocketOption.TIMESTAMP_NS, 1)
    }

    /** Gives later datagrams the hop limit and traffic class of the app's packet. */
    fun imitate(hopLimit: Int, trafficClass: Int) {
        if (hopLimit != this.hopLimit) setBoth(SocketOption.IP_TTL, SocketOption.IPV6_HOPS, hopLimit)
        if (trafficClass != this.trafficClass) {
            setBoth(SocketOption.IP_TOS, SocketOption.IPV6_TRAFFIC_CLASS, trafficClass)
        }
        this.hopLimit = hopLimit
        this.trafficClass = trafficClass
    }

    fun allowBroadcast() = kernel.set(fd, SocketOption.BROADCAST, 1)

    /** Enlarges the receive buffer, as apps that expect bursts do for their own. It costs nothing while empty. */
    fun makeRoomForBursts() = kernel.set(fd, SocketOption.RECEIVE_BUFFER, BURST_BYTES)

    /** Has each reply come with its hop limit and traffic class. It also applies to replies that are already here. */
    fun reportMarks() {
        setBoth(SocketOption.IP_RECEIVE_TTL, SocketOption.IPV6_RECEIVE_HOP_LIMIT, 1)
        setBoth(SocketOption.IP_RECEIVE_TOS, SocketOption.IPV6_RECEIVE_TRAFFIC_CLASS, 1)
    }

    /** Sends one datagram. Returns its length, or minus an errno. */
    fun send(to: Endpoint, offset: Int, length: Int): Int =
        if (to.isIpv6 && !ipv6) -Errno.ENETUNREACH else kernel.sendTo(fd, ipv6, to, offset, length)

    /** A dual-stack socket keeps each family's options apart. */
    private fun setBoth(forIpv4: SocketOption, forIpv6: SocketOption, value: Int) {
        kernel.set(fd, forIpv4, value)
        if (ipv6) kernel.set(fd, forIpv6, value)
    }

    companion object {
        /** Opens a socket, or returns null. [onFailure] gets the errno, and returns whether to try once more. */
        fun open(kernel: Kernel, protocol: Int, ipv6: Boolean, onFailure: (Int) -> Boolean): DatagramSocket? {
            // One dual-stack socket serves UDP in both families, unless the kernel has no IPv6 at all.
            var isIpv6 = ipv6 || protocol == Protocol.UDP
            var fd = kernel.datagramSocket(isIpv6, protocol)
            if (fd == -Errno.EAFNOSUPPORT && protocol == Protocol.UDP) {
                isIpv6 = false
                fd = kernel.datagramSocket(false, protocol)
            }
            if (fd < 0 && onFailure(-fd)) fd = kernel.datagramSocket(isIpv6, protocol)
            return if (fd < 0) null else DatagramSocket(kernel, fd, isIpv6)
        }

        private const val BURST_BYTES = 1 shl 20
        private const val PMTUDISC_WANT = 1
        private const val PMTUDISC_DO = 2
    }
}
