package org.pingless.relay.loop

/** Times are nanoseconds of [System.nanoTime]. */
internal const val NEVER = Long.MAX_VALUE
internal const val MILLISECOND = 1_000_000L
internal const val SECOND = 1_000_000_000L

/** Something that has at most one deadline. */
internal abstract class Timed {
    /** Both belong to [Timers]. */
    var due = NEVER
    var heapIndex = -1

    abstract fun onDeadline()
}

/** A binary heap whose entries know their place, so that moving or cancelling a deadline allocates nothing. */
internal class Timers {
    private val heap = ArrayList<Timed>()

    val next: Long get() = if (heap.isEmpty()) NEVER else heap[0].due

    fun set(timed: Timed, due: Long) {
        if (due == timed.due) return
        timed.due = due
        if (due == NEVER) return remove(timed)
        if (timed.heapIndex < 0) {
            timed.heapIndex = heap.size
            heap.add(timed)
        }
        settle(timed, timed.heapIndex)
    }

    fun fire(now: Long) {
        while (next <= now) {
            val timed = heap[0]
            set(timed, NEVER)
            timed.onDeadline()
        }
    }

    private fun remove(timed: Timed) {
        val last = heap.removeAt(heap.size - 1)
        if (last !== timed) settle(last, timed.heapIndex)
        timed.heapIndex = -1
    }

    private fun settle(timed: Timed, from: Int) {
        var index = from
        while (index > 0 && heap[(index - 1) / 2].due > timed.due) {
            place(heap[(index - 1) / 2], index)
            index = (index - 1) / 2
        }
        while (2 * index + 1 < heap.size) {
            var child = 2 * index + 1
            if (child + 1 < heap.size && heap[child + 1].due < heap[child].due) child++
            if (heap[child].due >= timed.due) break
            place(heap[child], index)
            index = child
        }
        place(timed, index)
    }

    private fun place(timed: Timed, index: Int) {
        heap[index] = timed
        timed.heapIndex = index
    }
}
