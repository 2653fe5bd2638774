package org.pingless.lab

import com.sun.jna.Native
import com.sun.jna.Platform
import com.sun.jna.Pointer

internal object Libc {
    init {
        Native.register(Libc::class.java, Platform.C_LIBRARY_NAME)
    }

    external fun open(path: String, flags: Int): Int

    external fun ioctl(descriptor: Int, request: Long, argument: Pointer): Int

    external fun read(descriptor: Int, buffer: Pointer, size: Long): Long

    external fun write(descriptor: Int, buffer: Pointer, size: Long): Long

    external fun ppoll(requests: Pointer, count: Long, timeout: Pointer?, signals: Pointer?): Int

    external fun prctl(option: Int, value: Long): Int

    external fun syscall(number: Long, first: Long, second: Pointer, third: Long): Long

    external fun strerror(error: Int): String
}
