package org.pingless.relay.kernel

import org.pingless.relay.wire.Endpoint
import org.pingless.relay.wire.i32
import org.pingless.relay.wire.i64
import org.pingless.relay.wire.putI32
import org.pingless.relay.wire.putI64
import org.pingless.relay.wire.putU16
import org.pingless.relay.wire.u16
import java.nio.ByteBuffer

internal const val AF_INET = 2
internal const val AF_INET6 = 10
internal const val SOCKET_ADDRESS_SIZE = 28

/** Writes a `sockaddr_in6` (with an IPv4 address mapped) or a `sockaddr_in`, and returns its size. */
internal fun ByteBuffer.putSocketAddress(at: Int, endpoint: Endpoint, ipv6Socket: Boolean): Int {
    putShort(at, (if (ipv6Socket) AF_INET6 else AF_INET).toShort())
    putU16(at + Abi.SIN_PORT, endpoint.port)
    if (!ipv6Socket) {
        putI32(at + Abi.SIN_ADDR, endpoint.low.toInt())
        putLong(at + Abi.SIN_ZERO, 0)
        return Abi.SIN_SIZE
    }
    putInt(at + Abi.SIN6_FLOWINFO, 0)
    putI64(at + Abi.SIN6_ADDR, endpoint.high)
    putI64(at + Abi.SIN6_ADDR + 8, endpoint.low)
    putInt(at + Abi.SIN6_SCOPE_ID, endpoint.scope)
    return SOCKET_ADDRESS_SIZE
}

/** Reads a `sockaddr_in` or `sockaddr_in6`. Returns false if the structure is neither. */
internal fun ByteBuffer.readSocketAddress(at: Int, into: Endpoint): Boolean {
    when (getShort(at).toInt()) {
        AF_INET -> into.setIpv4(i32(at + Abi.SIN_ADDR))
        AF_INET6 -> into.setIpv6(i64(at + Abi.SIN6_ADDR), i64(at + Abi.SIN6_ADDR + 8))
        else -> return false
    }
    into.port = u16(at + Abi.SIN_PORT)
    return true
}
