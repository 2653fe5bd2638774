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
import org.pingless.android.tunnel.WatchdogPace
import org.pingless.store.DeviceClock
import org.pingless.study.DeviceKeys
import org.pingless.study.StudySharing

/** The parts of the app that last as long as its process. Making them opens no database and no socket. */
internal class Pingless(
    context: Context,
    keys: DeviceKeys = KeystoreKeys(),
    val clock: DeviceClock = AndroidClock(context),
    networks: Flow<CurrentNetwork?> = defaultNetworks(context),
    val watchdog: WatchdogPace = WatchdogPace(),
) {
    val scope = CoroutineScope(SupervisorJob() + Dispatchers.Default)
    val settings: Preferences = Preferences(context, ::follow)
    val apps = InstalledApps(context)
    val network = NetworkWatch(networks, scope)
    val records = Records(context, clock, StudySharing)
    val traffic = TrafficMeter(context, records, clock)
    val measuring = Measuring(context, settings, scope, clock)
    val schedule = Schedule(context)
    val participation = Participation(context, this, keys)

    private fun follow(before: Choices, now: Choices) {
        if (now.cellularBytesPerMonth != before.cellularBytesPerMonth) scope.launch { participation.refresh() }
        if (now.retentionDays < before.retentionDays) scope.launch { records.keepOnly(now.retentionDays) }
    }
}
