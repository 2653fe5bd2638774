package org.pingless.linux.state

import org.pingless.study.DeviceClock
import java.io.File

internal object LinuxClock : DeviceClock {
    private const val CLOCK_BOOTTIME = 7

    override val bootId: String by lazy { File("/proc/sys/kernel/random/boot_id").readText().trim() }

    override fun sinceBootMs(): Long {
        val timespec = LongArray(2)
        check(Libc.clock_gettime(CLOCK_BOOTTIME, timespec) == 0)
        return timespec[0] * 1000 + timespec[1] / 1_000_000
    }

    override fun wallMs(): Long = System.currentTimeMillis()
}
