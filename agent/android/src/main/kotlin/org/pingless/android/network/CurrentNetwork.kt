package org.pingless.android.network

import android.net.Network
import android.net.ProxyInfo
import org.pingless.schema.NetworkType
import org.pingless.schema.Session
import java.net.Inet4Address
import java.net.InetAddress

/** The real network that traffic leaves by, never a VPN. */
internal data class CurrentNetwork(
    val session: Session,
    /** Null unless cellular. */
    val carrierName: String? = null,
    /** The credit to show wherever the session's ISP is shown. */
    val ispAttribution: String = "",
    /** Differs for each attachment to a network, also to the same one. It stays on the phone. */
    val key: String = "",
    /** Whether Android has reached the internet through it, which a captive portal prevents. */
    val isValidated: Boolean = true,
    val link: Link = Link(),
    /** For binding sockets to it. */
    val handle: Network? = null,
    /** The keys of the other networks that are connected, such as the one that was the default until just now. */
    val otherKeys: Set<String> = emptySet(),
) {
    val isCellular get() = session.network == NetworkType.NETWORK_TYPE_CELLULAR

    /** Whether bytes may cost money: cellular, or Wi-Fi that is marked so, such as a hotspot. */
    val isCharged get() = isCellular || session.metered == true
}

/** How a network is configured. */
internal data class Link(
    val addresses: Set<InetAddress> = emptySet(),
    /** What is reached with no router between. Empty on cellular, where a prefix's length says nothing of that. */
    val neighbours: List<Prefix> = emptyList(),
    /** Whether it has a default route for IPv6. */
    val routesIpv6: Boolean = false,
    val resolvers: List<InetAddress> = emptyList(),
    /** Whether automatic Private DNS has found that [resolvers] speak TLS or HTTPS. */
    val resolversEncrypt: Boolean = false,
    val searchDomains: List<String> = emptyList(),
    val proxy: ProxyInfo? = null,
    val mtu: Int = ETHERNET_MTU,
) {
    /** Without an address of its own, IPv4 goes through 464XLAT or nowhere. */
    val hasIpv4 get() = addresses.any { it is Inet4Address }
}

internal const val ETHERNET_MTU = 1500
