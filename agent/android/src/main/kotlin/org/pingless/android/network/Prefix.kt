package org.pingless.android.network

import java.math.BigInteger
import java.net.Inet6Address
import java.net.InetAddress

/** A block of addresses. Android's `IpPrefix` has no public constructor before API 33. */
@ConsistentCopyVisibility
internal data class Prefix private constructor(private val bits: Int, private val first: BigInteger, val length: Int) {
    val isIpv6 get() = bits == 128

    val address: InetAddress
        get() {
            val bytes = ByteArray(bits / 8) { (first shr (bits - 8 * (it + 1))).toByte() }
            // InetAddress would turn an IPv4-mapped address into IPv4.
            return if (isIpv6) Inet6Address.getByAddress(null, bytes, -1) else InetAddress.getByAddress(bytes)
        }

    operator fun contains(other: Prefix) = bits == other.bits && length <= other.length &&
        other.first shr (bits - length) == first shr (bits - length)

    operator fun contains(address: InetAddress) = of(address) in this

    /** The fewest blocks that cover this one but for [holes]. */
    fun without(holes: List<Prefix>): List<Prefix> {
        if (holes.any { this in it }) return emptyList()
        val inside = holes.filter { it in this }
        if (inside.isEmpty()) return listOf(this)
        return listOf(first, first.setBit(bits - length - 1)).flatMap { Prefix(bits, it, length + 1).without(inside) }
    }

    override fun toString() = "${address.hostAddress}/$length"

    companion object {
        /** The block of the given length that holds [address]; by default, that address alone. */
        fun of(address: InetAddress, length: Int = 8 * address.address.size): Prefix {
            val bits = 8 * address.address.size
            return Prefix(bits, (BigInteger(1, address.address) shr (bits - length)) shl (bits - length), length)
        }

        /** For constants such as `10.0.0.0/8`. */
        fun of(literal: String) =
            of(InetAddress.getByName(literal.substringBefore('/')), literal.substringAfter('/').toInt())
    }
}
