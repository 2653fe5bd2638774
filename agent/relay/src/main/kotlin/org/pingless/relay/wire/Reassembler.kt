package org.pingless.relay.wire

import org.pingless.relay.buffer.Copier
import java.nio.ByteBuffer
import java.util.BitSet

/**
 * Joins IP fragments in [MEMORY] bytes from [start]. A sender's fragments leave its kernel together,
 * so few datagrams are ever incomplete at once; beyond [SLOTS], the oldest is given up.
 */
internal class Reassembler(memory: ByteBuffer, start: Int) {
    enum class Result { INCOMPLETE, COMPLETE, MALFORMED }

    private val copier = Copier(memory)
    private val slots = Array(SLOTS) { Slot(start + it * SLOT_SIZE) }

    /**
     * Adds a fragment. On [Result.COMPLETE], [packet] becomes the whole datagram, which is valid until the next call.
     */
    fun add(packet: IpPacket, now: Long): Result {
        val slot = slotFor(packet, now)
        if (!slot.claim(packet)) {
            slot.inUse = false
            return Result.MALFORMED
        }
        copier.copy(packet.offset, slot.offset + packet.fragmentPosition, packet.length)
        if (slot.received != slot.total) return Result.INCOMPLETE
        slot.inUse = false
        packet.offset = slot.offset
        packet.length = slot.total
        packet.fragmentPosition = 0
        packet.moreFragments = false
        packet.dontFragment = false
        return Result.COMPLETE
    }

    private fun slotFor(packet: IpPacket, now: Long): Slot {
        var victim = slots[0]
        for (slot in slots) {
            if (now - slot.since > PATIENCE_NANOS) slot.inUse = false
            if (slot.inUse && slot.matches(packet)) return slot
            if (victim.inUse && (!slot.inUse || slot.since < victim.since)) victim = slot
        }
        victim.begin(packet, now)
        return victim
    }

    private class Slot(val offset: Int) {
        private val source = Endpoint()
        private val destination = Endpoint()
        private val blocks = BitSet(SLOT_SIZE / 8)
        private var id = 0
        private var protocol = 0
        private var reach = 0
        var inUse = false
        var since = 0L
        var received = 0
        var total = UNKNOWN

        fun matches(packet: IpPacket) = id == packet.fragmentId && protocol == packet.protocol &&
            source == packet.source && destination == packet.destination

        fun begin(packet: IpPacket, now: Long) {
            source.setAddress(packet.source)
            destination.setAddress(packet.destination)
            blocks.clear()
            id = packet.fragmentId
            protocol = packet.protocol
            reach = 0
            inUse = true
            since = now
            received = 0
            total = UNKNOWN
        }

        /** Notes the fragment's place. Overlaps are refused, as RFC 5722 requires. */
        fun claim(packet: IpPacket): Boolean {
            val end = packet.fragmentPosition + packet.length
            if (packet.length == 0 || end > IpPacket.MAX_SIZE) return false
            if (packet.moreFragments) {
                if (packet.length % 8 != 0 || (total != UNKNOWN && end >= total)) return false
            } else {
                if (total != UNKNOWN || end <= reach) return false
                total = end
            }
            val first = packet.fragmentPosition / 8
            val last = (end + 7) / 8
            if (blocks.nextSetBit(first) in first until last) return false
            blocks.set(first, last)
            reach = maxOf(reach, end)
            received += packet.length
            return true
        }
    }

    companion object {
        private const val SLOTS = 16
        private const val SLOT_SIZE = 65536
        private const val UNKNOWN = -1
        private const val PATIENCE_NANOS = 5_000_000_000L
        const val MEMORY = SLOTS * SLOT_SIZE
    }
}
