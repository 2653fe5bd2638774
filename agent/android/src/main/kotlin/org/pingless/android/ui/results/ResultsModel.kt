package org.pingless.android.ui.results

import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import androidx.lifecycle.SavedStateHandle
import androidx.lifecycle.ViewModel
import kotlinx.coroutines.flow.StateFlow
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.storage.Records
import org.pingless.android.ui.AppCatalogue
import org.pingless.android.ui.Follower
import org.pingless.schema.NetworkType
import org.pingless.store.DeviceClock
import org.pingless.store.Statistics
import org.pingless.store.Store
import org.pingless.store.stats.AppReport
import org.pingless.store.stats.Overview
import org.pingless.store.stats.Period
import org.pingless.store.stats.Selection

/** What the list of apps shows. [dnsMs] is the current DNS time on a network of the kind [dnsNetwork]. */
internal class AllApps(
    val selection: Selection,
    val overview: Overview,
    val labels: Map<String?, String>,
    val dnsNetwork: NetworkType?,
    val dnsMs: Double?,
)

internal class OneApp(val selection: Selection, val report: AppReport, val label: String, val isInstalled: Boolean)

/** The figures on display. They are worked out only while a screen follows them. */
internal class ResultsModel(
    records: Records,
    private val clock: DeviceClock,
    val network: StateFlow<CurrentNetwork?>,
    val catalogue: AppCatalogue,
    private val saved: SavedStateHandle,
) : ViewModel() {
    val writeFailure = records.failure

    var selection by mutableStateOf(Selection(saved[PERIOD] ?: Period.DAY, saved[NETWORK]))
        private set
    val allApps = Follower<AllApps>(records)
    val oneApp = Follower<OneApp>(records)

    /** Whether many records have yet to be rolled up, as after an update, so that the figures will take a while. */
    var isCatchingUp by mutableStateOf(false)
        private set

    fun select(wanted: Selection) {
        selection = wanted
        saved[PERIOD] = wanted.period
        saved[NETWORK] = wanted.network
    }

    suspend fun followAllApps(selection: Selection, network: NetworkType?): Nothing = allApps.follow(::catchUp) {
        val (statistics, nowMs) = Statistics(this) to clock.wallMs()
        val overview = statistics.overview(selection, nowMs)
        val labels = catalogue.labels(overview.apps.map { it.name })
        AllApps(selection, overview, labels, network, network?.let { statistics.currentDnsMs(it, nowMs) })
    }

    suspend fun followApp(name: String?, selection: Selection): Nothing = oneApp.follow(::catchUp) {
        val report = Statistics(this).app(name, selection, clock.wallMs())
        OneApp(selection, report, catalogue.label(name), name?.let(catalogue::isInstalled) == true)
    }

    private fun catchUp(store: Store) = try {
        Statistics(store).catchUp(clock.wallMs()) { isCatchingUp = true }
    } finally {
        isCatchingUp = false
    }
}

private const val PERIOD = "period"
private const val NETWORK = "network"
