package org.pingless.android.tunnel

/** Why a relay has to be replaced. */
internal enum class Fault(val reason: StopReason) {
    NO_TUN(StopReason.TUNNEL_FAILED),
    DIED(StopReason.RELAY_FAILED),

    /** Its thread cannot be ended, and may be spinning. */
    HUNG(StopReason.RELAY_FAILED),
}

internal open class WatchdogPace {
    /** How often the relay is asked whether it is alive. */
    open val heartbeatMs = 5_000L

    /** After this many unanswered heartbeats the relay is hung. Seconds would also pass while the process is frozen. */
    open val hungAfterHeartbeats = 3
}

/** A relay that has answered this many heartbeats clears the count of faults. */
internal const val HEALTHY_AFTER_HEARTBEATS = 120

private val RESTART_HEARTBEATS = listOf(0, 1, 6)

/**
 * How many heartbeats to wait before the next relay, after [earlierFaults] in a row and then [fault]; null to give up.
 * Under lockdown it never gives up, since the phone then has no network without a relay.
 */
internal fun restartAfterHeartbeats(fault: Fault, earlierFaults: Int, lockdown: Boolean): Int? = when {
    lockdown -> RESTART_HEARTBEATS.getOrElse(earlierFaults) { RESTART_HEARTBEATS.last() }
    fault == Fault.HUNG -> null
    else -> RESTART_HEARTBEATS.getOrNull(earlierFaults)
}
