package org.pingless.linux.host

import org.pingless.linux.kernel.Posix
import java.io.File
import java.io.IOException

private const val PATH_MAX = 4096

/** The processes in one network namespace, daemons that have left their parent included. */
internal class NamespaceProcesses(private val identity: String) {
    private var isInside = emptyMap<Int, Boolean>()
    private var forgottenAt = System.nanoTime()

    /** Lists the processes inside. It may still name one that has just ended or left; [contains] is exact. */
    fun list(): List<Int> {
        // Process ids come round again, though not within a second.
        val now = System.nanoTime()
        if (now - forgottenAt > MEMORY_NANOS) {
            isInside = emptyMap()
            forgottenAt = now
        }
        isInside = numberedEntries("/proc").associateWith { isInside[it] ?: contains(it) }
        return isInside.filterValues { it }.keys.toList()
    }

    fun contains(pid: Int) = readLink("/proc/$pid/ns/net") == identity

    private companion object {
        const val MEMORY_NANOS = 1_000_000_000
    }
}

// A process may end at any moment, so in /proc a failure is an ordinary answer.

internal fun numberedEntries(folder: String): List<Int> = File(folder).list().orEmpty().mapNotNull(String::toIntOrNull)

internal fun executableOf(pid: Int): String? = readLink("/proc/$pid/exe", PATH_MAX)

internal fun readText(path: String): String = try {
    File(path).readText()
} catch (_: IOException) {
    ""
}

internal fun readLink(path: String, limit: Int = 64): String? {
    val target = ByteArray(limit)
    val length = Posix.readlink("$path\u0000".toByteArray(), target, limit.toLong())
    return if (length < 0) null else target.decodeToString(0, length.toInt())
}
