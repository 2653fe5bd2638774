package org.pingless.android.study

import org.pingless.android.network.CurrentNetwork

/** The monthly cellular allowance that the joining screen offers: well over what a phone is likely to need. */
internal const val SUGGESTED_ALLOWANCE_BYTES = 20_000_000L

/** How many bytes a scheduled upload may send on [network], when [spentBytes] of the month's allowance are gone. */
internal fun uploadBudget(network: CurrentNetwork, allowanceBytes: Long, spentBytes: Long): Long = when {
    !network.isValidated || network.session.roaming == true -> 0
    network.isCharged -> maxOf(0, allowanceBytes - spentBytes)
    else -> Long.MAX_VALUE
}
