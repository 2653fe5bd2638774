package org.pingless.android.owners

import android.net.ConnectivityManager
import android.os.Process
import org.pingless.android.network.Link
import org.pingless.measure.AppSocket
import org.pingless.measure.Device
import org.pingless.measure.Owner
import org.pingless.store.DeviceClock
import java.net.InetAddress

/** Answers the recorder's questions about sockets, the link and the time from Android's services. */
internal class AndroidDevice(
    private val connectivity: ConnectivityManager,
    private val names: AppNames,
    private val clock: DeviceClock,
    private val link: () -> Link,
) : Device {
    /** All UIDs come first: they can be had only while the sockets live, and naming one may take a while. */
    override fun owners(sockets: List<AppSocket>): List<Owner?> =
        sockets.map(::uidOf).map { uid -> uid?.let(names::owning)?.let { Owner(it, instance = uid) } }

    override fun isOnLink(address: InetAddress) = link().neighbours.any { address in it }

    override fun sinceBootNanos() = clock.sinceBootMs() * 1_000_000

    private fun uidOf(socket: AppSocket): Int? = try {
        connectivity.getConnectionOwnerUid(if (socket.isTcp) TCP else UDP, socket.local, socket.remote)
            .takeIf { it != Process.INVALID_UID }
    } catch (_: SecurityException) {
        // Only the running VPN may ask, and this one has just been replaced.
        null
    }

    private companion object {
        const val TCP = 6
        const val UDP = 17
    }
}
