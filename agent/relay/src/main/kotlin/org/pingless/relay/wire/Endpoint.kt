package org.pingless.relay.wire

import java.net.Inet6Address
import java.net.InetAddress
import java.net.InetSocketAddress
import java.nio.ByteBuffer

/**
 * An address and a port, mutable so that packets are parsed without allocating. An IPv4 address is
 * held in its IPv6-mapped form.
 */
internal data class Endpoint(var high: Long = 0, var low: Long = 0, var port: Int = 0) {
    /** The interface of a link-local address. */
    var scope = 0
        private set

    val isIpv6 get() = high != 0L || low ushr 32 != 0xffffL

    /** Whether many hosts have this address: multicast or the limited broadcast. */
    val isGroup get() = if (isIpv6) high ushr 56 == 0xffL else low.toInt() ushr 28 == 0xe || low.toInt() == -1

    /** Whether a socket that is given this address would reach the relay's own host. */
    val isThisHost get() = if (isIpv6) high == 0L && low in 0..1 else low.toInt() ushr 24 == 127 || low.toInt() == 0

    /** Whether the address is in 198.18.0.0/15, which no server on the internet has (RFC 2544). */
    val isForBenchmarks get() = !isIpv6 && (low.toInt() ushr 17) == (0xc612 ushr 1)

    fun setIpv4(address: Int) = setIpv6(0, 0xffff_0000_0000L or (address.toLong() and 0xffffffffL))

    fun setIpv6(high: Long, low: Long) {
        this.high = high
        this.low = low
    }

    fun setAddress(other: Endpoint) = setIpv6(other.high, other.low)

    fun toAddress(): InetAddress = InetAddress.getByAddress(
        if (isIpv6) {
            ByteBuffer.allocate(16).putLong(high).putLong(low).array()
        } else {
            ByteBuffer.allocate(4).putInt(low.toInt()).array()
        },
    )

    fun toSocketAddress() = InetSocketAddress(toAddress(), port)

    companion object {
        fun of(address: InetAddress, port: Int) = Endpoint(port = port).apply {
            val bytes = ByteBuffer.wrap(address.address)
            if (address is Inet6Address) {
                setIpv6(bytes.getLong(), bytes.getLong())
                scope = address.scopeId
            } else {
                setIpv4(bytes.getInt())
            }
        }
    }
}
