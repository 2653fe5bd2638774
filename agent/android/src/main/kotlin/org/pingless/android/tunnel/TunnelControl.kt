package org.pingless.android.tunnel

import android.content.Intent
import kotlinx.coroutines.flow.StateFlow
import org.pingless.measure.Flow

/**
 * All that the screens know of the tunnel, and all that they can ask of it. Any thread may call. The requests only
 * set what is desired and return; the service carries that out, and [state] shows how far it has got.
 */
internal interface TunnelControl {
    val state: StateFlow<MeasuringState>

    /** How long measuring was last down against the volunteer's will; null after [dismissInterruption]. */
    val interruptionMs: StateFlow<Long?>

    /** Whether some other app's VPN is connected, which [start] would switch off. */
    fun anotherVpnIsActive(): Boolean

    /**
     * Starts measuring. Call it only when the volunteer asks, since it switches any other VPN off. If Android must ask
     * for permission first, it returns that prompt: launch it, and pass the answer to [onPermissionResult].
     */
    fun start(): Intent?

    fun onPermissionResult(granted: Boolean)

    /** Stops measuring until the next [start], also across a reboot. */
    fun pause()

    fun dismissInterruption()

    /** The connections that are open now. There are none while nothing is measured. */
    suspend fun liveFlows(): List<Flow>
}
