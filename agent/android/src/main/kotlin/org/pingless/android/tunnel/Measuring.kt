package org.pingless.android.tunnel

import android.content.Context
import android.content.Intent
import android.net.ConnectivityManager
import android.net.NetworkCapabilities
import android.net.VpnService
import androidx.core.content.edit
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.future.await
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeoutOrNull
import org.pingless.android.Choices
import org.pingless.android.tunnel.DesiredState.On
import org.pingless.android.tunnel.DesiredState.Paused
import org.pingless.android.tunnel.DesiredState.Stopped
import org.pingless.measure.Flow
import org.pingless.store.DeviceClock
import java.util.concurrent.CompletableFuture

/**
 * Holds the [DesiredState] and the actual one, and starts the [TunnelService] when they call for it.
 * The members beyond [TunnelControl] are for that service, and for the receivers and the worker that revive it.
 */
internal class Measuring(
    private val context: Context,
    private val choices: StateFlow<Choices>,
    private val scope: CoroutineScope,
    clock: DeviceClock,
) : TunnelControl {
    private val file = context.getSharedPreferences("measuring", Context.MODE_PRIVATE)
    private val notifications = Notifications(context)

    private var desiredState = DesiredState.named(file.getString(DESIRED_STATE, null))
    private val latest = MutableStateFlow(desiredState.initialState)

    @Volatile private var holdsTunnel = false
    override val state = latest.asStateFlow()
    val interruptions = Interruptions(context, clock)
    override val interruptionMs get() = interruptions.lengthMs

    /** The way to ask the running relay for its flows. */
    @Volatile var askForFlows: (() -> CompletableFuture<List<Flow>>)? = null

    val isWanted: Boolean @Synchronized get() = desiredState == On

    /**
     * Whether Android blocks all traffic outside the VPN. It says so only while the TUN is up, so its last answer is
     * stored. Under lockdown the phone has a network only through the service, which must then run even in a pause.
     */
    @Volatile var isLockedDown = file.getBoolean(LOCKDOWN, false)
        set(now) {
            if (now != field) file.edit(commit = true) { putBoolean(LOCKDOWN, now) }
            field = now
        }

    val needsService get() = isWanted || isLockedDown

    /** Looks at all networks, a work profile's too, since a VPN may leave this app out. */
    @Suppress("DEPRECATION") // Its replacement answers only later.
    override fun anotherVpnIsActive(): Boolean = !holdsTunnel &&
        with(context.getSystemService(ConnectivityManager::class.java)) {
            allNetworks.any { getNetworkCapabilities(it)?.hasTransport(NetworkCapabilities.TRANSPORT_VPN) == true }
        }

    override fun start(): Intent? {
        if (!choices.value.disclosureAccepted) {
            desire(Stopped(StopReason.NOT_ACCEPTED))
            return null
        }
        return VpnService.prepare(context).also { if (it == null) onPermissionResult(granted = true) }
    }

    override fun onPermissionResult(granted: Boolean) {
        if (!isWanted || !granted) desire(if (granted) On else Stopped(StopReason.PERMISSION_REFUSED))
        resume()
    }

    override fun pause() = desire(Paused)

    override fun dismissInterruption() = interruptions.dismiss()

    /** A relay that is stopping may refuse, or never answer. */
    override suspend fun liveFlows() =
        withTimeoutOrNull(FLOWS_MS) { askForFlows?.invoke()?.exceptionally { emptyList() }?.await() }.orEmpty()

    /** Starts the service if the phone is to measure, or needs it. It never takes another VPN's place. */
    fun resume() {
        if (!needsService) return
        try {
            context.startForegroundService(Intent(context, TunnelService::class.java))
        } catch (_: IllegalStateException) {
            stop(StopReason.START_BLOCKED)
        }
    }

    /** Like [resume], but also starts again after a fault, which a reboot or an update may have cured. */
    fun resumeAfresh() {
        synchronized(this) { if ((desiredState as? Stopped)?.reason?.isFault == true) desire(On) }
        resume()
    }

    /** Starts measuring because this app is the always-on VPN. Android also says so at each boot, so a pause stays. */
    @Synchronized
    fun onAlwaysOn() {
        if (desiredState != Paused && desiredState != On) desire(On)
    }

    /**
     * Stops because Android has taken the VPN away. If another VPN connects soon after, that is given as the reason.
     */
    fun onRevoked() {
        stop(StopReason.PERMISSION_REVOKED)
        scope.launch {
            repeat(SUCCESSOR_CHECKS) {
                delay(SUCCESSOR_CHECK_MS)
                if (anotherVpnIsActive()) return@launch onSuccessor()
            }
        }
    }

    /** Ends measuring until the volunteer starts it again, and tells them so. It leaves a pause as it is. */
    @Synchronized
    fun stop(reason: StopReason) {
        if (isWanted) desire(Stopped(reason), notify = true)
    }

    /** Publishes the service's [progress] in [state], unless measuring is no longer wanted. */
    @Synchronized
    fun report(progress: MeasuringState, holdsTunnel: Boolean) {
        this.holdsTunnel = holdsTunnel
        if (isWanted) latest.value = progress
    }

    /** Notes for [interruptions] that the service is alive: at its start, and then at each heartbeat. */
    @Synchronized
    fun noteRunning(isStart: Boolean) {
        if (isWanted) with(interruptions) { if (isStart) onStart() else onStillRunning() }
    }

    @Synchronized
    private fun onSuccessor() {
        if (desiredState != Stopped(StopReason.PERMISSION_REVOKED)) return
        desire(Stopped(StopReason.ANOTHER_VPN), notify = true)
    }

    @Synchronized
    private fun desire(now: DesiredState, notify: Boolean = false) {
        desiredState = now
        interruptions.onEnd()
        // At once: a pause that died with the process would end against the volunteer's will.
        file.edit(commit = true) { putString(DESIRED_STATE, now.name) }
        if (notify && now is Stopped) notifications.showStop(now.reason) else notifications.hideStop()
        latest.value = now.initialState
    }

    private companion object {
        /** Installed apps have their state under this key. */
        const val DESIRED_STATE = "wish"
        const val LOCKDOWN = "lockdown"
        const val FLOWS_MS = 5_000L
        const val SUCCESSOR_CHECKS = 5
        const val SUCCESSOR_CHECK_MS = 2_000L
    }
}
