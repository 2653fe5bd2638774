package org.pingless.android.ui.results

import androidx.compose.foundation.BorderStroke
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.FlowRow
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.selection.selectableGroup
import androidx.compose.foundation.shape.RoundedCornerShape
import androidx.compose.material3.FilterChip
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Surface
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.ui.Modifier
import androidx.compose.ui.graphics.Color
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.Role
import androidx.compose.ui.semantics.role
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.text.style.TextAlign
import androidx.compose.ui.unit.dp
import org.pingless.android.R
import org.pingless.android.ui.components.isTextLarge
import org.pingless.android.ui.components.latency
import org.pingless.schema.NetworkType
import org.pingless.store.stats.Figures
import org.pingless.store.stats.Period
import org.pingless.store.stats.Selection

@Composable
internal fun LatencyFilters(
    selection: Selection,
    byNetwork: Map<NetworkType?, Figures>,
    onSelect: (Selection) -> Unit,
) = Filters(selection, onSelect) { network -> byNetwork[network]?.medianMs.let { latency(it) to paceColor(it) } }

/** Chooses the period and the network. Each network shows its [figure], so they are compared at a glance. */
@Composable
internal fun Filters(
    selection: Selection,
    onSelect: (Selection) -> Unit,
    figure: @Composable (NetworkType?) -> Pair<String, Color>,
) = Column(Modifier.padding(bottom = 6.dp)) {
    val gap = Arrangement.spacedBy(8.dp)
    val radio = Modifier.semantics { role = Role.RadioButton }
    val isLarge = isTextLarge()
    FlowRow(Modifier.selectableGroup(), gap, maxItemsInEachRow = if (isLarge) 2 else 4) {
        for (period in Period.entries) {
            FilterChip(
                selected = period == selection.period,
                onClick = { onSelect(selection.copy(period = period)) },
                label = {
                    Text(stringResource(period.label), Modifier.fillMaxWidth(), textAlign = TextAlign.Center)
                },
                modifier = radio.weight(1f),
            )
        }
    }
    FlowRow(Modifier.padding(top = 4.dp).selectableGroup(), gap, gap, maxItemsInEachRow = if (isLarge) 2 else 3) {
        for (network in listOf(NetworkType.NETWORK_TYPE_WIFI, NetworkType.NETWORK_TYPE_CELLULAR, null)) {
            val isChosen = network == selection.network
            val (value, color) = figure(network)
            Surface(
                selected = isChosen,
                onClick = { onSelect(selection.copy(network = network)) },
                modifier = radio.weight(1f),
                shape = RoundedCornerShape(16.dp),
                color = colorScheme.surfaceBright,
                border = BorderStroke(2.dp, colorScheme.primary).takeIf { isChosen },
            ) {
                Column(Modifier.padding(12.dp, 10.dp)) {
                    val label = stringResource(network?.label ?: R.string.network_all)
                    Text(label, color = colorScheme.onSurfaceVariant, style = typography.labelMedium)
                    Text(value, color = color, style = typography.titleLarge)
                }
            }
        }
    }
}
