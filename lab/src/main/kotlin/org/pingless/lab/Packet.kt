package org.pingless.lab

import com.sun.jna.Memory
import java.nio.ByteBuffer
import java.nio.ByteOrder

/** A reusable buffer for one IP packet. Only kernels write to the lab's TUNs, so the headers are sound. */
internal class Packet {
    val memory = Memory(MTU)
    val bytes: ByteBuffer = memory.getByteBuffer(0, MTU).order(ByteOrder.BIG_ENDIAN)
    var size = 0

    val isIpv6 get() = byte(0) shr 4 == 6
    val addressSize get() = if (isIpv6) 16 else 4
    val sourceOffset get() = if (isIpv6) 8 else 12
    val destinationOffset get() = sourceOffset + addressSize
    private val protocol get() = byte(if (isIpv6) 6 else 9)
    private val payloadOffset get() = if (isIpv6) 40 else (byte(0) and 15) * 4

    /** Addresses and ports, for a SYN or a whole datagram. A SYN adds its sequence number, as ports are reused. */
    fun openingFlow(): ByteBuffer? {
        val identifyingBytes = when {
            !isIpv6 && bytes.getShort(6).toInt() and FRAGMENT_BITS != 0 -> return null
            protocol == UDP -> 4
            protocol == TCP && byte(payloadOffset + 13) and SYN != 0 -> 8
            else -> return null
        }
        return ByteBuffer.wrap(copy(sourceOffset, 2 * addressSize) + copy(payloadOffset, identifyingBytes))
    }

    fun hasAddress(offset: Int, address: ByteArray): Boolean {
        if (address.size != addressSize) return false
        for (index in address.size - 1 downTo 0) if (bytes.get(offset + index) != address[index]) return false
        return true
    }

    fun copy(offset: Int, length: Int): ByteArray = memory.getByteArray(offset.toLong(), length)

    private fun byte(offset: Int) = bytes.get(offset).toInt() and 0xff

    private companion object {
        const val MTU = 1500L
        const val TCP = 6
        const val UDP = 17
        const val SYN = 2
        const val FRAGMENT_BITS = 0x3fff
    }
}
