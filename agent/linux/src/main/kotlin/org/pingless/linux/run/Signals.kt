package org.pingless.linux.run

import org.pingless.linux.kernel.NONBLOCK_CLOEXEC
import org.pingless.linux.kernel.Posix
import java.io.File

/**
 * The signals that are meant for the command. The launcher has blocked them in every thread, so they are read
 * from a descriptor.
 *
 * A signal for the whole process group, such as Ctrl-C, reaches the command by itself, and many programs take
 * a second one as an order to quit by force. Nothing in a signal says whom else it went to, so an idle process
 * stands by in the group with the same signals blocked: whatever is pending there went to everyone.
 */
internal class Signals : AutoCloseable {
    class Signal(val number: Int, val wentToGroup: Boolean)

    private var witness = startWitness()
    private var seenByWitness = 0L

    val fd = Posix.signalfd(-1, LongArray(16).apply { this[0] = FORWARDED.sumOf(::bit) }, NONBLOCK_CLOEXEC)

    fun next(): Signal? {
        val info = IntArray(32)
        if (Posix.read(fd, info, 128) <= 0) return null
        val number = info[0]
        // The kernel signals a group's younger members first, so the witness has it by now.
        val pending = runCatching { File("/proc/${witness.pid()}/status").readLines() }.getOrNull()
            ?.find { it.startsWith("ShdPnd:") }?.substringAfter(':')?.trim()?.toULong(16)?.toLong() ?: 0
        if (pending != 0L) {
            seenByWitness = seenByWitness or pending
            dismiss(witness.also { witness = startWitness() })
        }
        val wentToGroup = seenByWitness and bit(number) != 0L
        seenByWitness = seenByWitness and bit(number).inv()
        return Signal(number, wentToGroup)
    }

    override fun close() {
        Posix.close(fd)
        dismiss(witness)
    }

    private fun startWitness() = ProcessBuilder(systemTool("cat", "coreutils")).redirectErrorStream(true).start()

    private fun dismiss(process: Process) = process.destroyForcibly().waitFor()

    private fun bit(number: Int) = 1L shl (number - 1)

    companion object {
        const val TERM = 15

        /** HUP, INT, QUIT, USR1, USR2, ALRM and TERM, as in the launcher. */
        private val FORWARDED = listOf(1, 2, 3, 10, 12, 14, TERM)
    }
}
