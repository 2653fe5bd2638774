package org.pingless.relay.wire

import java.nio.ByteBuffer

/**
 * The `struct virtio_net_hdr` before each packet of a TUN with offloads. Across such a TUN, a checksum field may hold
 * only the pseudo-header's sum, and the header then says where the field is.
 */
internal class OffloadHeader(private val memory: ByteBuffer) {
    private val payloadChecksum = PayloadChecksum(memory)

    /**
     * Finishes the checksum of the [size] bytes at [packet] as a network card would, if their header asks for that.
     * Unsplit TCP segments are left alone, since nothing reads their checksum. Returns false if the header points
     * outside the packet.
     */
    fun finishChecksum(packet: Int, size: Int): Boolean {
        val at = packet - SIZE
        if (memory.u8(at) and NEEDS_CHECKSUM == 0 || memory.u8(at + SEGMENTATION) != 0) return true
        val start = memory.getChar(at + CHECKSUM_START).code
        val field = start + memory.getChar(at + CHECKSUM_OFFSET).code
        if (field + 2 > size) return false
        val checksum = Checksum.finish(payloadChecksum.of(packet + start, size - start).toLong())
        memory.putU16(packet + field, Checksum.neverZero(checksum))
        return true
    }

    /** Writes the header of a finished [packet], and returns where it begins. */
    fun prepend(packet: Int): Int {
        memory.putLong(packet - SIZE, 0).putShort(packet - 2, 0)
        return packet - SIZE
    }

    /** Like [prepend], for a packet with an unfinished checksum, [field] bytes into the header at [transport]. */
    fun prependUnfinished(packet: Int, transport: Int, field: Int): Int {
        val at = prepend(packet)
        memory.putU8(at, NEEDS_CHECKSUM)
        memory.putChar(at + CHECKSUM_START, (transport - packet).toChar()).putChar(at + CHECKSUM_OFFSET, field.toChar())
        return at
    }

    companion object {
        const val SIZE = 10
        private const val NEEDS_CHECKSUM = 1
        private const val SEGMENTATION = 1
        private const val CHECKSUM_START = 6
        private const val CHECKSUM_OFFSET = 8
    }
}
