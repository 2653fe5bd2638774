package org.pingless.linux.kernel

import com.sun.jna.Memory

private const val GLOB_TILDE = 0x1000

/** More than any C library's glob_t takes. It begins with the number of paths and a pointer to them. */
private const val RESULT_SIZE = 256L

/** The paths that match [pattern], as the C library finds them for other programs. A leading `~` is expanded. */
internal fun glob(pattern: String): List<String> = Memory(RESULT_SIZE).use { result ->
    result.clear()
    val matched = Posix.glob(pattern, GLOB_TILDE, null, result) == 0
    val paths = if (matched) result.getPointer(8).getStringArray(0, result.getLong(0).toInt()).asList() else emptyList()
    Posix.globfree(result)
    paths
}
