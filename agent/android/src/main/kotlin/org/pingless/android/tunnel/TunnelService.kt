package org.pingless.android.tunnel

import android.content.Intent
import android.content.pm.ServiceInfo
import android.net.VpnService
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.MainScope
import kotlinx.coroutines.cancel
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import org.pingless.android.pingless

/**
 * Runs the [Tunnel] as a foreground service. The intents that start it carry no command: it does what [Measuring] says.
 */
internal class TunnelService : VpnService() {
    private val measuring get() = pingless.measuring
    private val scope = MainScope()
    private val notifications = Notifications(this)
    private var running: Job? = null
    private var lastStartId = 0
    private val mayBeLockedDown = MutableStateFlow(false)

    override fun onStartCommand(intent: Intent?, flags: Int, startId: Int): Int {
        lastStartId = startId
        // Android starts an always-on VPN with this action, and restarts a killed service with no intent.
        if (intent?.action == SERVICE_INTERFACE) measuring.onAlwaysOn()
        if (intent == null || intent.action == SERVICE_INTERFACE) mayBeLockedDown.value = true
        showInForeground(measuring.state.value)
        if (running?.isActive != true) running = scope.launch { run() }
        return START_STICKY
    }

    /** Android has already taken the TUN away. This may be called on any thread. */
    override fun onRevoke() = measuring.onRevoked()

    /** Cancelling the scope closes the TUN. */
    override fun onDestroy() = scope.cancel()

    private suspend fun run() {
        val dependencies = pingless.tunnelDependencies
        val showing = scope.launch { measuring.state.collect(::showInForeground) }
        measuring.noteRunning(isStart = true)
        val marking = scope.launch(Dispatchers.Default) {
            while (true) {
                delay(dependencies.watchdog.heartbeatMs)
                measuring.noteRunning(isStart = false)
            }
        }
        // A start that came while the tunnel was closing is seen here, since both are on the main thread.
        while (measuring.needsService || mayBeLockedDown.value) {
            withContext(Dispatchers.IO) {
                dependencies.scheduleWork()
                Tunnel(this@TunnelService, measuring, dependencies, mayBeLockedDown).run()
            }
        }
        marking.cancel()
        showing.cancel()
        stopForeground(STOP_FOREGROUND_REMOVE)
        stopSelf(lastStartId)
    }

    private fun showInForeground(state: MeasuringState) {
        try {
            val notification = notifications.ongoing(state)
            startForeground(Notifications.ONGOING, notification, ServiceInfo.FOREGROUND_SERVICE_TYPE_MANIFEST)
        } catch (_: SecurityException) {
            // From API 34 the service's type needs the VPN permission.
            measuring.stop(StopReason.PERMISSION_REVOKED)
        } catch (_: IllegalStateException) {
            measuring.stop(StopReason.START_BLOCKED)
        }
    }
}
