package org.pingless.android.tunnel

import android.net.ProxyInfo
import org.pingless.android.network.Link
import org.pingless.android.network.Prefix
import org.pingless.measure.isLan
import java.net.Inet4Address
import java.net.Inet6Address
import java.net.InetAddress

/** Everything that a TUN is established with. */
internal data class TunnelPlan(
    /** Counts the VPN networks. Plans of two generations never share one. */
    val generation: Int,
    val mtu: Int,
    val addresses: List<InetAddress>,
    /** What goes into the tunnel, but for [holes]. A route inside a hole goes in all the same. */
    val routes: List<Prefix>,
    val holes: List<Prefix>,
    /** The resolvers that apps are given. Some are stand-ins; see [resolverAliases]. */
    val resolvers: List<InetAddress>,
    val searchDomains: List<String>,
    val proxy: ProxyInfo?,
    /** Package names, sorted: Android keeps a VPN network across two TUNs only if their lists are equal. */
    val disallowedApps: List<String>,
    val allowsBypass: Boolean,
) {
    val hasIpv6 get() = addresses.any { it is Inet6Address }

    /** The same routing without holes, which Android lacks before API 33. It refuses a route at a loopback address. */
    val routesAroundHoles: List<Prefix>
        get() = routes.flatMap { route -> route.without(holes.filter { it != route && it in route }) }
            .filterNot { it.address.isLoopbackAddress }
}

/** From the ranges for benchmarks and for documentation, which no real server or LAN has. */
internal val OWN_IPV4 = (2..5).map { InetAddress.getByName("198.19.255.$it") }
private val OWN_IPV6 = InetAddress.getByName("3fff:fff:7069:6e67::2")
private val STAND_IN_RESOLVERS = (53..56).map { InetAddress.getByName("198.19.255.$it") }

/** What 464XLAT takes off an IPv4 packet: IPv6's longer header, and a fragment header. */
private const val TRANSLATION_BYTES = 28
private const val LEAST_IPV4_MTU = 576
private const val LEAST_IPV6_MTU = 1280

/** Android accepts no more. */
private const val GREATEST_MTU = 10_000

private val ALL_IPV4 = Prefix.of("0.0.0.0/0")
private val ALL_IPV6 = Prefix.of("::/0")

/** Private and link-local ranges, multicast and broadcast: casting and printing work only outside the tunnel. */
private val LOCAL = listOf(
    "10.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "224.0.0.0/3",
    "fc00::/7",
    "fe80::/10",
    "ff00::/8",
).map(Prefix::of)

/**
 * The TUN for a network with this [link].
 *
 * @param disallowedApps the other apps that are to stay outside.
 * @param lockdown whether Android blocks all that is outside the tunnel, so that nothing may be left out.
 */
internal fun planTunnel(
    link: Link,
    ownPackage: String,
    disallowedApps: Set<String>,
    lockdown: Boolean,
    generation: Int = 0,
): TunnelPlan {
    val everything = listOfNotNull(ALL_IPV4, ALL_IPV6.takeIf { link.hasIpv6 })
    val holes = (LOCAL + link.neighbours.filter { near -> LOCAL.none { near in it } })
        .filter { hole -> !lockdown && everything.any { it != hole && hole in it } }
    fun isInHole(address: InetAddress) = holes.any { address in it }

    // A route to a resolver on the LAN would draw the router's pages in too. Only encrypted DNS needs its real address.
    val resolvers = usableResolvers(link, lockdown).zip(STAND_IN_RESOLVERS) { real, standIn ->
        if (canCrossTun(real, link) && (link.resolversEncrypt || !isInHole(real))) real else standIn
    }
    val resolverRoutes = resolvers.filter(::isInHole).map { Prefix.of(it) }
    // Android has no call that makes a new VPN network, but it makes one whenever the list of disallowed apps differs.
    // So every other generation lists this app twice.
    val ownPackageAgain = listOf(ownPackage).take(generation % 2)
    return TunnelPlan(
        generation = generation,
        mtu = tunMtu(link),
        addresses = listOfNotNull(OWN_IPV4[generation % OWN_IPV4.size], OWN_IPV6.takeIf { link.hasIpv6 }),
        routes = everything + resolverRoutes,
        holes = holes - resolverRoutes.toSet(),
        resolvers = resolvers,
        searchDomains = link.searchDomains,
        proxy = link.proxy,
        disallowedApps = (disallowedApps.filter { !lockdown } + ownPackage).distinct().sorted() + ownPackageAgain,
        allowsBypass = !lockdown,
    )
}

/** Where plain DNS goes that apps send to a stand-in, or to a resolver that [link] no longer has. */
internal fun resolverAliases(plan: TunnelPlan, link: Link, lockdown: Boolean): Map<InetAddress, InetAddress> {
    val real = usableResolvers(link, lockdown).ifEmpty { return emptyMap() }
    return plan.resolvers.withIndex().filter { it.value !in real }.associate { it.value to real[it.index % real.size] }
}

/** The TUN's MTU: the smaller of the two families', as it has only one. Below 1280 the kernel would switch IPv6 off. */
private fun tunMtu(link: Link) = (if (link.hasIpv4) link.mtu else link.mtu - TRANSLATION_BYTES)
    .coerceIn(if (link.hasIpv6) LEAST_IPV6_MTU else LEAST_IPV4_MTU, GREATEST_MTU)

/** Whether IPv6 leads to the internet. If not, the TUN gets no IPv6 address, which apps would try first. */
private val Link.hasIpv6 get() = routesIpv6 && addresses.any { it is Inet6Address && !it.isLan }

/**
 * The resolvers that apps can reach through the TUN. With none, DNS goes unmeasured over the real network; lockdown
 * blocks that, so there the first is used anyway.
 */
private fun usableResolvers(link: Link, lockdown: Boolean) =
    link.resolvers.filter { canCrossTun(it, link) }.ifEmpty { link.resolvers.take(1).filter { lockdown } }

private fun canCrossTun(address: InetAddress, link: Link) = (address is Inet4Address || link.hasIpv6) &&
    !address.isLinkLocalAddress && !address.isLoopbackAddress && !address.isAnyLocalAddress
