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
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.launch
import org.pingless.android.Preferences
import org.pingless.android.tunnel.MeasuringState.Off
import org.pingless.android.tunnel.MeasuringState.Paused
import org.pingless.android.tunnel.MeasuringState.Starting
import org.pingless.android.tunnel.MeasuringState.Stopped
import org.pingless.store.DeviceClock

/** Whether the phone is to measure, which outlasts the process, and whether it does. The service follows it. */
internal class Measuring(
    private val context: Context,
    private val settings: Preferences,
    private val scope: CoroutineScope,
    clock: DeviceClock,
) {
    private val file = context.getSharedPreferences("measuring", Context.MODE_PRIVATE)
    private val notifications = Notifications(context)

    /** [Starting] stands for the wish to measure, however far the service has got with it. */
    private var wish = file.getString(WISH, null)?.let(WISHES::get) ?: Off
    private val latest = MutableStateFlow(wish)

    @Volatile private var holdsTunnel = false
    val state = latest.asStateFlow()
    val interruptions = Interruptions(context, clock)

    val isWanted: Boolean @Synchronized get() = wish == Starting

    /**
     * Android tells of lockdown only while the TUN is up, so its last word stands in between, across processes too.
     * Under lockdown the phone has a network only through the service, whatever the wish.
     */
    @Volatile var isLockedDown = file.getBoolean(LOCKDOWN, false)
        set(now) {
            if (now != field) file.edit(commit = true) { putBoolean(LOCKDOWN, now) }
            field = now
        }

    val needsService get() = isWanted || isLockedDown

    /** A VPN that leaves this app out is still a VPN, so this looks at all networks, a work profile's too. */
    @Suppress("DEPRECATION") // Its replacement answers only later.
    fun anotherVpnIsActive(): Boolean = !holdsTunnel &&
        with(context.getSystemService(ConnectivityManager::class.java)) {
            allNetworks.any { getNetworkCapabilities(it)?.hasTransport(NetworkCapabilities.TRANSPORT_VPN) == true }
        }

    /**
     * Only for when the volunteer asks, since it switches any other VPN off. If Android must ask first, it
     * returns the prompt, whose result goes to [onPermissionResult].
     */
    fun start(): Intent? {
        if (!settings.choices.value.disclosureAccepted) {
            setWish(Stopped(StopReason.NOT_ACCEPTED))
            return null
        }
        return VpnService.prepare(context).also { if (it == null) onPermissionResult(granted = true) }
    }

    fun onPermissionResult(granted: Boolean) {
        if (!isWanted || !granted) setWish(if (granted) Starting else Stopped(StopReason.PERMISSION_REFUSED))
        resume()
    }

    fun pause() = setWish(Paused)

    /** Starts the service if the phone is to measure, or needs it. It never takes another VPN's place. */
    fun resume() {
        if (!needsService) return
        try {
            context.startForegroundService(Intent(context, TunnelService::class.java))
        } catch (_: IllegalStateException) {
            stop(StopReason.START_BLOCKED)
        }
    }

    /** A reboot or an update may have cured a fault. */
    fun resumeAfresh() {
        synchronized(this) { if ((wish as? Stopped)?.reason?.isFault == true) setWish(Starting) }
        resume()
    }

    /** Choosing this app as the always-on VPN asks for measuring. But Android also says so at each boot. */
    @Synchronized
    fun onAlwaysOn() {
        if (wish != Paused && wish != Starting) setWish(Starting)
    }

    /** The VPN that took this one's place connects only a little later. */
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
        if (isWanted) setWish(Stopped(reason), tell = true)
    }

    /** How far the service has got. */
    @Synchronized
    fun report(progress: MeasuringState, holdsTunnel: Boolean) {
        this.holdsTunnel = holdsTunnel
        if (isWanted) latest.value = progress
    }

    /** The service calls this at its start, and then at each heartbeat. */
    @Synchronized
    fun noteRunning(isStart: Boolean) {
        if (isWanted) with(interruptions) { if (isStart) onStart() else onStillRunning() }
    }

    @Synchronized
    private fun onSuccessor() {
        if (wish == Stopped(StopReason.PERMISSION_REVOKED)) setWish(Stopped(StopReason.ANOTHER_VPN), tell = true)
    }

    @Synchronized
    private fun setWish(now: MeasuringState, tell: Boolean = false) {
        wish = now
        interruptions.onEnd()
        // At once: a pause that died with the process would end against the volunteer's will.
        file.edit(commit = true) { putString(WISH, WISHES.entries.first { it.value == now }.key) }
        if (tell && now is Stopped) notifications.showStop(now.reason) else notifications.hideStop()
        latest.value = now
    }

    private companion object {
        const val WISH = "wish"
        const val LOCKDOWN = "lockdown"
        const val SUCCESSOR_CHECKS = 5
        const val SUCCESSOR_CHECK_MS = 2_000L

        val WISHES: Map<String, MeasuringState> =
            mapOf("ON" to Starting, "PAUSED" to Paused) + StopReason.entries.associate { it.name to Stopped(it) }
    }
}
