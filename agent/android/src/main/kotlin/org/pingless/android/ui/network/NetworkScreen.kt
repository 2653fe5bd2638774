package org.pingless.android.ui.network

import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.FlowRow
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.lazy.LazyListScope
import androidx.compose.foundation.lazy.items
import androidx.compose.foundation.lazy.itemsIndexed
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.unit.dp
import org.pingless.android.R
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.Screen
import org.pingless.android.ui.components.ActionRow
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Figure
import org.pingless.android.ui.components.FigureRow
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.ListRow
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.dotted
import org.pingless.android.ui.components.latency
import org.pingless.android.ui.components.moment
import org.pingless.android.ui.results.label
import org.pingless.schema.LoadDirection
import org.pingless.store.stats.Responsiveness
import org.pingless.store.stats.UnderLoad

/** The way to the live connections, DNS and data use, then every answer, and the delay under load. */
@Composable
internal fun NetworkScreen(model: NetworkModel, onOpen: (Screen) -> Unit) {
    val verdict = currentVerdict(model)
    Page(stringResource(R.string.tab_network)) {
        itemsIndexed(DETAILS) { index, (screen, title, text) ->
            ActionRow(index, DETAILS.size, stringResource(title), stringResource(text)) { onOpen(screen) }
        }
        val failure = model.verdict.failure
        if (failure != null) item { FailureNotice(R.string.store_failed, failure) }
        if (verdict != null) {
            answers(verdict)
            underLoad(verdict.underLoad)
        } else if (failure == null) {
            item { Busy() }
        }
    }
}

private val DETAILS = listOf(
    Triple(Screen.CONNECTIONS, R.string.connections_title, R.string.connections_text),
    Triple(Screen.DNS, R.string.dns_title, R.string.dns_row_text),
    Triple(Screen.DATA, R.string.data_title, R.string.data_row_text),
)

private fun LazyListScope.answers(verdict: Verdict) {
    item { Heading(stringResource(R.string.answers)) }
    if (verdict.answers.isEmpty()) item { Panel { Aside(stringResource(R.string.answers_none)) } }
    items(verdict.answers) { (explanation, basis) ->
        AnswerPanel(explanation) {
            val count = counted(R.plurals.measurements, basis.samples.toLong())
            Text(stringResource(R.string.answer_basis, count, moment(basis.lastSeenMs)), style = typography.bodySmall)
        }
    }
}

private fun LazyListScope.underLoad(rows: List<UnderLoad>) {
    item { Heading(stringResource(R.string.under_load)) }
    if (rows.isEmpty()) return item { Panel { Aside(stringResource(R.string.under_load_none)) } }
    itemsIndexed(rows) { index, row -> ListRow(index, rows.size) { Delay(row) } }
    item { Aside(stringResource(R.string.under_load_legend), Modifier.padding(4.dp, 8.dp)) }
}

@Composable
private fun Delay(row: UnderLoad) = Column(verticalArrangement = Arrangement.spacedBy(6.dp)) {
    val direction = when (row.direction) {
        LoadDirection.LOAD_DIRECTION_DOWNLOAD -> R.string.load_download
        LoadDirection.LOAD_DIRECTION_UPLOAD -> R.string.load_upload
        else -> R.string.load_both
    }
    val (grade, color) = when (row.responsiveness) {
        Responsiveness.EXCELLENT -> R.string.grade_excellent to colorScheme.primary
        Responsiveness.GOOD -> R.string.grade_good to colorScheme.primary
        Responsiveness.FAIR -> R.string.grade_fair to colorScheme.tertiary
        Responsiveness.POOR -> R.string.grade_poor to colorScheme.error
    }
    Column {
        FlowRow(Modifier.fillMaxWidth(), Arrangement.SpaceBetween) {
            Text(stringResource(direction), Modifier.padding(end = 12.dp), style = typography.titleMedium)
            Text(stringResource(grade), color = color, style = typography.titleMedium)
        }
        val facts = dotted(stringResource(row.network.label), counted(R.plurals.connections, row.samples.toLong()))
        Text(facts, color = colorScheme.onSurfaceVariant, style = typography.bodySmall)
    }
    FigureRow {
        Figure(R.string.load_idle, latency(row.idleMs))
        Figure(R.string.load_loaded, latency(row.loadedMs), color)
        Figure(R.string.load_added, latency(row.addedMs.coerceAtLeast(0.0)))
    }
}
