package org.pingless.linux.run

import org.pingless.linux.kernel.Posix
import java.io.File
import java.io.IOException

/**
 * Gives the new user namespace of process [pid] the same user and group ids that they have outside. Root may map them
 * all, so that files keep their owners and a program such as apt can change its user. Anyone else may map only their
 * own, and the kernel shows all others as nobody's.
 */
internal fun mapIds(pid: Int) {
    val (users, groups) = listOf("uid_map", "gid_map").map { File("/proc/$pid", it) }
    try {
        if (!mapAll(users)) users.writeText(Posix.geteuid().toUInt().let { "$it $it 1" })
        if (!mapAll(groups)) {
            File("/proc/$pid/setgroups").writeText("deny")
            groups.writeText(Posix.getegid().toUInt().let { "$it $it 1" })
        }
    } catch (failure: IOException) {
        throw RunFailure(explainSetUpFailure("cannot map the user's ids: ${failure.message}"))
    }
}

/** Maps every id that the agent has, which in a container may be only some ranges. Returns whether that was allowed. */
private fun mapAll(map: File): Boolean {
    val ranges = File("/proc/self", map.name).readLines().map { it.split(' ').filter(String::isNotEmpty) }
    return try {
        map.writeText(ranges.joinToString("\n") { (first, _, count) -> "$first $first $count" })
        true
    } catch (_: IOException) {
        false
    }
}
