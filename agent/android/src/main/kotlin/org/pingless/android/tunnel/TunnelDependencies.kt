package org.pingless.android.tunnel

import kotlinx.coroutines.Job
import kotlinx.coroutines.flow.StateFlow
import org.pingless.android.Choices
import org.pingless.android.network.NetworkWatch
import org.pingless.android.owners.InstalledApps
import org.pingless.schema.Session
import org.pingless.store.DeviceClock
import org.pingless.store.RecordWriter

/** What the tunnel needs from the rest of the app. It knows nothing else of the store, the study or the screens. */
internal class TunnelDependencies(
    val choices: StateFlow<Choices>,
    val network: NetworkWatch,
    val apps: InstalledApps,
    val clock: DeviceClock,
    val watchdog: WatchdogPace,
    /** Opens the way to the store for one relay's records, which begin in this session. */
    val newWriter: (Session?, networkKey: String?) -> RecordWriter,
    /** Counts bytes that were relayed for other apps. A relay's last call says so. */
    val countRelayed: (bytes: Long, isLast: Boolean) -> Unit,
    /** Begins to look up each network's ISP, in a scope that is not the tunnel's. Cancelling the job ends that. */
    val nameNetworks: () -> Job,
    /** Schedules the background work that measuring calls for. It returns at once. */
    val scheduleWork: () -> Unit,
)
