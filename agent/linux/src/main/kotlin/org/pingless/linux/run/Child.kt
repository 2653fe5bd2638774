package org.pingless.linux.run

import com.sun.jna.Memory
import org.pingless.linux.kernel.Posix
import org.pingless.linux.kernel.awaitReadable
import java.io.File

/**
 * The command's process. It is not started through [ProcessBuilder], which would close inherited descriptors,
 * rewrite arguments that are not valid text, and pass on the agent's blocked signals.
 */
internal class Child(arguments: List<ByteArray>, private val variables: Map<String, String>) {
    private val pid = spawn(arguments)

    /** Once it has ended, [pid] may be another process's. */
    @Volatile private var hasEnded = false

    /** Whether a signal for the agent's process group reaches the command too. */
    val sharesGroup get() = Posix.getpgid(pid) == Posix.getpgid(0)

    fun signal(number: Int) {
        if (!hasEnded) Posix.kill(pid, number)
    }

    /**
     * Runs each descriptor's handler when it is readable, until the command ends.
     * Returns its exit status, or 128 plus the signal that ended it.
     */
    fun await(handlers: Map<Int, () -> Unit>): Int {
        val process = Posix.openProcess(pid)
        do {
            val readable = awaitReadable(-1, process, *handlers.keys.toIntArray())
            readable.forEach { handlers[it]?.invoke() }
        } while (process !in readable)
        hasEnded = true
        Posix.close(process)
        val status = IntArray(1)
        if (Posix.waitpid(pid, status, 0) < 0) {
            throw RunFailure("the command's exit status is lost: ${Posix.lastError()}")
        }
        return if (status[0] and 0x7f == 0) status[0] shr 8 else 128 + (status[0] and 0x7f)
    }

    private fun spawn(arguments: List<ByteArray>): Int {
        val argv = cStrings(arguments)
        val environment = cStrings(Invocation.environment(variables))
        val actions = Memory(OPAQUE_SIZE).also(Posix::posix_spawn_file_actions_init)
        val attributes = Memory(OPAQUE_SIZE).also(Posix::posix_spawnattr_init)
        Posix.posix_spawnattr_setsigmask(attributes, LongArray(16))
        Posix.posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK)
        val own = File("/proc/self/fd").list().orEmpty().map(String::toInt) - Invocation.descriptors
        own.forEach { Posix.posix_spawn_file_actions_addclose(actions, it) }
        val pid = IntArray(1)
        val errno = Posix.posix_spawn(pid, argv.getPointer(0), actions, attributes, argv, environment)
        Posix.posix_spawn_file_actions_destroy(actions)
        listOf(argv, environment, actions, attributes).forEach(Memory::close)
        if (errno != 0) throw RunFailure("cannot start the command: ${Posix.strerror(errno)}")
        return pid[0]
    }

    /** A null-terminated array of pointers, followed by the strings that they point to. */
    private fun cStrings(strings: List<ByteArray>): Memory {
        var at = 8L * (strings.size + 1)
        val memory = Memory(at + strings.sumOf { it.size + 1 }).apply { clear() }
        strings.forEachIndexed { index, string ->
            memory.setPointer(8L * index, memory.share(at))
            memory.write(at, string, 0, string.size)
            at += string.size + 1
        }
        return memory
    }

    private companion object {
        /** More than any C library's spawn structures take. */
        const val OPAQUE_SIZE = 1024L
        const val POSIX_SPAWN_SETSIGMASK: Short = 0x08
    }
}
