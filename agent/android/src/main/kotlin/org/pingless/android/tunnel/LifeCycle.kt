package org.pingless.android.tunnel

import org.pingless.android.network.CurrentNetwork
import org.pingless.android.network.Link

/** A gap between two networks is usually shorter than this. */
internal const val OFFLINE_GRACE_MS = 2_000L

/** After this long on a network, apps have connections there that are worth sparing. */
internal const val SETTLED_MS = 5_000L

/** Android's check of the internet can fail for a moment on a network that works. */
internal const val UNVALIDATED_GRACE_MS = 60_000L

/** The VPN network that Android shows to apps. Its DNS cache lasts as long as it does, across any number of TUNs. */
internal data class VpnNetwork(
    val plan: TunnelPlan,
    /** The key of the real network that all of the cache's answers came through; null if there is no such network. */
    val networkKey: String?,
    /** That real network's link, as last seen. */
    val link: Link,
    /** Whether it was made while its named Private DNS was out of reach. Android retries up to 10 minutes later. */
    val lacksPrivateDns: Boolean = false,
) {
    fun isFor(network: CurrentNetwork?) = network != null && network.key == networkKey
}

/** All else that [nextStep] depends on. */
internal data class Situation(
    val network: CurrentNetwork?,
    /** The TUN that suits this network and the volunteer's choices. */
    val wanted: TunnelPlan,
    val lockdown: Boolean = false,
    /** Whether connections may still be on an earlier network. */
    val isLingering: Boolean = false,
    /** Whether the relay has carried anything in the last few seconds. */
    val isBusy: Boolean = false,
    /** Whether that was more than apps' retries on a network that leads nowhere. */
    val hasRealTraffic: Boolean = false,
    val onNetworkForMs: Long = 0,
    val unvalidatedForMs: Long = 0,
    /** For how long the VPN network or its TUN has not suited the real network. */
    val outdatedForMs: Long = 0,
)

internal enum class Step {
    KEEP,

    /** A new TUN in the same VPN network. IPv4 connections go on; Android may end those over IPv6. */
    REPLACE_TUN,

    /** A new VPN network. IPv4 connections go on; Android ends those over IPv6, and under lockdown all. */
    HAND_OVER,

    /** A new VPN network for other apps. All connections end, since an app that has left could not use its own. */
    START_OVER,

    /** No VPN, so that apps see the real network, or that there is none. */
    CLOSE,
}

/**
 * Whether to make a VPN network on [network]. Android tells apps that any VPN is online and validated, so there is
 * none until that is true. Under lockdown apps have no other way out.
 */
internal fun needsVpn(network: CurrentNetwork?, lockdown: Boolean) = lockdown || network?.isValidated == true

/**
 * Whether a time taken now says something about the ISP of [network]. Another ISP's DNS answers lead to its servers.
 */
internal fun isMeasurable(network: CurrentNetwork?, vpn: VpnNetwork) =
    network?.isValidated == true && vpn.isFor(network)

/** What to do with [vpn] now. */
internal fun nextStep(vpn: VpnNetwork, now: Situation): Step {
    val network = now.network
    val isOwn = vpn.isFor(network)
    return when {
        now.wanted.disallowedApps != vpn.plan.disallowedApps || now.wanted.allowsBypass != vpn.plan.allowsBypass ->
            Step.START_OVER

        network == null || !(isOwn || needsVpn(network, now.lockdown)) -> when {
            now.lockdown || now.isLingering || now.outdatedForMs < OFFLINE_GRACE_MS -> Step.KEEP
            else -> Step.CLOSE
        }

        // A network that has lost its validation may still carry a call or a download, which closing would end.
        !now.lockdown && now.unvalidatedForMs >= UNVALIDATED_GRACE_MS && !now.hasRealTraffic -> Step.CLOSE

        vpn.lacksPrivateDns && network.isValidated -> Step.HAND_OVER

        isOwn && now.wanted == vpn.plan -> Step.KEEP

        // Wait for as long as it takes: the volunteer's connections matter more than the records that are missed.
        wouldCut(vpn, now) && canServe(vpn, now.wanted, network.link) -> Step.KEEP

        else -> if (isOwn) Step.REPLACE_TUN else Step.HAND_OVER
    }
}

/** Whether a new TUN would end connections that Android would have spared without a VPN. */
private fun wouldCut(vpn: VpnNetwork, now: Situation): Boolean {
    val cutsIpv6 = vpn.plan.hasIpv6 && now.wanted.hasIpv6
    if (vpn.isFor(now.network)) return cutsIpv6 && now.isBusy
    val cutsOldNetwork = now.isLingering && (now.lockdown || vpn.plan.hasIpv6)
    val cutsNewNetwork = now.isBusy && now.onNetworkForMs >= SETTLED_MS && (now.lockdown || cutsIpv6)
    return cutsOldNetwork || cutsNewNetwork
}

/** Whether apps work with the outdated TUN. The relay can lead its resolvers to other ones, but only for plain DNS. */
private fun canServe(vpn: VpnNetwork, wanted: TunnelPlan, link: Link): Boolean {
    val canRedirect = vpn.plan.resolvers.isNotEmpty() && wanted.resolvers.isNotEmpty() &&
        !vpn.link.resolversEncrypt && !link.resolversEncrypt
    return vpn.plan.proxy == wanted.proxy && (vpn.plan.resolvers == wanted.resolvers || canRedirect)
}
