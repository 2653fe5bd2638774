package org.pingless.relay.loop

import org.pingless.relay.kernel.Epoll
import org.pingless.relay.kernel.Kernel
import java.util.concurrent.ConcurrentLinkedQueue

internal fun interface Pollable {
    fun onReady(events: Int)
}

/** Waits for descriptors, deadlines and other threads' tasks. With none of them pending it sleeps. */
internal class EventLoop(val kernel: Kernel) : AutoCloseable {
    private val epoll = Epoll(kernel.memory)
    private val tasks = ConcurrentLinkedQueue<Runnable>()
    private var watchers = arrayOfNulls<Pollable>(256)

    /** Counts each descriptor number's uses, so that an event for a closed socket never reaches its successor. */
    private var generations = IntArray(256)
    private var closed = false
    val timers = Timers()

    /** When the current turn began. */
    var now = System.nanoTime()
        private set

    /**
     * Whether a descriptor has just ended a sleep of a millisecond or more. The first packet after a pause usually
     * comes alone, so a reader does not look for a second. If there is one, the next turn brings it.
     */
    var isAfterPause = false
        private set

    /** Sends the events of [fd] to [watcher]. Returns false if the kernel has no room for another watch. */
    fun watch(fd: Int, interest: Int, watcher: Pollable): Boolean {
        if (fd >= watchers.size) {
            watchers = watchers.copyOf(2 * fd)
            generations = generations.copyOf(2 * fd)
        }
        watchers[fd] = watcher
        return epoll.add(fd, interest, ((++generations[fd]).toLong() shl 32) or fd.toLong()) == 0
    }

    /** Passes a watched descriptor's events to another watcher. */
    fun handOver(fd: Int, watcher: Pollable) {
        watchers[fd] = watcher
    }

    /** Stops the events of [fd]. Before [closeDescriptor] it is needed only if someone else may hold a copy of it. */
    fun unwatch(fd: Int) = epoll.remove(fd)

    fun closeDescriptor(fd: Int) {
        if (fd < watchers.size) watchers[fd] = null
        kernel.close(fd)
    }

    /**
     * Queues [task] for the loop's thread, from any thread. Returns false if the loop is closed and will not run it.
     */
    @Synchronized
    fun post(task: Runnable): Boolean {
        if (closed) return false
        tasks.add(task)
        epoll.wakeUp()
        return true
    }

    /** Handles the descriptors, deadlines and tasks that are ready. Returns whether any descriptor was. */
    fun turn(maySleep: Boolean): Boolean {
        val idleSince = System.nanoTime()
        val count = epoll.wait(if (maySleep) timeoutMs() else 0)
        now = System.nanoTime()
        // Before a deadline is acted on, all that waits must be read: it may hold the acknowledgement that is missed.
        isAfterPause = now - idleSince >= MILLISECOND && timers.next > now
        var isWoken = false
        for (i in 0 until count) {
            val token = epoll.token(i)
            val fd = token.toInt()
            if (token == Epoll.WAKE_UP) {
                isWoken = true
            } else if (generations[fd] == (token ushr 32).toInt()) {
                watchers[fd]?.onReady(epoll.readiness(i))
            }
        }
        timers.fire(now)
        if (isWoken) runTasks()
        return count > 0
    }

    /**
     * Converts a packet's kernel [timestamp] to [System.nanoTime]; 0 gives the start of this turn. Timestamps are by
     * the wall clock, and only their age is used, so setting that clock does no harm.
     */
    fun timeOf(timestamp: Long): Long {
        if (timestamp == 0L) return now
        var tries = 0
        while (true) {
            val before = System.nanoTime()
            val age = kernel.wallClockNanos() - timestamp
            val after = System.nanoTime()
            if (after - before < MAX_CLOCK_GAP_NANOS || ++tries == 3) return after - maxOf(0, age)
        }
    }

    private fun timeoutMs(): Int {
        val next = timers.next
        return if (next == NEVER) -1 else maxOf(0, (next - now + MILLISECOND - 1) / MILLISECOND).toInt()
    }

    private fun runTasks() {
        while (true) (tasks.poll() ?: return).run()
    }

    override fun close() {
        synchronized(this) { closed = true }
        runTasks()
        epoll.close()
    }

    private companion object {
        /** Readings of two clocks that are further apart than this were interrupted. */
        const val MAX_CLOCK_GAP_NANOS = 100_000
    }
}
