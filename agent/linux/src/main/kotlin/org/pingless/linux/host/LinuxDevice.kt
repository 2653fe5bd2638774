package org.pingless.linux.host

import org.pingless.linux.state.LinuxClock
import org.pingless.measure.AppSocket
import org.pingless.measure.Device
import org.pingless.measure.Owner
import java.net.InetAddress

internal class LinuxDevice(processes: NamespaceProcesses, private val network: NetworkWatch) : Device {
    private val holders = SocketHolders(processes)
    private val browsers = Browsers(registeredBrowsers(), isMeasured = processes::contains).apply {
        // The first use is slow, and would hold up the command's first connection.
        appOf(Holder(ProcessHandle.current().pid().toInt(), "java"))
    }

    override fun owners(sockets: List<AppSocket>): List<Owner?> {
        val names = sockets.map(SocketName::of)
        val found = holders.find(names.toSet())
        return names.map { name ->
            // When different programs hold a socket, one has inherited it, and nothing says which.
            val holder = found[name]?.distinctBy { it.executable }?.singleOrNull()
            holder?.let(browsers::appOf)?.let { Owner(it, instance = holder.pid) }
        }
    }

    override fun isOnLink(address: InetAddress) = network.current.isOnLink(address)

    override fun sinceBootNanos() = LinuxClock.sinceBootNanos()
}
