package org.pingless.android

import android.content.Context
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.launch
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.network.NetworkWatch
import org.pingless.android.network.defaultNetworks
import org.pingless.android.owners.InstalledApps
import org.pingless.android.storage.KeystoreKeys
import org.pingless.android.storage.Records
import org.pingless.android.storage.TrafficMeter
import org.pingless.android.study.Participation
import org.pingless.android.study.Schedule
import org.pingless.android.tunnel.Measuring
import org.pingless.android.tunnel.RestartWorker
import org.pingless.android.tunnel.TunnelDependencies
import org.pingless.android.tunnel.WatchdogPace
import org.pingless.store.DeviceClock
import org.pingless.study.DeviceKeys
import org.pingless.study.StudySharing

/**
 * Builds the parts of the app that last as long as its process, and wires them together. That opens no database and no
 * socket. Nothing is given this container: only what Android itself creates, such as the service, picks parts from it.
 */
internal class Pingless(
    context: Context,
    keys: DeviceKeys = KeystoreKeys(),
    val clock: DeviceClock = AndroidClock(context),
    networks: Flow<CurrentNetwork?> = defaultNetworks(context),
    watchdog: WatchdogPace = WatchdogPace(),
) {
    val scope = CoroutineScope(SupervisorJob() + Dispatchers.Default)
    val settings: Preferences = Preferences(context, ::onChoicesChanged)
    val apps = InstalledApps(context)
    val network = NetworkWatch(networks, scope)
    val records = Records(context, clock, StudySharing)
    val traffic = TrafficMeter(context, records, clock)
    val measuring = Measuring(context, settings.choices, scope, clock)
    private val schedule = Schedule(context)
    val participation = Participation(
        context,
        keys,
        clock,
        settings.choices,
        network,
        records,
        traffic,
        schedule,
        measuring::anotherVpnIsActive,
    )
    val tunnelDependencies = TunnelDependencies(
        settings.choices,
        network,
        apps,
        clock,
        watchdog,
        newWriter = records::newWriter,
        countRelayed = traffic::addRelayed,
        nameNetworks = { scope.launch { participation.nameNetworks() } },
        scheduleWork = {
            scope.launch {
                RestartWorker.schedule(context)
                schedule.startRetention()
            }
        },
    )

    private fun onChoicesChanged(before: Choices, now: Choices) {
        if (now.cellularBytesPerMonth != before.cellularBytesPerMonth) scope.launch { participation.refresh() }
        if (now.retentionDays < before.retentionDays) scope.launch { records.keepOnly(now.retentionDays) }
    }
}
