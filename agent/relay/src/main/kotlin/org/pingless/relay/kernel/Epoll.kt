package org.pingless.relay.kernel

import java.io.IOException

/** An epoll instance, with an eventfd through which other threads end a [wait]. */
internal class Epoll(memory: NativeMemory) : AutoCloseable {
    private val bytes = memory.bytes
    private val events = memory.reserve(CAPACITY * Abi.EPOLL_EVENT_SIZE)
    private val eventsPointer = memory.pointer(events)
    private val request = memory.reserve(Abi.EPOLL_EVENT_SIZE)
    private val requestPointer = memory.pointer(request)
    private val fd = orErrno(Libc.epoll_create1(CLOEXEC))
    private val wakeUpFd = orErrno(Libc.eventfd(0, NONBLOCK_CLOEXEC))

    init {
        // Edge-triggered, each write is an event and the counter never needs reading.
        if (fd < 0 || wakeUpFd < 0 || add(wakeUpFd, Ready.IN or Ready.EDGE, WAKE_UP) < 0) {
            close()
            throw IOException("cannot create the relay's epoll instance (errno ${-minOf(fd, wakeUpFd)})")
        }
    }

    fun add(target: Int, interest: Int, token: Long): Int {
        bytes.putInt(request, interest).putLong(request + Abi.EPOLL_DATA, token)
        return orErrno(Libc.epoll_ctl(fd, ADD, target, requestPointer))
    }

    fun remove(target: Int) {
        Libc.epoll_ctl(fd, DELETE, target, requestPointer)
    }

    /** Waits for events, for ever if the timeout is negative. Returns how many there are. */
    fun wait(timeoutMs: Int): Int {
        val count = orErrno(Libc.epoll_wait(fd, eventsPointer, CAPACITY, timeoutMs))
        if (count < 0 && count != -Errno.EINTR) throw IOException("epoll_wait failed with errno ${-count}")
        return maxOf(count, 0)
    }

    fun readiness(index: Int): Int = bytes.getInt(events + index * Abi.EPOLL_EVENT_SIZE)

    fun token(index: Int): Long = bytes.getLong(events + index * Abi.EPOLL_EVENT_SIZE + Abi.EPOLL_DATA)

    /** Ends a [wait], from any thread. The event's token is [WAKE_UP]. */
    fun wakeUp() {
        Libc.eventfd_write(wakeUpFd, 1)
    }

    override fun close() {
        if (wakeUpFd >= 0) Libc.close(wakeUpFd)
        if (fd >= 0) Libc.close(fd)
    }

    companion object {
        const val WAKE_UP = -1L
        private const val CAPACITY = 64
        private const val CLOEXEC = 0x80000
        private const val ADD = 1
        private const val DELETE = 2
    }
}
