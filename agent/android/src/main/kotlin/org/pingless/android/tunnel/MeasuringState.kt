package org.pingless.android.tunnel

/** What the tunnel is doing, as the volunteer is shown it. */
internal sealed interface MeasuringState {
    /** Never started. */
    data object Off : MeasuringState

    data object Starting : MeasuringState

    /**
     * Under [lockdown] Android blocks whatever is outside the tunnel, so all is relayed, also during a pause.
     * While it [isChangingNetwork], apps still have the last network's VPN, and nothing is recorded.
     */
    data class On(val lockdown: Boolean, val alwaysOn: Boolean, val isChangingNetwork: Boolean = false) :
        MeasuringState

    /** The volunteer has paused measuring. */
    data object Paused : MeasuringState

    /** Measuring has ended by itself. With [lockdown] the phone has no network, and the service keeps trying. */
    data class Stopped(val reason: StopReason, val lockdown: Boolean = false) : MeasuringState
}

/** Why measuring has stopped. The names are stored, so they never change. */
internal enum class StopReason(val isFault: Boolean = false) {
    /** The volunteer has not said yes to what the app collects. */
    NOT_ACCEPTED,

    /** Android's VPN prompt was declined, or another app is the always-on VPN. */
    PERMISSION_REFUSED,

    /** The VPN was disconnected or forgotten in Android's settings. */
    PERMISSION_REVOKED,
    ANOTHER_VPN,

    /** Android could not make the TUN. */
    TUNNEL_FAILED(isFault = true),
    RELAY_FAILED(isFault = true),

    /** Android did not let the service run in the background. */
    START_BLOCKED(isFault = true),
}
