package org.pingless.android.phone

import android.net.ProxyInfo
import com.sun.jna.Library
import com.sun.jna.Native

/** What the real `VpnService.Builder` would have sent to the system. Routes are written as in `10.0.0.0/8`. */
internal data class TunRequest(
    val mtu: Int,
    val addresses: List<String>,
    val routes: List<String>,
    val excludedRoutes: List<String>,
    val resolvers: List<String>,
    val searchDomains: List<String>,
    val proxy: ProxyInfo?,
    val disallowedApps: List<String>,
    val allowsBypass: Boolean,
    val allowsIpv6: Boolean,
    val isMetered: Boolean,
)

internal abstract class Tun(val request: TunRequest) {
    /** The app's end. */
    abstract val fd: Int

    /** Whether the app still holds its end, as the kernel sees it. */
    abstract val isOpen: Boolean

    /** The id of the VPN network that it was made for. Android keeps a DNS cache for each. */
    @Volatile var vpnNetwork = 0

    /** Android takes a TUN down when another takes its place. */
    open fun deactivate() {}

    /** Ends apps' TCP connections from [address]. */
    open fun destroySockets(address: String) {}
}

/** A pair of sockets that keep packets apart, as a TUN does. It needs no privilege. */
internal class PairedTun(request: TunRequest) : Tun(request) {
    private val ends = IntArray(2).also { check(libc.socketpair(AF_UNIX, SOCK_SEQPACKET or O_CLOEXEC, 0, it) == 0) }
    override val fd = ends[0]

    override val isOpen: Boolean
        get() = intArrayOf(ends[1], 0).also { libc.poll(it, 1, 0) }[1] shr 16 and POLLHUP == 0

    /** The relay drops it as malformed, so nothing goes to any network. */
    fun sendJunk() = check(libc.write(ends[1], ByteArray(1), 1) == 1L)

    /** The relay's next read finds nothing, which it takes for the end of the TUN, as it does an error. */
    fun failRead() = check(libc.write(ends[1], ByteArray(1), 0) == 0L)

    private companion object {
        const val AF_UNIX = 1
        const val SOCK_SEQPACKET = 5
        const val POLLHUP = 0x10
    }
}

internal const val O_CLOEXEC = 0x80000

internal interface Libc : Library {
    fun socketpair(family: Int, type: Int, protocol: Int, ends: IntArray): Int

    fun poll(requests: IntArray, count: Long, timeoutMs: Int): Int

    fun open(path: String, flags: Int): Int

    fun ioctl(fd: Int, request: Long, argument: ByteArray): Int

    fun write(fd: Int, bytes: ByteArray, count: Long): Long

    fun fcntl(fd: Int, command: Int, argument: Long): Int

    fun close(fd: Int): Int
}

internal val libc: Libc = Native.load("c", Libc::class.java)
