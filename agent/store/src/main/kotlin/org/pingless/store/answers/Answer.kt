package org.pingless.store.answers

import org.pingless.schema.LoadDirection
import org.pingless.schema.NetworkType
import org.pingless.store.stats.Observation
import org.pingless.store.stats.UnderLoad

/** A trouble that the device's own records establish, with the figures that show it. [Wording] puts it in words. */
sealed interface Answer {
    val basis: Basis

    /**
     * Even the nearest servers take [serversMs].
     *
     * @property routerMs is the router's own time, if look-ups went to it.
     * @property weakSignalDbm is set if a weak signal is what shows that the Wi-Fi is to blame.
     * @property betterMs is the same servers' time when the Wi-Fi was well, if it has been.
     * @property mayBeTheLine is true if the router may only be passing on the delay of the line behind it.
     */
    data class SlowWifi(
        override val basis: Basis,
        val serversMs: Double,
        val routerMs: Double?,
        val weakSignalDbm: Int? = null,
        val betterMs: Double? = null,
        val mayBeTheLine: Boolean = false,
    ) : Answer

    /**
     * Look-ups take [lookUpMs], which is null if most get no answer, while the nearest servers take [serversMs].
     *
     * @property isInferred is true if the look-ups were encrypted, so that their times are estimates.
     * @property isChosen is true if the user has named the resolver, under Private DNS.
     */
    data class SlowDns(
        override val basis: Basis,
        val lookUpMs: Double?,
        val serversMs: Double,
        val isInferred: Boolean,
        val isChosen: Boolean,
    ) : Answer

    /** The device's own downloads or uploads fill a queue, in which everything else waits. */
    data class Lag(override val basis: Basis, val delay: UnderLoad) : Answer

    /** The servers of one or two [apps] are slow, while the other apps' take [othersMs]. */
    data class SlowApps(override val basis: Basis, val apps: List<SlowApp>, val othersMs: Double) : Answer
}

/** How many connections or look-ups show a trouble, and when the last of them began. */
data class Basis(val samples: Int, val lastSeenMs: Long)

/**
 * An app whose servers take [serversMs].
 *
 * @property earlierMs is their time earlier on this network, if that was much quicker.
 * @property elsewhere is another kind of network on which they are much quicker, with their time there.
 */
data class SlowApp(
    val name: String,
    val serversMs: Double,
    val earlierMs: Double?,
    val elsewhere: Pair<NetworkType, Double>?,
)

internal fun answersFrom(newestFirst: List<Observation>, nowMs: Long, attachment: String?): List<Answer> {
    val stay = Stay.of(newestFirst, nowMs, attachment) ?: return emptyList()
    // Traffic in both directions says nothing new once one of them is known to lag.
    val lags = listOfNotNull(
        stay.lag(LoadDirection.LOAD_DIRECTION_DOWNLOAD),
        stay.lag(LoadDirection.LOAD_DIRECTION_UPLOAD),
    )
        .ifEmpty { listOfNotNull(stay.lag(LoadDirection.LOAD_DIRECTION_BOTH)) }
    return listOfNotNull(stay.slowWifi(), stay.slowDns()) + lags + listOfNotNull(stay.slowApps())
}
