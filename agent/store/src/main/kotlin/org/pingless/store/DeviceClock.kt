package org.pingless.store

/** The device's clocks. Reading them must not block. */
interface DeviceClock {
    /** Any text that is the same throughout one boot and differs for the next. It never leaves the device. */
    val bootId: String

    /** CLOCK_BOOTTIME, which nobody can set and which runs on during sleep. */
    fun sinceBootMs(): Long

    /** Milliseconds since 1970 by the clock that the user can set. */
    fun wallMs(): Long
}

/** Both clocks, read together. */
class ClockReading(val sinceBootMs: Long, val wallMs: Long) {
    val bootTimeS: Long get() = Math.floorDiv(wallMs - sinceBootMs + 500, 1000L)
}

fun DeviceClock.now() = ClockReading(sinceBootMs(), wallMs())
