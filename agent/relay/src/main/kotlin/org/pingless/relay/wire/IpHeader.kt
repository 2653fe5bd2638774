package org.pingless.relay.wire

import java.nio.ByteBuffer

private const val HOP_LIMIT = 64
private const val DONT_FRAGMENT = 0x4000

/** Writes an IP header that ends at [payload], and returns where it begins. */
internal fun ByteBuffer.prependIpHeader(payload: Int, length: Int, from: Endpoint, to: Endpoint, protocol: Int): Int =
    if (to.isIpv6) {
        prependIpv6(payload, length, from, to, protocol)
    } else {
        prependIpv4(payload, length, from, to, protocol, DONT_FRAGMENT)
    }

/** Like [prependIpHeader], for the fragment that lies [position] bytes into datagram [id]. */
internal fun ByteBuffer.prependFragmentHeader(
    payload: Int,
    length: Int,
    from: Endpoint,
    to: Endpoint,
    protocol: Int,
    id: Int,
    position: Int,
    more: Boolean,
): Int {
    if (!to.isIpv6) {
        val idAndPosition = (id shl 16) or (position / 8) or (if (more) 0x2000 else 0)
        return prependIpv4(payload, length, from, to, protocol, idAndPosition)
    }
    putU16(payload - 8, protocol shl 8)
    putU16(payload - 6, position or (if (more) 1 else 0))
    putI32(payload - 4, id)
    return prependIpv6(payload - 8, length + 8, from, to, IpPacket.FRAGMENT)
}

private fun ByteBuffer.prependIpv4(
    payload: Int,
    length: Int,
    from: Endpoint,
    to: Endpoint,
    protocol: Int,
    fragmentWord: Int,
): Int {
    val at = payload - IpPacket.IPV4_HEADER
    putI32(at, 0x45000000 or (IpPacket.IPV4_HEADER + length))
    putI32(at + 4, fragmentWord)
    putI32(at + 8, (HOP_LIMIT shl 24) or (protocol shl 16))
    putI32(at + 12, from.low.toInt())
    putI32(at + 16, to.low.toInt())
    putU16(at + 10, Checksum.of(this, at, IpPacket.IPV4_HEADER) xor 0xffff)
    return at
}

private fun ByteBuffer.prependIpv6(payload: Int, length: Int, from: Endpoint, to: Endpoint, protocol: Int): Int {
    val at = payload - IpPacket.IPV6_HEADER
    putI32(at, 0x60000000)
    putI32(at + 4, (length shl 16) or (protocol shl 8) or HOP_LIMIT)
    putI64(at + 8, from.high)
    putI64(at + 16, from.low)
    putI64(at + 24, to.high)
    putI64(at + 32, to.low)
    return at
}
