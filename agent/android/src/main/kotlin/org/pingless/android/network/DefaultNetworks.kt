package org.pingless.android.network

import android.content.Context
import android.net.ConnectivityManager
import android.net.LinkProperties
import android.net.Network
import android.net.NetworkCapabilities
import android.net.NetworkRequest
import android.os.Build
import android.os.Handler
import android.os.Looper
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.flow
import org.pingless.schema.NetworkType

/** The phone's default network at each change, and null when it is lost. */
internal fun defaultNetworks(context: Context): Flow<CurrentNetwork?> = flow {
    val changes = Channel<Unit>(Channel.CONFLATED)
    val callback = Callback { changes.trySend(Unit) }
    val connected = ConnectedNetworks { changes.trySend(Unit) }
    val screen = ScreenWatch(context) { changes.trySend(Unit) }
    val connectivity = context.getSystemService(ConnectivityManager::class.java)
    var cell: Pair<Network, CellWatch>? = null
    val request = NetworkRequest.Builder().addCapability(NetworkCapabilities.NET_CAPABILITY_INTERNET).build()
    connectivity.registerNetworkCallback(request, connected)
    followBest(connectivity, request, callback)
    try {
        for (change in changes) {
            val report = callback.report
            val cellular = report?.takeIf { typeOf(it.abilities) == NetworkType.NETWORK_TYPE_CELLULAR }?.network
            if (cell?.first != cellular) {
                cell?.second?.close()
                cell = cellular?.let { it to CellWatch(context, it) { changes.trySend(Unit) } }
            }
            emit(report?.let { describe(it, cell?.second?.read(), screen.isSignalFresh, connected.networks) })
        }
    } finally {
        cell?.second?.close()
        screen.close()
        connectivity.unregisterNetworkCallback(callback)
        connectivity.unregisterNetworkCallback(connected)
    }
}

/**
 * Has [callback] follow the default network, as the best one with internet that is no VPN. Android always requests that
 * itself, so this keeps no radio on. `registerDefaultNetworkCallback` would not do: it gives a VPN app its own VPN,
 * even if the app excludes itself.
 */
private fun followBest(connectivity: ConnectivityManager, request: NetworkRequest, callback: Callback) {
    when {
        Build.VERSION.SDK_INT >= 31 ->
            connectivity.registerBestMatchingNetworkCallback(request, callback, Handler(Looper.getMainLooper()))

        else -> connectivity.requestNetwork(request, callback)
    }
}

/** Follows all connected networks. The callback for the best one is not told when an earlier best one is lost. */
private class ConnectedNetworks(private val onChange: () -> Unit) : ConnectivityManager.NetworkCallback() {
    @Volatile var networks = emptySet<Network>()
        private set

    override fun onAvailable(network: Network) {
        networks = networks + network
        onChange()
    }

    override fun onLost(network: Network) {
        networks = networks - network
        onChange()
    }
}

/**
 * Follows one network. Android announces it, then its capabilities, then its properties; [report] waits for all three.
 */
private class Callback(private val onChange: () -> Unit) : ConnectivityManager.NetworkCallback() {
    private var abilities: NetworkCapabilities? = null
    private var properties: LinkProperties? = null
    private var mtu = ETHERNET_MTU

    @Volatile var report: NetworkReport? = null
        private set

    override fun onAvailable(network: Network) {
        abilities = null
        properties = null
    }

    override fun onCapabilitiesChanged(network: Network, abilities: NetworkCapabilities) {
        this.abilities = abilities
        pass(network)
    }

    override fun onLinkPropertiesChanged(network: Network, properties: LinkProperties) {
        this.properties = properties
        mtu = mtuOf(properties)
        pass(network)
    }

    override fun onLost(network: Network) {
        if (network != report?.network) return
        report = null
        onChange()
    }

    private fun pass(network: Network) {
        report = NetworkReport(network, abilities ?: return, properties ?: return, mtu)
        onChange()
    }
}
