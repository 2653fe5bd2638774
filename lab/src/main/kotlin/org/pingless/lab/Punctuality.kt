package org.pingless.lab

import com.sun.jna.Memory
import com.sun.jna.Platform

private const val PR_SET_TIMERSLACK = 29
private const val SHORTEST_SLICE_NANOS = 100_000L

/** Asks for what an unprivileged thread can have to wake on time. A refusal costs only accuracy. */
internal fun wakePunctually() {
    // By default every sleep may end 50 µs late.
    Libc.prctl(PR_SET_TIMERSLACK, 1)

    // Since Linux 6.12, a thread with a short time slice goes ahead of busy ones when it wakes.
    val attributes = Memory(48).apply {
        clear()
        setInt(0, size().toInt())
        setLong(24, SHORTEST_SLICE_NANOS)
    }
    val schedSetattr = if (Platform.isIntel()) 314L else 274L
    Libc.syscall(schedSetattr, 0, attributes, 0)
}
