package org.pingless.linux.state

import com.sun.jna.Native

/** What Java 17 cannot ask the system itself. The layouts are those of 64-bit Linux. */
@Suppress("ktlint:standard:function-naming")
internal object Libc {
    init {
        Native.register(Libc::class.java, "c")
    }

    @JvmStatic external fun clock_gettime(clock: Int, timespec: LongArray): Int

    @JvmStatic external fun isatty(descriptor: Int): Int
}
