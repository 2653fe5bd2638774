package org.pingless.relay.wire

import org.pingless.relay.relayMemory
import java.net.InetAddress
import java.nio.ByteBuffer

/** RFC 1071 as written, a byte at a time. */
internal fun naiveSum(bytes: ByteArray): Int {
    var sum = 0
    bytes.forEachIndexed { i, byte ->
        sum += (byte.toInt() and 0xff) shl if (i % 2 == 0) 8 else 0
        sum = (sum and 0xffff) + (sum ushr 16)
    }
    return sum
}

internal fun words(vararg values: Int): ByteArray =
    ByteBuffer.allocate(2 * values.size).apply { values.forEach { putShort(it.toShort()) } }.array()

internal fun ByteArray.withChecksum(at: Int, prefix: ByteArray = ByteArray(0)) = copyOf().also {
    it.fill(0, at, at + 2)
    words(naiveSum(prefix + it).inv()).copyInto(it, at)
}

/** Builds packets from the RFCs' diagrams, without the relay's writers. */
internal class Packets(val ipv6: Boolean, host: Int = 1) {
    val from: InetAddress = InetAddress.getByName(if (ipv6) "fd00::$host" else "10.0.0.$host")
    val to: InetAddress = InetAddress.getByName(if (ipv6) "2001:db8:ffff::ff80" else "203.0.113.250")
    private val addresses = from.address + to.address

    fun ip(protocol: Int, payload: ByteArray, options: ByteArray = ByteArray(0)): ByteArray = when {
        ipv6 -> words(0x6000, 0, payload.size, protocol * 256 + 64) + addresses + payload
        else -> ipv4(protocol, 0, 0x4000, options, payload)
    }

    fun fragment(protocol: Int, id: Int, position: Int, more: Boolean, payload: ByteArray): ByteArray = when {
        ipv6 -> ip(44, words(protocol * 256, position + if (more) 1 else 0, id ushr 16, id) + payload)
        else -> ipv4(protocol, id, position / 8 + if (more) 0x2000 else 0, ByteArray(0), payload)
    }

    fun udp(payload: ByteArray, port: Int = 53) = sealed(17, 6, words(40_000, port, 8 + payload.size, 0) + payload)

    fun tcp(flags: Int, options: ByteArray = ByteArray(0), payload: ByteArray = ByteArray(0)): ByteArray {
        val header = words(40_000, 443, 0x8001, 2, 0xf003, 4, (5 + options.size / 4) * 4096 + flags, 0xfffe, 0, 0)
        return sealed(6, 16, header + options + payload)
    }

    fun sealed(protocol: Int, checksumAt: Int, message: ByteArray) =
        message.withChecksum(checksumAt, addresses + words(protocol, message.size))

    private fun ipv4(protocol: Int, id: Int, fragment: Int, options: ByteArray, payload: ByteArray): ByteArray {
        val size = 20 + options.size
        val fixed = words(0x4000 + size / 4 * 256, size + payload.size, id, fragment, 64 * 256 + protocol, 0)
        return (fixed + addresses + options).withChecksum(10) + payload
    }
}

/** Parses in memory that ends where the packet ends, so that reading past it throws. */
internal fun parseAlone(bytes: ByteArray): IpPacket? {
    val memory = relayMemory(bytes.size).put(bytes)
    return IpPacket(memory).takeIf { it.parse(0, bytes.size) }
}

internal fun IpPacket.payload(): ByteArray = memory.array().copyOfRange(offset, offset + length)
