package org.pingless.relay.traffic

import org.pingless.relay.loop.MILLISECOND

/** Sums bytes in slots of a tenth of a second, and keeps the last three seconds. Old slots go when new bytes come. */
internal class RecentBytes(now: Long) {
    private val slots = IntArray(KEPT_SLOTS)
    private var newest = slotOf(now)
    private var newestEnd = (newest + 1) * SLOT

    fun add(count: Int, now: Long) {
        if (now - newestEnd >= 0) advanceTo(slotOf(now))
        slots[index(newest)] += count
    }

    /** The bytes of the slot that is [age] slots older than the one that holds [time]. */
    fun inSlot(time: Long, age: Int): Int = bytesIn(slotOf(time) - age)

    /** The bytes of the [seconds] up to [time], less the part of a slot that is still to come. */
    fun inSeconds(time: Long, seconds: Int): Long {
        val last = slotOf(time)
        var sum = 0L
        for (age in 0 until seconds * SLOTS_A_SECOND) sum += bytesIn(last - age)
        return sum
    }

    fun clear() = slots.fill(0)

    private fun bytesIn(slot: Long) = if (newest - slot in 0 until KEPT_SLOTS) slots[index(slot)] else 0

    private fun advanceTo(slot: Long) {
        for (skipped in maxOf(newest + 1, slot - KEPT_SLOTS + 1)..slot) slots[index(skipped)] = 0
        newest = slot
        newestEnd = (slot + 1) * SLOT
    }

    private fun slotOf(time: Long) = Math.floorDiv(time, SLOT)

    private fun index(slot: Long) = slot.toInt() and (KEPT_SLOTS - 1)

    companion object {
        const val SLOT = 100 * MILLISECOND
        const val SLOTS_A_SECOND = 10
        private const val KEPT_SLOTS = 32
    }
}
