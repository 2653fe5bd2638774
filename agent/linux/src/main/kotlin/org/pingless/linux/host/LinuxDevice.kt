package org.pingless.linux.host

import org.pingless.linux.run.Posix
import org.pingless.linux.state.LinuxClock
import org.pingless.measure.AppSocket
import org.pingless.measure.Device
import org.pingless.measure.Owner
import java.net.InetAddress

/**
 * Finds a socket's owner among the processes of the command's namespace, by asking each of their sockets for
 * its name. Reading /proc/net/tcp instead would walk the whole kernel's table, which takes milliseconds that
 * a short-lived program does not have.
 */
internal class LinuxDevice(namespaceIdentity: String, private val network: NetworkWatch) : Device {
    private val processes = NamespaceProcesses(namespaceIdentity)

    /** By the link in /proc/PID/fd, which holds the socket's inode. */
    private val names = HashMap<String, SocketName>()

    override fun owners(sockets: List<AppSocket>): List<Owner?> {
        if (names.size > MAX_NAMES) names.clear()
        val wanted = sockets.map(SocketName::of)
        val distinct = wanted.toSet()
        val holders = processes.list().flatMap { holdings(it, distinct) }.groupBy({ it.first }, { it.second })
        // When different programs hold a socket, one has inherited it, and nothing says which.
        return wanted.map { name -> holders[name]?.takeIf { all -> all.all { it.app == all[0].app } }?.first() }
    }

    private fun holdings(pid: Int, wanted: Set<SocketName>): List<Pair<SocketName, Owner>> {
        val executable = executable(pid) ?: return emptyList()
        val found = HashSet<SocketName>()
        // A new socket usually has the highest number.
        for (fd in numberedEntries("/proc/$pid/fd").asReversed()) {
            nameOf(pid, fd)?.takeIf { it in wanted }?.let(found::add)
            if (found.size == wanted.size) break
        }
        if (found.isEmpty() || !processes.contains(pid) || executable(pid) != executable) return emptyList()
        val owner = Owner(appOf(executable), instance = pid)
        return found.map { it to owner }
    }

    private fun executable(pid: Int) = readLink("/proc/$pid/exe", PATH_MAX)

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

    override fun isOnLink(address: InetAddress) = network.current.isOnLink(address)

    override fun sinceBootNanos() = LinuxClock.sinceBootNanos()

    private companion object {
        const val MAX_NAMES = 16384
        const val PATH_MAX = 4096
    }
}
