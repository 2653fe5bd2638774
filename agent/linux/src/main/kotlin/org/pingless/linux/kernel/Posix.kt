package org.pingless.linux.kernel

import com.sun.jna.Native
import com.sun.jna.Pointer

/** Processes, signals, descriptors and clocks as Java 17 does not offer them. The layouts are those of 64-bit Linux. */
@Suppress("ktlint:standard:function-naming")
internal object Posix {
    private const val SYS_PIDFD_OPEN = 434L
    private const val SYS_PIDFD_GETFD = 438L

    init {
        Native.register(Posix::class.java, "c")
    }

    /** A descriptor for the process, or -1. */
    fun openProcess(pid: Int) = syscall(SYS_PIDFD_OPEN, pid.toLong(), 0, 0, 0).toInt()

    /** A copy of the descriptor [fd] of the opened [process], or -1. */
    fun copyDescriptor(process: Int, fd: Int) = syscall(SYS_PIDFD_GETFD, process.toLong(), fd.toLong(), 0, 0).toInt()

    fun lastError(): String = strerror(Native.getLastError())

    @JvmStatic external fun syscall(number: Long, first: Long, second: Long, third: Long, fourth: Long): Long

    @JvmStatic external fun strerror(errno: Int): String

    @JvmStatic external fun clock_gettime(clock: Int, timespec: LongArray): Int

    @JvmStatic external fun isatty(fd: Int): Int

    @JvmStatic external fun ioctl(fd: Int, request: Long, argument: ByteArray): Int

    @JvmStatic external fun ioctl(fd: Int, request: Long, argument: Long): Int

    @JvmStatic external fun open(path: String, flags: Int): Int

    @JvmStatic external fun glob(pattern: String, flags: Int, onError: Pointer?, result: Pointer): Int

    @JvmStatic external fun globfree(result: Pointer)

    @JvmStatic external fun close(fd: Int): Int

    @JvmStatic external fun read(fd: Int, buffer: IntArray, size: Long): Long

    @JvmStatic external fun readlink(path: ByteArray, buffer: ByteArray, size: Long): Long

    @JvmStatic external fun poll(descriptors: IntArray, count: Long, timeoutMs: Int): Int

    @JvmStatic external fun socket(family: Int, type: Int, protocol: Int): Int

    @JvmStatic external fun bind(fd: Int, address: IntArray, size: Int): Int

    @JvmStatic external fun connect(fd: Int, address: ByteArray, size: Int): Int

    @JvmStatic external fun getsockname(fd: Int, address: ByteArray, size: IntArray): Int

    @JvmStatic external fun getsockopt(fd: Int, level: Int, name: Int, value: ByteArray, size: IntArray): Int

    @JvmStatic external fun getrlimit(resource: Int, limits: LongArray): Int

    @JvmStatic external fun setrlimit(resource: Int, limits: LongArray): Int

    @JvmStatic external fun signalfd(fd: Int, mask: LongArray, flags: Int): Int

    @JvmStatic external fun inotify_init1(flags: Int): Int

    @JvmStatic external fun inotify_add_watch(fd: Int, path: String, events: Int): Int

    @JvmStatic external fun geteuid(): Int

    @JvmStatic external fun getegid(): Int

    @JvmStatic external fun getpgid(pid: Int): Int

    @JvmStatic external fun kill(pid: Int, signal: Int): Int

    @JvmStatic external fun waitpid(pid: Int, status: IntArray, options: Int): Int

    @JvmStatic external fun posix_spawn_file_actions_init(actions: Pointer): Int

    @JvmStatic external fun posix_spawn_file_actions_addclose(actions: Pointer, fd: Int): Int

    @JvmStatic external fun posix_spawn_file_actions_destroy(actions: Pointer): Int

    @JvmStatic external fun posix_spawnattr_init(attributes: Pointer): Int

    @JvmStatic external fun posix_spawnattr_setflags(attributes: Pointer, flags: Short): Int

    @JvmStatic external fun posix_spawnattr_setsigmask(attributes: Pointer, mask: LongArray): Int

    @JvmStatic external fun posix_spawn(
        pid: IntArray,
        path: Pointer,
        actions: Pointer,
        attributes: Pointer,
        arguments: Pointer,
        environment: Pointer,
    ): Int
}

internal const val NONBLOCK_CLOEXEC = 0x80800
internal const val AF_INET = 2
internal const val AF_INET6 = 10
private const val SOCK_DGRAM = 2

/** Runs [action] on a new socket and closes it. Returns null if the socket cannot be opened. */
internal fun <T> withDatagramSocket(family: Int, protocol: Int, action: (fd: Int) -> T): T? {
    val fd = Posix.socket(family, SOCK_DGRAM or NONBLOCK_CLOEXEC, protocol)
    if (fd < 0) return null
    try {
        return action(fd)
    } finally {
        Posix.close(fd)
    }
}

/** Waits until one of [fds] is readable, for at most [timeoutMs] unless that is negative. Returns those that are. */
internal fun awaitReadable(timeoutMs: Int, vararg fds: Int): List<Int> {
    // A struct pollfd is two ints: the descriptor, then the events asked for below those that happened.
    val descriptors = fds.flatMap { listOf(it, 1) }.toIntArray()
    Posix.poll(descriptors, fds.size.toLong(), timeoutMs)
    return fds.filterIndexed { index, _ -> descriptors[2 * index + 1] ushr 16 != 0 }
}
