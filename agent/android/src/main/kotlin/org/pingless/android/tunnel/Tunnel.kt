package org.pingless.android.tunnel

import android.net.ConnectivityManager
import android.net.VpnService
import android.os.Process
import android.util.Log
import kotlinx.coroutines.CancellationException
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
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.owners.AppNames
import java.util.concurrent.atomic.AtomicInteger

/**
 * Runs one relay after another, for as long as the desired state and the network call for one.
 *
 * @param mayBeLockedDown is set to have the tunnel brought up whatever else holds, since only then does Android say.
 */
internal class Tunnel(
    private val service: VpnService,
    private val measuring: Measuring,
    private val needs: TunnelDependencies,
    private val mayBeLockedDown: MutableStateFlow<Boolean>,
) {
    /** Gets an element when anything that the tunnel depends on may have changed. */
    private val changes = Channel<Unit>(Channel.CONFLATED)

    /** Android drops a destroyed service's receivers, and then throws when they are unregistered. */
    private val names = AppNames(service.applicationContext, needs.apps)
    private val packageChanges = AtomicInteger()
    private var faults = 0
    private var lockdown by measuring::isLockedDown
    private var alwaysOn = false

    private val shouldRecord get() = measuring.isWanted && needs.choices.value.disclosureAccepted

    /** Runs until no tunnel is needed, and returns with the TUN closed and every record stored. It blocks at times. */
    suspend fun run() = coroutineScope {
        launch {
            merge(needs.network.current, needs.choices, measuring.state, mayBeLockedDown)
                .collect { changes.trySend(Unit) }
        }
        launch { names.follow(onPackageChange = { packageChanges.incrementAndGet() }) }
        if (shouldRecord) claimVpn()
        needs.network.await()
        while (true) {
            if (!needs.choices.value.disclosureAccepted) measuring.stop(StopReason.NOT_ACCEPTED)
            val mustAsk = mayBeLockedDown.getAndUpdate { false }
            if (!shouldRecord && !lockdown && !mustAsk) break
            if (mustAsk || needsVpn(needs.network.current.value, lockdown)) {
                val fault = serveOnce()
                awaitVpnGone()
                fault?.let { recover(it) }
            } else {
                measuring.report(MeasuringState.On(lockdown = false, alwaysOn), holdsTunnel = false)
                changes.receive()
            }
        }
        coroutineContext.cancelChildren()
    }

    /**
     * Makes this app the phone's VPN again, which Android forgets at a reboot. That would unseat any other VPN, so it
     * is done only at the start: by the time a network comes, the volunteer may have chosen another.
     */
    private fun claimVpn() {
        if (measuring.anotherVpnIsActive()) return
        // A refusal shows when the TUN is made.
        runCatching { VpnService.prepare(service) }.onFailure { Log.e(TAG, "The VPN cannot be claimed", it) }
    }

    /**
     * Waits until Android has noticed that the TUN is closed. It would take an earlier new TUN of the same name for the
     * old one, and give it no routes. The wait is bounded, since the VPN that it sees may be another app's.
     */
    private suspend fun awaitVpnGone() {
        repeat(GONE_CHECKS) {
            if (!measuring.anotherVpnIsActive()) return
            delay(needs.watchdog.heartbeatMs / GONE_CHECKS_PER_HEARTBEAT)
        }
    }

    private suspend fun recover(fault: Fault) {
        val heartbeats = restartAfterHeartbeats(fault, faults++, lockdown) ?: return measuring.stop(fault.reason)
        if (lockdown) measuring.report(MeasuringState.Stopped(fault.reason, lockdown = true), holdsTunnel = false)
        val waitMs = heartbeats * needs.watchdog.heartbeatMs
        withTimeoutOrNull(waitMs) { measuring.state.first { !lockdown && !measuring.isWanted } }
    }

    /** Starts a relay, serves with it, and stops it. Returns its fault, or null if it was no longer needed. */
    private suspend fun serveOnce(): Fault? {
        val connectivity = service.getSystemService(ConnectivityManager::class.java)
        val recording = when {
            shouldRecord -> Recording(needs.network.current.value, needs.newWriter, needs.clock, connectivity, names)
            else -> null
        }
        var relay: WatchedRelay? = null
        var keeper: VpnKeeper? = null
        try {
            relay = WatchedRelay(recording, needs.watchdog, needs.clock, needs.countRelayed)
            measuring.askForFlows = recording?.let { it::liveFlows }
            keeper = VpnKeeper(service, relay, needs.clock)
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
            measuring.askForFlows = null
            if (relay?.stop() == false) keeper?.vpn?.let { takeTunAway(it.plan) }
            measuring.report(MeasuringState.Starting, holdsTunnel = false)
            recording?.close()
        }
    }

    /**
     * Keeps the VPN in step with the phone until the relay fails, or is no longer needed, for which it returns null.
     */
    private suspend fun serve(relay: WatchedRelay, keeper: VpnKeeper, recording: Recording?): Fault? = coroutineScope {
        val fault = async { relay.awaitFault(onHeartbeat = { changes.trySend(Unit) }) }
        fault.invokeOnCompletion { changes.trySend(Unit) }
        val excluded = ExcludedApps(needs.apps, packageChanges::get)
        var naming: Job? = null
        try {
            while (!fault.isCompleted && !relay.hasEnded) {
                val network = needs.network.current.value
                val vpn = updateVpn(network, keeper, recording, excluded) ?: return@coroutineScope null
                if (relay.answeredHeartbeats >= HEALTHY_AFTER_HEARTBEATS) faults = 0
                val state = readState(network, vpn)
                // Without a TUN, Android's answers about lockdown are not to be believed.
                if (relay.hasEnded) break
                val isPlanStale = state.lockdown != lockdown
                lockdown = state.lockdown
                alwaysOn = state.alwaysOn
                val isNeeded = if (recording == null) lockdown && !shouldRecord else shouldRecord
                if (!isNeeded) return@coroutineScope null
                if (isPlanStale) continue
                measuring.report(state, holdsTunnel = true)
                // No sooner: its call is bound to the real network, and would slip past a VPN of the volunteer's.
                if (recording != null && naming == null) naming = needs.nameNetworks()
                changes.receive()
            }
            fault.await()
        } finally {
            // The naming may be stuck in a call, and closing the TUN must not wait for that.
            naming?.cancel()
            fault.cancel()
        }
    }

    /** Fits the VPN and the recording to [network] and to the excluded apps. Null means that there is to be no VPN. */
    private fun updateVpn(
        network: CurrentNetwork?,
        keeper: VpnKeeper,
        recording: Recording?,
        excluded: ExcludedApps,
    ): VpnNetwork? {
        // Changing the TUN takes a while, so the recording hears of the network both before and after.
        keeper.vpn?.let { recording?.follow(network, it) }
        excluded.update(needs.choices.value.excludedApps)
        recording?.exclusions = excluded.exclusions(lockdown)
        val result = keeper.follow(network, excluded.packages, lockdown)
        if (result == VpnKeeper.Result.REFUSED) giveUp()
        if (result != VpnKeeper.Result.UP) return null
        return checkNotNull(keeper.vpn).also { recording?.follow(network, it) }
    }

    /** Android announces no change of lockdown or always-on, so they are read at each heartbeat. */
    private fun readState(network: CurrentNetwork?, vpn: VpnNetwork): MeasuringState.On {
        mayBeLockedDown.value = false
        val isChangingNetwork = network?.isValidated == true && !isMeasurable(network, vpn)
        return MeasuringState.On(service.isLockdownEnabled, service.isAlwaysOn, isChangingNetwork)
    }

    private fun giveUp() {
        lockdown = false
        measuring.stop(if (measuring.anotherVpnIsActive()) StopReason.ANOTHER_VPN else StopReason.PERMISSION_REVOKED)
    }

    /**
     * Ends the VPN of a hung relay. Its descriptor cannot be closed from here, as the relay might wake and use the
     * number when it is another file's. So a new TUN replaces the old one, and is closed.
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
