package org.pingless.android.phone

import android.net.IpPrefix
import android.net.LinkAddress
import android.net.LinkProperties
import android.net.Network
import android.net.NetworkCapabilities
import android.net.ProxyInfo
import android.net.RouteInfo
import org.robolectric.Shadows.shadowOf
import org.robolectric.shadows.ShadowNetwork
import org.robolectric.shadows.ShadowNetworkCapabilities
import org.robolectric.util.ReflectionHelpers.ClassParameter.from
import org.robolectric.util.ReflectionHelpers.callConstructor
import org.robolectric.util.ReflectionHelpers.setField
import java.net.InetAddress

/** A network in the objects with which Android describes one. */
internal data class TestNetwork(
    val id: Int,
    val transport: Int,
    val addresses: List<String>,
    val resolvers: List<String>,
    val isMetered: Boolean = false,
    val isValidated: Boolean = true,
    val isRoaming: Boolean = false,
    val signalDbm: Int = Int.MIN_VALUE,
    val domains: String? = null,
    val proxy: ProxyInfo? = null,
    val usesPrivateDns: Boolean = false,
    val privateDnsName: String? = null,
    val mtu: Int = 0,
    val interfaceName: String? = null,
) {
    val network: Network get() = ShadowNetwork.newInstance(id).also { setField(it, "netId", id) }

    val abilities: NetworkCapabilities
        get() = ShadowNetworkCapabilities.newInstance().also { abilities ->
            shadowOf(abilities).addTransportType(transport)
            mapOf(
                NetworkCapabilities.NET_CAPABILITY_NOT_METERED to !isMetered,
                NetworkCapabilities.NET_CAPABILITY_NOT_ROAMING to !isRoaming,
                NetworkCapabilities.NET_CAPABILITY_VALIDATED to isValidated,
            ).forEach { (ability, has) ->
                with(shadowOf(abilities)) { if (has) addCapability(ability) else removeCapability(ability) }
            }
            setField(abilities, "mSignalStrength", signalDbm)
        }

    val properties: LinkProperties
        get() = LinkProperties().also { link ->
            link.setLinkAddresses(addresses.map(::linkAddress))
            link.setDnsServers(resolvers.map(InetAddress::getByName))
            link.mtu = mtu
            link.interfaceName = interfaceName
            link.domains = domains
            link.httpProxy = proxy
            setField(link, "mUsePrivateDns", usesPrivateDns)
            setField(link, "mPrivateDnsServerName", privateDnsName)
            if (addresses.any { ':' in it && !it.startsWith("fe80") }) {
                link.addRoute(route(InetAddress.getByName("::"), 0))
            }
        }
}

// Android's constructors from text, and those that leave out the gateway, need its own java.net.

private fun linkAddress(text: String): LinkAddress = callConstructor(
    LinkAddress::class.java,
    from(InetAddress::class.java, InetAddress.getByName(text.substringBefore('/'))),
    from(Int::class.java, text.substringAfter('/').toInt()),
)

internal fun route(address: InetAddress, length: Int): RouteInfo {
    val block =
        callConstructor(IpPrefix::class.java, from(InetAddress::class.java, address), from(Int::class.java, length))
    require(block.rawAddress.contentEquals(address.address)) { "Bad address" }
    val noGateway = InetAddress.getByAddress(ByteArray(address.address.size))
    return callConstructor(
        RouteInfo::class.java,
        from(IpPrefix::class.java, block),
        from(InetAddress::class.java, noGateway),
    )
}

internal val HOME = TestNetwork(
    id = 100,
    transport = NetworkCapabilities.TRANSPORT_WIFI,
    addresses = listOf("192.168.1.20/24", "fe80::20/64"),
    resolvers = listOf("192.168.1.1"),
    signalDbm = -50,
)

/** IPv6 alone, as carriers with NAT64 have it. */
internal val MOBILE = TestNetwork(
    id = 101,
    transport = NetworkCapabilities.TRANSPORT_CELLULAR,
    addresses = listOf("2001:db8:c::20/64"),
    resolvers = listOf("2001:db8:53::1"),
    isMetered = true,
)
