package org.pingless.android.ui.results

import androidx.annotation.StringRes
import androidx.compose.foundation.clickable
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.layout.size
import androidx.compose.foundation.layout.widthIn
import androidx.compose.foundation.lazy.itemsIndexed
import androidx.compose.material3.Icon
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.remember
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.text.style.TextOverflow
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import org.pingless.android.R
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.tunnel.TunnelControl
import org.pingless.android.ui.AppIcon
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.WhileVisible
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.ListRow
import org.pingless.android.ui.components.Menu
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Placard
import org.pingless.android.ui.components.SearchButton
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.finds
import org.pingless.android.ui.components.isTextLarge
import org.pingless.android.ui.components.latency
import org.pingless.android.ui.components.searchField
import org.pingless.store.stats.AppSummary
import org.pingless.store.stats.Trend
import java.text.Collator

/** The first screen. The [notices] go under the state of measuring. */
@Composable
internal fun AppsScreen(
    tunnel: TunnelControl,
    model: ResultsModel,
    onStart: () -> Unit,
    notices: @Composable () -> Unit,
    onOpen: (String?) -> Unit,
) {
    val state by tunnel.state.collectAsStateWithLifecycle()
    val network by model.network.collectAsStateWithLifecycle()
    val writeFailure by model.writeFailure.collectAsStateWithLifecycle()
    var order by rememberSaveable { mutableStateOf(Order.BUSIEST) }
    var query by rememberSaveable { mutableStateOf<String?>(null) }
    val selection = model.selection
    val networkType = network?.session?.network
    WhileVisible(selection, networkType) { model.followAllApps(selection, networkType) }
    val results = model.allApps.value
    val apps = remember(results, order, query) { results?.listed(order, query).orEmpty() }
    val failure = model.allApps.failure ?: writeFailure?.reason

    Page(
        stringResource(R.string.app_name),
        search = searchField(query) { query = it },
        actions = {
            SearchButton(query) { query = it }
            val orders = Order.entries.associateWith { stringResource(it.label) }
            Menu(Glyphs.sort, stringResource(R.string.order), orders, order) { order = it }
        },
    ) {
        if (query == null) {
            item {
                val dnsMs = results?.takeIf { it.dnsNetwork == networkType }?.dnsMs
                StatusPanel(state, network, dnsMs, tunnel, onStart)
            }
            item { notices() }
        }
        if (failure != null) item { FailureNotice(R.string.store_failed, failure) }
        if (model.isCatchingUp) item { Aside(stringResource(R.string.catching_up), Modifier.padding(4.dp, 8.dp)) }
        when {
            results == null -> if (failure == null) item { Busy() }

            results.overview.isStoreEmpty -> item {
                val advice = if (state is MeasuringState.On) R.string.empty_measuring else R.string.empty_stopped
                Placard(Glyphs.pulse, stringResource(R.string.empty_title), stringResource(advice))
            }

            else -> {
                item { LatencyFilters(selection, results.overview.byNetwork, model::select) }
                if (results.selection != selection) item { Busy() }
                if (results.overview.apps.isEmpty()) {
                    item { NothingSelected() }
                } else if (apps.isEmpty()) {
                    item {
                        Placard(
                            Glyphs.search,
                            stringResource(R.string.no_match),
                            stringResource(R.string.no_match_text),
                        )
                    }
                }
                itemsIndexed(apps, key = { _, app -> "app ${app.name.orEmpty()}" }) { index, app ->
                    ListRow(index, apps.size, Modifier.animateItem(), Modifier.clickable { onOpen(app.name) }) {
                        AppIcon(model.catalogue, app.name)
                        AppFacts(results.labels.getValue(app.name), app, Modifier.weight(1f))
                    }
                }
            }
        }
    }
}

@Composable
internal fun NothingSelected() =
    Placard(Glyphs.pulse, stringResource(R.string.nothing_selected), stringResource(R.string.nothing_selected_text))

private enum class Order(@StringRes val label: Int, val rank: (AppSummary) -> Double?) {
    BUSIEST(R.string.order_busiest, { -it.figures.attempts.toDouble() }),
    SLOWEST(R.string.order_slowest, { it.figures.medianMs?.unaryMinus() }),
    FASTEST(R.string.order_fastest, { it.figures.medianMs }),
    FAILURES(R.string.order_failures, { -it.figures.failures.toDouble() }),
    NAME(R.string.order_name, { null }),
}

private fun AllApps.listed(order: Order, query: String?) = overview.apps
    .filter { query.finds(it.name, labels[it.name]) }
    .sortedWith(compareBy(nullsLast(), order.rank).thenBy(Collator.getInstance()) { labels.getValue(it.name) })

@Composable
private fun AppFacts(label: String, app: AppSummary, modifier: Modifier) =
    Row(modifier, Arrangement.spacedBy(8.dp), Alignment.CenterVertically) {
        val isLarge = isTextLarge()
        Column(Modifier.weight(1f)) {
            Text(label, maxLines = 2, overflow = TextOverflow.Ellipsis, style = typography.titleMedium)
            if (isLarge) Median(app, Alignment.Start)
            val count = counted(R.plurals.connections, app.figures.attempts)
            Text(count, color = colorScheme.onSurfaceVariant, style = typography.bodySmall)
        }
        if (!isLarge) {
            Sparkline(app.steps, paceColor(app.figures.medianMs), Modifier.size(48.dp, 26.dp))
            Median(app, Alignment.End)
        }
    }

@Composable
private fun Median(app: AppSummary, alignment: Alignment.Horizontal) =
    Column(Modifier.widthIn(min = 60.dp), horizontalAlignment = alignment) {
        Text(latency(app.figures.medianMs), color = paceColor(app.figures.medianMs), style = typography.titleMedium)
        val (glyph, word) = when (app.trend) {
            Trend.UNKNOWN -> return@Column
            Trend.STEADY -> Glyphs.level to R.string.trend_steady
            Trend.FASTER -> Glyphs.down to R.string.trend_faster
            Trend.SLOWER -> Glyphs.up to R.string.trend_slower
        }
        Row(horizontalArrangement = Arrangement.spacedBy(2.dp), verticalAlignment = Alignment.CenterVertically) {
            Icon(glyph, null, Modifier.size(14.dp), colorScheme.onSurfaceVariant)
            Text(stringResource(word), color = colorScheme.onSurfaceVariant, style = typography.bodySmall)
        }
    }
