package org.pingless.linux.state

import org.pingless.linux.kernel.Posix
import org.pingless.store.DeviceClock
import java.io.File

internal object LinuxClock : DeviceClock {
    private const val CLOCK_BOOTTIME = 7

    override val bootId: String by lazy { File("/proc/sys/kernel/random/boot_id").readText().trim() }

    private val timespecs = ThreadLocal.withInitial { LongArray(2) }

    override fun sinceBootMs(): Long = sinceBootNanos() / 1_000_000

    fun sinceBootNanos(): Long {
        val timespec = timespecs.get()
        check(Posix.clock_gettime(CLOCK_BOOTTIME, timespec) == 0)
        return timespec[0] * 1_000_000_000 + timespec[1]
    }

    override fun wallMs(): Long = System.currentTimeMillis()
}
