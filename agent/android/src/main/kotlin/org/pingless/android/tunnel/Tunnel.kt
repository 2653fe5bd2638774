package org.pingless.android.tunnel

import android.net.ConnectivityManager
import android.net.VpnService
import android.os.Process
import android.util.Log
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Job
import kotlinx.coroutines.async
import kotlinx.coroutines.cancelChildren
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.getAndUpdate
import kotlinx.coroutines.flow.merge
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeoutOrNull
import org.pingless.android.Pingless
import org.pingless.android.owners.AppNames
import java.util.concurrent.atomic.AtomicInteger

/**
 * Runs one relay after another, for as long as the volunteer's wishes and the network call for one.
 *
 * @param mayBeLockedDown is set to have the tunnel brought up whatever else holds, since only then does Android say.
 */
internal class Tunnel(
    private val app: Pingless,
    private val service: VpnService,
    private val mayBeLockedDown: MutableStateFlow<Boolean>,
) {
    private val measuring = app.measuring
    private val news = Channel<Unit>(Channel.CONFLATED)

    /** Android drops a destroyed service's receivers, and then throws when they are unregistered. */
    private val names = AppNames(service.applicationContext, app.apps)
    private val packageChanges = AtomicInteger()
    private var faults = 0
    private var lockdown by measuring::isLockedDown
    private var alwaysOn = false

    private val shouldRecord get() = measuring.isWanted && app.settings.choices.value.disclosureAccepted

    /** Returns when there is no more need of a tunnel, with the TUN closed and every record stored. It blocks at times. */
    suspend fun run() = coroutineScope {
        launch {
            merge(app.network.current, app.settings.choices, measuring.state, mayBeLockedDown)
                .collect { news.trySend(Unit) }
        }
        launch { names.follow(onPackageChange = { packageChanges.incrementAndGet() }) }
        if (shouldRecord) claimVpn()
        app.network.await()
        while (true) {
            if (!app.settings.choices.value.disclosureAccepted) measuring.stop(StopReason.NOT_ACCEPTED)
            val mustAsk = mayBeLockedDown.getAndUpdate { false }
            if (!shouldRecord && !lockdown && !mustAsk) break
            if (mustAsk || needsVpn(app.network.current.value, lockdown)) {
                val fault = serveOnce()
                awaitVpnGone()
                fault?.let { recover(it) }
            } else {
                measuring.report(MeasuringState.On(lockdown = false, alwaysOn), holdsTunnel = false)
                news.receive()
            }
        }
        coroutineContext.cancelChildren()
    }

    /**
     * Android forgets the phone's VPN at a reboot. `prepare` makes it this app again, but would unseat any other. So it
     * is not repeated when a network comes, by when another VPN may have been chosen and be waiting for that too.
     */
    private fun claimVpn() {
        if (measuring.anotherVpnIsActive()) return
        // A refusal shows when the TUN is made.
        runCatching { VpnService.prepare(service) }.onFailure { Log.e(TAG, "The VPN cannot be claimed", it) }
    }

    /**
     * Android hears of a closed TUN a little later. If by then another has its name, it takes that for the old one
     * and gives it no routes. The wait is bounded, since the VPN in sight may be someone else's.
     */
    private suspend fun awaitVpnGone() {
        repeat(GONE_CHECKS) {
            if (!measuring.anotherVpnIsActive()) return
            delay(app.watchdog.heartbeatMs / GONE_CHECKS_PER_HEARTBEAT)
        }
    }

    private suspend fun recover(fault: Fault) {
        val heartbeats = restartAfterHeartbeats(fault, faults++, lockdown) ?: return measuring.stop(fault.reason)
        if (lockdown) measuring.report(MeasuringState.Stopped(fault.reason, lockdown = true), holdsTunnel = false)
        withTimeoutOrNull(heartbeats * app.watchdog.heartbeatMs) { measuring.state.first { !lockdown && !measuring.isWanted } }
    }

    /** One relay's life. Returns null if it ended in good order. */
    private suspend fun serveOnce(): Fault? {
        val connectivity = service.getSystemService(ConnectivityManager::class.java)
        val recording = if (shouldRecord) Recording(app, connectivity, names) else null
        var relay: WatchedRelay? = null
        var keeper: VpnKeeper? = null
        try {
            relay = WatchedRelay(app, recording)
            keeper = VpnKeeper(service, relay, app.clock)
            return keeper.use { serve(relay, it, recording) }
        } catch (cancellation: CancellationException) {
            throw cancellation
        } catch (failure: Exception) {
            Log.e(TAG, "The tunnel cannot be set up", failure)
            return if (relay == null) Fault.DIED else Fault.NO_TUN
        } catch (failure: LinkageError) {
            Log.e(TAG, "The relay cannot be loaded", failure)
            return Fault.DIED
        } finally {
            if (relay?.stop() == false) keeper?.vpn?.let { takeTunAway(it.plan) }
            measuring.report(MeasuringState.Starting, holdsTunnel = false)
            recording?.close()
        }
    }

    private suspend fun serve(relay: WatchedRelay, keeper: VpnKeeper, recording: Recording?): Fault? = coroutineScope {
        val fault = async { relay.awaitFault(onHeartbeat = { news.trySend(Unit) }) }
        fault.invokeOnCompletion { news.trySend(Unit) }
        // The naming may be stuck in a call when it is cancelled, and closing the TUN must not wait for that.
        val naming = app.scope.launch(start = CoroutineStart.LAZY) { app.participation.nameNetworks() }
        try {
            val hasFailed = keepInStep(relay, keeper, recording, naming, hasFailed = { fault.isCompleted })
            if (hasFailed) fault.await() else null
        } finally {
            naming.cancel()
            fault.cancel()
        }
    }

    /** Returns true if the relay has failed, and false if it is no longer the one that is needed. */
    private suspend fun keepInStep(
        relay: WatchedRelay,
        keeper: VpnKeeper,
        recording: Recording?,
        naming: Job,
        hasFailed: () -> Boolean,
    ): Boolean {
        var packagesSeen = -1
        var neverTunnelled = emptySet<String>()
        var excluded = emptySet<String>()
        var excludedAsRecorded = emptySet<String>()
        while (!hasFailed() && !relay.hasEnded) {
            val network = app.network.current.value
            // Before the TUN is seen to, which takes a while, and after.
            keeper.vpn?.let { recording?.follow(network, it) }
            if (packagesSeen != packageChanges.get()) {
                packagesSeen = packageChanges.get()
                neverTunnelled = app.apps.neverTunnelled()
            }
            if (excluded != app.settings.choices.value.excludedApps) {
                excluded = app.settings.choices.value.excludedApps
                excludedAsRecorded = app.apps.recordedAs(excluded)
            }
            recording?.exclusions = Exclusions(excludedAsRecorded, areTunnelled = lockdown)
            val result = keeper.follow(network, neverTunnelled + excluded, lockdown)
            if (result == VpnKeeper.Result.REFUSED) giveUp()
            if (result != VpnKeeper.Result.UP) return false
            val vpn = checkNotNull(keeper.vpn)
            recording?.follow(network, vpn)
            if (relay.answeredHeartbeats >= HEALTHY_AFTER_HEARTBEATS) faults = 0

            // Android announces no change of these, so they are read at each heartbeat.
            mayBeLockedDown.value = false
            val isChangingNetwork = network?.isValidated == true && !isMeasurable(network, vpn)
            val state = MeasuringState.On(service.isLockdownEnabled, service.isAlwaysOn, isChangingNetwork)
            if (relay.hasEnded) break
            val isPlanStale = state.lockdown != lockdown
            lockdown = state.lockdown
            alwaysOn = state.alwaysOn
            if (shouldRecord != (recording != null) || (recording == null && !lockdown)) return false
            if (isPlanStale) continue
            measuring.report(state, holdsTunnel = true)
            // No sooner: its call is bound to the real network, and would slip past a VPN of the volunteer's.
            if (recording != null) naming.start()
            news.receive()
        }
        return true
    }

    private fun giveUp() {
        lockdown = false
        measuring.stop(if (measuring.anotherVpnIsActive()) StopReason.ANOTHER_VPN else StopReason.PERMISSION_REVOKED)
    }

    /**
     * A hung relay's descriptor cannot be closed from here: the relay might wake and use its number, by then
     * another file's. But a new TUN takes the old one's place, and closing that one ends the VPN.
     */
    private fun takeTunAway(plan: TunnelPlan) {
        try {
            service.establish(plan)?.close()
        } catch (failure: Exception) {
            Log.e(TAG, "The TUN cannot be replaced, and only the end of the process will close it", failure)
            Process.killProcess(Process.myPid())
        }
    }

    private companion object {
        const val GONE_CHECKS = 40
        const val GONE_CHECKS_PER_HEARTBEAT = 100
    }
}
