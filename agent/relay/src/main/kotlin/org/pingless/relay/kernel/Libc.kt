package org.pingless.relay.kernel

import com.sun.jna.Native
import com.sun.jna.Platform
import com.sun.jna.Pointer

/**
 * The C library, mapped directly. `size_t` and `ssize_t` are declared as Int: every size here is far
 * below 2 GB, and one declaration then serves 32-bit and 64-bit processes.
 */
@Suppress("ktlint:standard:function-naming")
internal object Libc {
    init {
        Native.register(Libc::class.java, Platform.C_LIBRARY_NAME)
    }

    @JvmStatic external fun mmap64(address: Pointer?, size: Int, access: Int, flags: Int, fd: Int, at: Long): Pointer

    @JvmStatic external fun munmap(address: Pointer, size: Int): Int

    @JvmStatic external fun madvise(address: Pointer, size: Int, advice: Int): Int

    @JvmStatic external fun mincore(address: Pointer, size: Int, pages: ByteArray): Int

    @JvmStatic external fun getpagesize(): Int

    @JvmStatic external fun epoll_create1(flags: Int): Int

    @JvmStatic external fun epoll_ctl(epoll: Int, operation: Int, fd: Int, event: Pointer): Int

    @JvmStatic external fun epoll_wait(epoll: Int, events: Pointer, capacity: Int, timeoutMs: Int): Int

    @JvmStatic external fun eventfd(initial: Int, flags: Int): Int

    @JvmStatic external fun eventfd_write(fd: Int, value: Long): Int

    @JvmStatic external fun read(fd: Int, buffer: Pointer, size: Int): Int

    @JvmStatic external fun write(fd: Int, buffer: Pointer, size: Int): Int

    @JvmStatic external fun writev(fd: Int, vectors: Pointer, count: Int): Int

    @JvmStatic external fun ioctl(fd: Int, request: Int, argument: Pointer): Int

    @JvmStatic external fun close(fd: Int): Int

    @JvmStatic external fun socket(family: Int, type: Int, protocol: Int): Int

    @JvmStatic external fun connect(fd: Int, address: ByteArray, size: Int): Int

    @JvmStatic external fun shutdown(fd: Int, how: Int): Int

    @JvmStatic external fun getsockname(fd: Int, address: Pointer, size: Pointer): Int

    @JvmStatic external fun getsockopt(fd: Int, level: Int, name: Int, value: Pointer, size: Pointer): Int

    @JvmStatic external fun setsockopt(fd: Int, level: Int, name: Int, value: Pointer, size: Int): Int

    /** With the arguments of `sendto`. */
    @JvmStatic
    external fun syscall(number: Int, fd: Int, buffer: Pointer, size: Int, flags: Int, to: Pointer, toSize: Int): Int

    @JvmStatic external fun sendmsg(fd: Int, message: Pointer, flags: Int): Int

    @JvmStatic external fun recvmsg(fd: Int, message: Pointer, flags: Int): Int

    @JvmStatic external fun recvmmsg(fd: Int, messages: Pointer, count: Int, flags: Int, timeout: Pointer?): Int

    @JvmStatic external fun clock_gettime(clock: Int, time: Pointer): Int
}

/** A call's result, or minus its errno. */
internal fun orErrno(result: Int): Int = if (result >= 0) result else -Native.getLastError()
