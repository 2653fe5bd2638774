package org.pingless.android.phone

import android.content.Context
import android.content.Intent
import android.net.ConnectivityManager
import android.net.LinkAddress
import android.net.Network
import android.net.NetworkRequest
import android.net.RouteInfo
import android.net.VpnService
import android.os.Handler
import android.os.ParcelFileDescriptor
import org.robolectric.RuntimeEnvironment
import org.robolectric.annotation.Implementation
import org.robolectric.annotation.Implements
import org.robolectric.annotation.RealObject
import org.robolectric.shadows.ShadowConnectivityManager
import org.robolectric.shadows.ShadowService
import org.robolectric.util.ReflectionHelpers.ClassParameter.from
import org.robolectric.util.ReflectionHelpers.callStaticMethod
import org.robolectric.util.ReflectionHelpers.getField
import java.io.File
import java.net.InetAddress
import java.net.InetSocketAddress
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.atomic.AtomicInteger

/**
 * The system's side of a VPN, which Robolectric lacks. It follows Android's `Vpn`, `ConnectivityService` and netd's
 * `NetworkController`. Where those race, the app loses.
 */
internal class VpnSystem(private val nowMs: () -> Long = { 0 }) {
    enum class Holder { NOBODY, THIS_APP, ANOTHER_APP }

    @Volatile var hasConsent = true

    @Volatile var holder = Holder.NOBODY

    @Volatile var isAlwaysOn = false

    @Volatile var isLockdown = false

    @Volatile var newTun: (TunRequest) -> Tun = ::PairedTun

    @Volatile var ownerOf: (protocol: Int, local: InetSocketAddress, remote: InetSocketAddress) -> Int =
        { _, _, _ -> -1 }
    val lockdownQuestions = AtomicInteger()
    val tuns = CopyOnWriteArrayList<Tun>()
    private val joinsAtMs = HashMap<Tun, Long>()
    private val cutOff = ArrayList<String>()
    private var vpnNetworks = 0

    /** The TUN that apps' traffic goes into; null if it goes to the network directly. */
    val tun: Tun? get() = tuns.lastOrNull()?.takeIf { holder == Holder.THIS_APP && it.isOpen }

    /** With consent given earlier, this unseats another VPN and asks nobody. */
    fun prepare(): Intent? {
        if (!hasConsent) return Intent("the VPN prompt")
        holder = Holder.THIS_APP
        return null
    }

    @Synchronized
    fun establish(request: TunRequest): Tun? {
        if (holder != Holder.THIS_APP || !hasConsent) return null
        noticeClosedTuns()
        val before = tun
        val isInPlace = before != null && before.request.disallowedApps == request.disallowedApps &&
            before.request.allowsBypass == request.allowsBypass
        val made = newTun(request)
        made.vpnNetwork = if (isInPlace) vpnNetworks else ++vpnNetworks
        joinsAtMs[made] = nowMs() + JOINING_MS
        tuns.add(made)
        before?.deactivate()
        // An interface that goes down loses its IPv6 addresses, and the new one has not joined the network yet.
        before?.let { cutOff(it) { address -> ':' in address } }
        // A new VPN network that cannot be bypassed ends all connections of its apps.
        if (!isInPlace && !request.allowsBypass) joinsAtMs.keys.forEach { if (it != made) cutOff(it) { true } }
        return made
    }

    /** The addresses whose connections Android has ended so far. */
    @Synchronized
    fun addressesCutOff(): List<String> = noticeClosedTuns().let { cutOff.toList() }

    /** A closed TUN's connections end, unless a TUN that has joined the same, living VPN network has its address. */
    @Synchronized
    fun noticeClosedTuns() = joinsAtMs.keys.filterNot { it.isOpen }.forEach { closed ->
        joinsAtMs.remove(closed)
        val heirs = joinsAtMs.filter { (other, atMs) ->
            other.vpnNetwork == closed.vpnNetwork && other.vpnNetwork == vpnNetworks && atMs <= nowMs()
        }.keys
        cutOff(closed) { address -> ':' !in address && heirs.none { address in it.request.addresses } }
    }

    private fun cutOff(tun: Tun, which: (String) -> Boolean) =
        tun.request.addresses.filter(which).map { it.substringBefore('/') }.forEach {
            cutOff.add(it)
            tun.destroySockets(it)
        }

    companion object {
        private const val JOINING_MS = 1_000

        @Volatile var current = VpnSystem()
    }
}

@Implements(VpnService::class)
class VpnServiceShadow : ShadowService() {
    @Implementation
    fun isAlwaysOn() = with(VpnSystem.current) { isAlwaysOn && tun != null }

