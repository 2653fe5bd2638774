package org.pingless.linux.run

/**
 * The signals that are meant for the command. The launcher has blocked them in every thread, so they are read
 * from a descriptor, which unlike a handler in Java also tells who sent them.
 */
internal class Signals : AutoCloseable {
    /** [fromTerminal] is set for Ctrl-C and Ctrl-\, which the terminal has sent to the command as well. */
    class Signal(val number: Int, val fromTerminal: Boolean)

    val fd = Posix.signalfd(-1, LongArray(16).apply { this[0] = FORWARDED.sumOf { 1L shl it - 1 } }, NONBLOCK_CLOEXEC)

    fun next(): Signal? {
        val info = IntArray(32)
        if (Posix.read(fd, info, 128) <= 0) return null
        return Signal(info[0], fromTerminal = info[2] == SI_KERNEL && (info[0] == INT || info[0] == QUIT))
    }

    override fun close() {
        Posix.close(fd)
    }

    companion object {
        private const val INT = 2
        private const val QUIT = 3
        const val TERM = 15
        private const val SI_KERNEL = 0x80
        private const val NONBLOCK_CLOEXEC = 0x80800

        /** HUP, INT, QUIT, USR1, USR2, ALRM and TERM, as in the launcher. */
        private val FORWARDED = listOf(1, INT, QUIT, 10, 12, 14, TERM)
    }
}

/** Waits until one of [fds] is readable, for at most [timeoutMs] unless that is negative. Returns those that are. */
internal fun awaitReadable(timeoutMs: Int, vararg fds: Int): List<Int> {
    // A struct pollfd is two ints: the descriptor, then the events asked for below those that happened.
    val descriptors = fds.flatMap { listOf(it, 1) }.toIntArray()
    Posix.poll(descriptors, fds.size.toLong(), timeoutMs)
    return fds.filterIndexed { index, _ -> descriptors[2 * index + 1] ushr 16 != 0 }
}
