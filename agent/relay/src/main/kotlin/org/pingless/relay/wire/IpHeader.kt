package org.pingless.relay.wire

import java.nio.ByteBuffer

internal const val DEFAULT_HOP_LIMIT = 64
private const val DONT_FRAGMENT = 0x4000

/**
 * The fields of an IP header that routers change on the way: the hop limit, and the traffic class with its ECN bits.
 */
@JvmInline
internal value class IpMarks private constructor(private val packed: Int) {
    constructor(hopLimit: Int, trafficClass: Int) : this((hopLimit shl 8) or trafficClass)

    val hopLimit get() = packed ushr 8
    val trafficClass get() = packed and 0xff

    companion object {
        val DEFAULT = IpMarks(DEFAULT_HOP_LIMIT, 0)
    }
}

/** Writes an IP header that ends at [payload], and returns where it begins. */
internal fun ByteBuffer.prependIpHeader(
    payload: Int,
    length: Int,
    from: Endpoint,
    to: Endpoint,
    protocol: Int,
    marks: IpMarks = IpMarks.DEFAULT,
): Int {
    val at = payload - IpPacket.headerSize(to.isIpv6)
    if (to.isIpv6) {
        putI32(at, 0x60000000 or (marks.trafficClass shl 20))
        putI32(at + 4, (length shl 16) or (protocol shl 8) or marks.hopLimit)
        putI64(at + 8, from.high)
        putI64(at + 16, from.low)
        putI64(at + 24, to.high)
        putI64(at + 32, to.low)
    } else {
        putI32(at, 0x45000000 or (marks.trafficClass shl 16) or (IpPacket.IPV4_HEADER + length))
        putI32(at + 4, DONT_FRAGMENT)
        putI32(at + 8, (marks.hopLimit shl 24) or (protocol shl 16))
        putI32(at + 12, from.low.toInt())
        putI32(at + 16, to.low.toInt())
        putU16(at + 10, Checksum.of(this, at, IpPacket.IPV4_HEADER) xor 0xffff)
    }
    return at
}
