package org.pingless.android.ui.results

import android.os.SystemClock
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import androidx.lifecycle.SavedStateHandle
import androidx.lifecycle.ViewModel
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.withTimeoutOrNull
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.storage.Records
import org.pingless.android.ui.AppCatalogue
import org.pingless.schema.NetworkType
import org.pingless.store.AgentException
import org.pingless.store.DeviceClock
import org.pingless.store.Reason
import org.pingless.store.Statistics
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
    private val records: Records,
    private val clock: DeviceClock,
    val network: StateFlow<CurrentNetwork?>,
    val catalogue: AppCatalogue,
    private val saved: SavedStateHandle,
) : ViewModel() {
    val writeFailure = records.failure

    var selection by mutableStateOf(Selection(saved[PERIOD] ?: Period.DAY, saved[NETWORK]))
        private set
    var allApps by mutableStateOf<AllApps?>(null)
        private set
    var oneApp by mutableStateOf<OneApp?>(null)
        private set
    var failure by mutableStateOf<Reason?>(null)
        private set

    /** Whether many records have yet to be rolled up, as after an update, so that the figures will take a while. */
    var isCatchingUp by mutableStateOf(false)
        private set

    fun select(wanted: Selection) {
        selection = wanted
        saved[PERIOD] = wanted.period
        saved[NETWORK] = wanted.network
    }

    suspend fun followAllApps(selection: Selection, network: NetworkType?): Nothing =
        follow({ allApps = it }) { nowMs ->
            val overview = overview(selection, nowMs)
            val labels = overview.apps.associate { it.name to catalogue.label(it.name) }
            AllApps(selection, overview, labels, network, network?.let { currentDnsMs(it, nowMs) })
        }

    suspend fun followApp(name: String?, selection: Selection): Nothing = follow({ oneApp = it }) { nowMs ->
        OneApp(selection, app(name, selection, nowMs), catalogue.label(name), name?.let(catalogue::isInstalled) == true)
    }

    private suspend fun <T> follow(show: (T) -> Unit, query: Statistics.(nowMs: Long) -> T): Nothing =
        records.whileShown { keepShowing(show, query) }

    private suspend fun <T> keepShowing(show: (T) -> Unit, query: Statistics.(nowMs: Long) -> T): Nothing {
        while (true) {
            val version = records.version.value
            var restMs = 0L
            try {
                records.read { Statistics(it).catchUp(clock.wallMs()) { isCatchingUp = true } }
                val began = SystemClock.uptimeMillis()
                show(records.read { Statistics(it).query(clock.wallMs()) })
                // However slow the phone, this keeps to a tenth of one core.
                restMs = minOf(9 * (SystemClock.uptimeMillis() - began), AGEING_MS)
                failure = null
            } catch (problem: AgentException) {
                failure = problem.reason
            }
            isCatchingUp = false
            delay(restMs)
            withTimeoutOrNull(AGEING_MS) { records.version.first { it != version } }
        }
    }
}

private const val PERIOD = "period"
private const val NETWORK = "network"

/** The figures are refreshed at least this often, since records age out of a period even while none arrive. */
private const val AGEING_MS = 60_000L
