package org.pingless.linux.host

import org.pingless.linux.state.LinuxClock
import org.pingless.measure.AppSocket
import org.pingless.measure.Device
import org.pingless.measure.Owner
import java.net.InetAddress

internal class LinuxDevice(private val holders: SocketHolders, private val network: NetworkWatch) : Device {
    override fun owners(sockets: List<AppSocket>): List<Owner?> {
        val names = sockets.map(SocketName::of)
        val found = holders.find(names.toSet())
        return names.map { name ->
            // When different programs hold a socket, one has inherited it, and nothing says which.
            val holder = found[name]?.distinctBy { it.executable }?.singleOrNull()
            holder?.let { Owner(appOf(it.executable), instance = it.pid) }
        }
    }

    override fun isOnLink(address: InetAddress) = network.current.isOnLink(address)

    override fun sinceBootNanos() = LinuxClock.sinceBootNanos()
}
