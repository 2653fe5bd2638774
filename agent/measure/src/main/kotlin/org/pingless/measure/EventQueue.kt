package org.pingless.measure

import java.util.concurrent.locks.ReentrantLock
import kotlin.concurrent.withLock

/** Carries events from the relay's thread, which never waits for room: past the limit they are dropped. */
internal class EventQueue(private val maxBytes: Int) {
    /** The events of one [take]. If [hasGap], later ones were dropped. */
    class Batch(val events: List<Event>, val hasGap: Boolean, val droppedAttempts: Int, val isLast: Boolean)

    private val lock = ReentrantLock()
    private val arrived = lock.newCondition()
    private var events = ArrayList<Event>()
    private var bytes = 0
    private var droppedAttempts = 0
    private var closed = false

    /** Queues [event] without waking the taker, which is left to [wake]. Returns false if it was dropped. */
    fun offer(event: Event): Boolean = lock.withLock {
        if (bytes >= maxBytes) {
            if (event.isAttempt) droppedAttempts++
            bytes = Int.MAX_VALUE
            return false
        }
        bytes += EVENT_BYTES + event.payload.size
        events.add(event)
        true
    }

    fun wake() = lock.withLock { arrived.signal() }

    /** Takes all that is there, waiting up to [timeoutNanos] for anything, or for ever if that is null. */
    fun take(timeoutNanos: Long?): Batch = lock.withLock {
        if (events.isEmpty() && !closed) {
            if (timeoutNanos == null) arrived.await() else arrived.awaitNanos(timeoutNanos)
        }
        Batch(events, hasGap = bytes == Int.MAX_VALUE, droppedAttempts, closed).also {
            events = ArrayList()
            bytes = 0
            droppedAttempts = 0
        }
    }

    fun close() = lock.withLock {
        closed = true
        arrived.signal()
    }

    private companion object {
        /** About what an event and its addresses take on the heap. */
        const val EVENT_BYTES = 256
    }
}
