package org.pingless.android.tunnel

import android.net.VpnService
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.network.Link
import org.pingless.android.network.Paths
import org.pingless.schema.PrivateDns
import org.pingless.store.DeviceClock

/** Gives one relay its TUNs and tells it of the networks, as [nextStep] decides. */
internal class VpnKeeper(
    private val service: VpnService,
    private val relay: WatchedRelay,
    private val clock: DeviceClock,
) : AutoCloseable {
    private val tuns = Tuns()
    private var paths = Paths()
    private var outdatedSinceMs: Long? = null
    private var unvalidatedSinceMs: Long? = null

    /** Null until the first TUN is made. */
    var vpn: VpnNetwork? = null
        private set

    enum class Result { UP, NOT_NEEDED, REFUSED }

    /**
     * Keeps, replaces or gives up the TUN to suit [network]. It blocks. [Result.REFUSED] means that this app is not the
     * phone's VPN.
     */
    fun follow(network: CurrentNetwork?, disallowedApps: Set<String>, lockdown: Boolean): Result {
        val nowMs = clock.sinceBootMs()
        val addressesBefore = paths.addresses
        if (network != null) paths = paths.follow(network, nowMs)
        val link = paths.network?.link ?: Link()
        val current = vpn?.seeing(network).also { vpn = it }
        val generation = current?.plan?.generation ?: -1
        fun plan(generation: Int) = planTunnel(link, service.packageName, disallowedApps, lockdown, generation)

        val step = current?.let { nextStep(it, situation(it, network, plan(generation), lockdown, nowMs)) }
        val next = when (step) {
            Step.CLOSE -> return Result.NOT_NEEDED
            Step.KEEP -> current
            Step.REPLACE_TUN -> current.copy(plan = plan(generation))
            Step.HAND_OVER, Step.START_OVER, null -> vpnFor(network, plan(generation + 1), link, lockdown)
        }
        // Before the new TUN, whose first packets are questions to these resolvers.
        relay.setDns(resolverAliases(next.plan, link, lockdown), multicast = paths.network?.isCellular == false)
        if (step != Step.KEEP && !establish(next)) return Result.REFUSED
        if (step == Step.START_OVER) tuns.closeReplaced() else tuns.closeUnneeded(clock.sinceBootMs())
        // After the new TUN is up, so that the apps reconnect through it.
        if (!paths.addresses.containsAll(addressesBefore)) relay.retainPaths(paths.addresses)
        return Result.UP
    }

    /** Closes the TUNs. The newest lives on until the relay has closed its own descriptor too. */
    override fun close() = tuns.close()

    /** Updates this for [network]. Once DNS queries have gone over a second network, the cache belongs to neither. */
    private fun VpnNetwork.seeing(network: CurrentNetwork?) = when {
        network == null -> this
        isFor(network) -> copy(link = network.link)
        else -> copy(networkKey = null)
    }

    private fun situation(
        vpn: VpnNetwork,
        network: CurrentNetwork?,
        wanted: TunnelPlan,
        lockdown: Boolean,
        nowMs: Long,
    ): Situation {
        val isOutdated = !vpn.isFor(network) || wanted != vpn.plan
        outdatedSinceMs = if (isOutdated) outdatedSinceMs ?: nowMs else null
        val isUnvalidated = network?.isValidated == false
        unvalidatedSinceMs = if (isUnvalidated) unvalidatedSinceMs ?: nowMs else null
        if (isOutdated || isUnvalidated) relay.readTraffic()
        return Situation(
            network,
            wanted,
            lockdown,
            isLingering = network != null && paths.lingering.isNotEmpty(),
            isBusy = relay.recentTraffic.isBusy(nowMs),
            hasRealTraffic = relay.recentTraffic.isReal(),
            onNetworkForMs = nowMs - paths.networkSinceMs,
            unvalidatedForMs = nowMs - (unvalidatedSinceMs ?: nowMs),
            outdatedForMs = nowMs - (outdatedSinceMs ?: nowMs),
        )
    }

    private fun vpnFor(network: CurrentNetwork?, plan: TunnelPlan, link: Link, lockdown: Boolean) = VpnNetwork(
        plan,
        networkKey = network?.key?.takeIf { needsVpn(network, lockdown) },
        link,
        lacksPrivateDns = network?.session?.private_dns == PrivateDns.PRIVATE_DNS_STRICT && !network.isValidated,
    )

    private fun establish(next: VpnNetwork): Boolean {
        val tun = service.establish(next.plan) ?: return false
        vpn = next
        outdatedSinceMs = null
        tuns.add(tun, next.plan.generation, clock.sinceBootMs())
        relay.attach(tun.dup())
        return true
    }
}
