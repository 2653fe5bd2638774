package org.pingless.linux.host

import org.pingless.linux.kernel.Posix

/** A process, and what its /proc/PID/exe points to. */
internal data class Holder(val pid: Int, val executable: String) {
    val name get() = executable.removeSuffix(" (deleted)").substringAfterLast('/')
}

/**
 * Finds the processes of one namespace that hold a socket, by asking each of their sockets for its name.
 * Reading /proc/net/tcp instead would walk the whole kernel's table, which takes milliseconds that a short-lived
 * program does not have.
 */
internal class SocketHolders(private val processes: NamespaceProcesses) {
    /** By the link in /proc/PID/fd, which holds the socket's inode. */
    private val names = HashMap<String, SocketName>()

    /** Processes with so many descriptors that they are searched last, and only as far as needed. */
    private val crowded = HashSet<Int>()

    /** Finds the processes that hold each of the [wanted] sockets, the oldest first. */
    fun find(wanted: Set<SocketName>): Map<SocketName, List<Holder>> {
        if (wanted.isEmpty()) return emptyMap()
        if (names.size > MAX_NAMES) names.clear()
        val search = Search(wanted)
        val newestFirst = processes.list().sortedDescending()
        crowded.retainAll(newestFirst.toSet())
        for (pid in newestFirst - crowded) {
            val fds = descriptors(pid)
            if (pid !in crowded) search.look(pid, fds)
        }
        for (pid in crowded.sortedDescending()) {
            // Once a socket is found, all that is left to learn is whether it is shared. A process that inherited it
            // has it under the same number, or as a standard stream.
            search.look(pid, if (search.isComplete) (search.numbers + (0..2)).toList() else descriptors(pid))
        }
        return search.holders.mapValues { (_, all) -> all.sortedBy { it.pid } }
    }

    /** Lists a process's descriptors, the highest first, since a new socket usually has the highest number. */
    private fun descriptors(pid: Int) = numberedEntries("/proc/$pid/fd").asReversed().also {
        if (it.size > FEW_DESCRIPTORS) crowded.add(pid) else crowded.remove(pid)
    }

    private inner class Search(private val wanted: Set<SocketName>) {
        val holders = HashMap<SocketName, MutableList<Holder>>()
        val numbers = HashSet<Int>()
        val isComplete get() = holders.size == wanted.size

        fun look(pid: Int, fds: List<Int>) {
            val executable = executableOf(pid) ?: return
            val found = HashMap<SocketName, Int>()
            for (fd in fds) {
                nameOf(pid, fd)?.takeIf { it in wanted }?.let { found[it] = fd }
                if (found.size == wanted.size) break
            }
            if (found.isEmpty() || !processes.contains(pid) || executableOf(pid) != executable) return
            numbers.addAll(found.values)
            for (name in found.keys) holders.getOrPut(name, ::ArrayList).add(Holder(pid, executable))
        }
    }

    private fun nameOf(pid: Int, fd: Int): SocketName? {
        val link = readLink("/proc/$pid/fd/$fd")?.takeIf { it.startsWith("socket:") } ?: return null
        names[link]?.let { return it }
        val process = Posix.openProcess(pid)
        val copy = Posix.copyDescriptor(process, fd)
        Posix.close(process)
        if (copy < 0) return null
        val name = SocketName.read(copy)
        // The number may have gone to another socket since its link was read.
        val copiedLink = readLink("/proc/self/fd/$copy")
        Posix.close(copy)
        if (name != null && copiedLink != null) names[copiedLink] = name
        return name
    }

    private companion object {
        const val FEW_DESCRIPTORS = 128
        const val MAX_NAMES = 16384
    }
}
