package org.pingless.android.network

import java.net.InetAddress

/** How long Android keeps a network usable after a better one has become the default. */
internal const val LINGER_MS = 30_000L

/**
 * 464XLAT gives an IPv6-only network an IPv4 address from this block (RFC 7335). It is on a stacked interface,
 * which the properties that Android shows to apps leave out.
 */
private val TRANSLATOR_ADDRESSES = (0..7).map { InetAddress.getByName("192.0.0.$it") }

/** A former default network, whose connections may go on until [untilMs]. */
internal data class Lingering(val network: CurrentNetwork, val untilMs: Long)

/** The networks that the relay's connections may be on. Times are since boot. */
internal data class Paths(
    /** The latest default network, also while the phone is offline. */
    val network: CurrentNetwork? = null,
    val networkSinceMs: Long = 0,
    val lingering: List<Lingering> = emptyList(),
) {
    /** The outside addresses whose connections may go on. */
    val addresses: Set<InetAddress>
        get() = (listOfNotNull(network) + lingering.map { it.network })
            .flatMap { if (it.link.hasIpv4) it.link.addresses else it.link.addresses + TRANSLATOR_ADDRESSES }.toSet()

    /** Makes [now] the default network. A former one lingers until it is lost or its time is up, whichever is first. */
    fun follow(now: CurrentNetwork, nowMs: Long): Paths {
        val left = network?.takeIf { it.key != now.key }?.let { Lingering(it, nowMs + LINGER_MS) }
        return Paths(
            network = now,
            networkSinceMs = if (network?.key == now.key) networkSinceMs else nowMs,
            lingering = (lingering + listOfNotNull(left))
                .filter { nowMs < it.untilMs && it.network.key in now.otherKeys },
        )
    }
}