    @Implementation
    fun isLockdownEnabled() = with(VpnSystem.current) {
        lockdownQuestions.incrementAndGet()
        isLockdown && tun != null
    }

    companion object {
        @JvmStatic
        @Implementation
        fun prepare(@Suppress("UNUSED_PARAMETER") context: Context): Intent? = VpnSystem.current.prepare()
    }
}

/** Little but the calls to the system is replaced, so Android's own code checks every address and route. */
@Implements(VpnService.Builder::class)
class VpnBuilderShadow {
    @RealObject private lateinit var builder: VpnService.Builder

    @Implementation
    fun verifyApp(name: String) {
        RuntimeEnvironment.getApplication().packageManager.getApplicationInfo(name, 0)
    }

    /** Android 10's own needs a field that the JVM's `Inet4Address` lacks. */
    @Implementation(maxSdk = 29)
    fun addRoute(address: InetAddress, length: Int): VpnService.Builder {
        val arguments = arrayOf(from(InetAddress::class.java, address), from(Int::class.java, length))
        callStaticMethod<Any?>(VpnService::class.java, "check", *arguments)
        getField<MutableList<RouteInfo>>(builder, "mRoutes").add(route(address, length))
        return builder
    }

    @Implementation
    fun establish(): ParcelFileDescriptor? {
        val config = getField<Any>(builder, "mConfig")
        val (routes, excluded) = getField<List<RouteInfo>>(builder, "mRoutes")
            .partition { getField<Int>(it, "mType") == RTN_UNICAST }
        val request = TunRequest(
            mtu = getField(config, "mtu"),
            addresses = getField<List<LinkAddress>>(builder, "mAddresses").map { it.toString() },
            routes = routes.map { it.destination.toString() },
            excludedRoutes = excluded.map { it.destination.toString() },
            resolvers = getField<List<String>?>(config, "dnsServers").orEmpty(),
            searchDomains = getField<List<String>?>(config, "searchDomains").orEmpty(),
            proxy = getField(config, "proxyInfo"),
            disallowedApps = getField<List<String>?>(config, "disallowedApplications").orEmpty(),
            allowsBypass = getField(config, "allowBypass"),
            allowsIpv6 = getField(config, "allowIPv6"),
            isMetered = getField(config, "isMetered"),
        )
        val tun = VpnSystem.current.establish(request) ?: return null
        return Descriptor(tun.fd)
    }

    private class Descriptor(private val number: Int) :
        ParcelFileDescriptor(open(File("/dev/null"), MODE_READ_ONLY).apply { close() }) {
        override fun detachFd() = number

        override fun dup() = Descriptor(libc.fcntl(number, F_DUPFD_CLOEXEC, 0).also { check(it >= 0) })

        override fun close() = check(libc.close(number) == 0)
    }

    private companion object {
        const val RTN_UNICAST = 1
        const val F_DUPFD_CLOEXEC = 1030
    }
}

@Implements(ConnectivityManager::class)
class ConnectivityShadow : ShadowConnectivityManager() {
    /** The callbacks of Robolectric's own shadow are not safe across threads. */
    val callbacks = CopyOnWriteArrayList<ConnectivityManager.NetworkCallback>()

    /** These hear of every network, and not only of the best. */
    val listeners = CopyOnWriteArrayList<ConnectivityManager.NetworkCallback>()

    @Volatile var onListening: (ConnectivityManager.NetworkCallback) -> Unit = {}

    @Volatile var onRegistered: (ConnectivityManager.NetworkCallback) -> Unit = {}

    @Volatile var onListed: () -> Unit = {}

    @Implementation
    override fun getAllNetworks(): Array<Network> {
        onListed()
        return super.getAllNetworks()
    }

    @Implementation
    override fun requestNetwork(request: NetworkRequest, callback: ConnectivityManager.NetworkCallback) {
        callbacks.add(callback)
        onRegistered(callback)
    }

    @Implementation
    override fun registerNetworkCallback(request: NetworkRequest, callback: ConnectivityManager.NetworkCallback) {
        listeners.add(callback)
        onListening(callback)
    }

    @Implementation(minSdk = 31)
    override fun registerBestMatchingNetworkCallback(
        request: NetworkRequest,
        callback: ConnectivityManager.NetworkCallback,
        handler: Handler,
    ) = requestNetwork(request, callback)

    @Implementation
    override fun unregisterNetworkCallback(callback: ConnectivityManager.NetworkCallback) {
        callbacks.remove(callback)
        listeners.remove(callback)
    }

    @Implementation
    fun getConnectionOwnerUid(protocol: Int, local: InetSocketAddress, remote: InetSocketAddress) =
        VpnSystem.current.ownerOf(protocol, local, remote)
}
