package org.pingless.relay.wire

import java.nio.ByteBuffer

internal object Protocol {
    const val ICMP = 1
    const val TCP = 6
    const val UDP = 17
    const val ICMPV6 = 58

    fun icmp(ipv6: Boolean) = if (ipv6) ICMPV6 else ICMP
}

/** The fields of the IP packet that was parsed last. The transport's parser fills in the ports. */
internal class IpPacket(val memory: ByteBuffer) {
    private val payloadChecksum = PayloadChecksum(memory)
    val source = Endpoint()
    val destination = Endpoint()
    var isIpv6 = false
    var protocol = 0
    var trafficClass = 0
    var hopLimit = 0

    /** Whether the sender expects to be told of a path that is too narrow. */
    var dontFragment = false

    /** Where the transport's header, or this fragment's bytes, begin. */
    var offset = 0
    var length = 0

    var fragmentId = 0
    var fragmentPosition = 0
    var moreFragments = false

    val isFragment get() = moreFragments || fragmentPosition != 0

    /**
     * Parses the IP header of the [size] bytes from [start], and reads nothing outside them. Returns false if it is
     * malformed.
     */
    fun parse(start: Int, size: Int): Boolean {
        if (size < IPV4_HEADER) return false
        source.port = 0
        destination.port = 0
        val parsed = when (memory.u8(start) ushr 4) {
            4 -> parseIpv4(start, size)
            6 -> parseIpv6(start, size)
            else -> false
        }
        return parsed && !destination.isThisHost
    }

    /** Whether the transport's checksum is right. */
    fun hasValidChecksum(): Boolean {
        val pseudo = if (protocol == Protocol.ICMP) 0 else Checksum.pseudoHeader(source, destination, protocol, length)
        return Checksum.finish(pseudo + payloadChecksum.of(offset, length)) == 0
    }

    /** Parses the UDP header, and makes [length] the datagram's own. Returns false if it is malformed. */
    fun parseUdp(): Boolean {
        if (length < UDP_HEADER || memory.u16(offset + 4) !in UDP_HEADER..length) return false
        length = memory.u16(offset + 4)
        parsePorts()
        return destination.port != 0 && if (memory.u16(offset + UDP_CHECKSUM) == 0) !isIpv6 else hasValidChecksum()
    }

    fun parsePorts() {
        source.port = memory.u16(offset)
        destination.port = memory.u16(offset + 2)
    }

    private fun parseIpv4(start: Int, size: Int): Boolean {
        val header = (memory.u8(start) and 0x0f) * 4
        val total = memory.u16(start + 2)
        if (header < IPV4_HEADER || total < header || total > size) return false
        if (Checksum.of(memory, start, header) != 0xffff) return false
        val fragment = memory.u16(start + 6)
        isIpv6 = false
        trafficClass = memory.u8(start + 1)
        fragmentId = memory.u16(start + 4)
        dontFragment = fragment and 0x4000 != 0
        moreFragments = fragment and 0x2000 != 0
        fragmentPosition = (fragment and 0x1fff) * 8
        hopLimit = memory.u8(start + 8)
        protocol = memory.u8(start + 9)
        source.setIpv4(memory.i32(start + 12))
        destination.setIpv4(memory.i32(start + 16))
        offset = start + header
        length = total - header
        return true
    }

    private fun parseIpv6(start: Int, size: Int): Boolean {
        if (size < IPV6_HEADER + memory.u16(start + 4)) return false
        isIpv6 = true
        trafficClass = (memory.u16(start) ushr 4) and 0xff
        dontFragment = true
        moreFragments = false
        fragmentPosition = 0
        protocol = memory.u8(start + 6)
        hopLimit = memory.u8(start + 7)
        source.setIpv6(memory.i64(start + 8), memory.i64(start + 16))
        destination.setIpv6(memory.i64(start + 24), memory.i64(start + 32))
        offset = start + IPV6_HEADER
        length = memory.u16(start + 4)
        // Mapped addresses never appear on a link, and here they would pass for IPv4.
        return source.isIpv6 && destination.isIpv6 && skipExtensions()
    }

    private fun skipExtensions(): Boolean {
        while (protocol == HOP_BY_HOP || protocol == ROUTING || protocol == DESTINATION_OPTIONS) {
            if (length < 8 || !skipExtension((memory.u8(offset + 1) + 1) * 8)) return false
        }
        if (protocol != FRAGMENT) return true
        if (length < 8) return false
        fragmentPosition = memory.u16(offset + 2) and 0xfff8
        moreFragments = memory.u16(offset + 2) and 1 != 0
        fragmentId = memory.i32(offset + 4)
        dontFragment = false
        return skipExtension(8)
    }

    private fun skipExtension(size: Int): Boolean {
        if (size > length) return false
        protocol = memory.u8(offset)
        offset += size
        length -= size
        return true
    }

    companion object {
        const val IPV4_HEADER = 20
        const val IPV6_HEADER = 40
        const val UDP_HEADER = 8
        const val UDP_CHECKSUM = 6
        const val MAX_SIZE = 65535
        private const val HOP_BY_HOP = 0
        private const val ROUTING = 43
        private const val FRAGMENT = 44
        private const val DESTINATION_OPTIONS = 60

        fun headerSize(ipv6: Boolean) = if (ipv6) IPV6_HEADER else IPV4_HEADER
    }
}
