package org.pingless.android.study

import org.pingless.android.network.CurrentNetwork
import org.pingless.study.Membership
import org.pingless.study.Standing
import java.util.concurrent.TimeUnit

/** Why records have been waiting for long. */
internal enum class Obstacle { NEW_TERMS, ROAMING, WIFI_ONLY, ALLOWANCE_USED, FAILURE, NOT_SCHEDULED }

/** A weekend away from Wi-Fi is no cause for a warning. */
private val OVERDUE_MS = TimeUnit.DAYS.toMillis(3)

/** About the size of a full batch. An upload stops before one that does not fit the allowance. */
private const val BATCH_BYTES = 200_000

/** Whether the study still wants records that have been waiting for days. */
internal fun Membership.isOverdue(nowMs: Long) =
    standing.isTakingPart && waitingSinceMs?.let { nowMs - it >= OVERDUE_MS } == true

/** What keeps a scheduled upload from happening on [network], when [spentBytes] of the month's allowance are gone. */
internal fun Membership.obstacle(network: CurrentNetwork?, allowanceBytes: Long, spentBytes: Long): Obstacle {
    val needsAllowance = network == null || network.isCharged
    return when {
        standing == Standing.CONSENT_CHANGED -> Obstacle.NEW_TERMS
        network?.session?.roaming == true -> Obstacle.ROAMING
        needsAllowance && allowanceBytes == 0L -> Obstacle.WIFI_ONLY
        needsAllowance && allowanceBytes - spentBytes < BATCH_BYTES -> Obstacle.ALLOWANCE_USED
        lastFailure != null -> Obstacle.FAILURE
        else -> Obstacle.NOT_SCHEDULED
    }
}
