package org.pingless.android.ui.results

import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.lazy.LazyListScope
import androidx.compose.foundation.lazy.itemsIndexed
import androidx.compose.foundation.selection.toggleable
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Switch
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.Role
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import org.pingless.android.Preferences
import org.pingless.android.R
import org.pingless.android.ui.AppCatalogue
import org.pingless.android.ui.AppIcon
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.WhileVisible
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Fact
import org.pingless.android.ui.components.Figure
import org.pingless.android.ui.components.FigureRow
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.ListRow
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.Titled
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.dotted
import org.pingless.android.ui.components.latency
import org.pingless.android.ui.components.number
import org.pingless.android.ui.settings.setExcluded
import org.pingless.store.stats.AppReport
import org.pingless.store.stats.DomainSummary
import org.pingless.store.stats.Party

@Composable
internal fun AppScreen(
    settings: Preferences,
    model: ResultsModel,
    others: OthersModel,
    name: String?,
    onBack: () -> Unit,
) {
    val selection = model.selection
    WhileVisible(name, selection) { model.followApp(name, selection) }
    val app = model.oneApp.value?.takeIf { it.report.summary.name == name }
    Page(app?.label ?: model.allApps.value?.labels?.get(name).orEmpty(), onBack) {
        model.oneApp.failure?.let { item { FailureNotice(R.string.store_failed, it) } }
        if (app == null) {
            if (model.oneApp.failure == null) item { Busy() }
            return@Page
        }
        item { LatencyFilters(selection, app.report.byNetwork, model::select) }
        if (app.report.summary.figures.attempts == 0L) {
            item { NothingSelected() }
        } else {
            item { Summary(app, model.catalogue) }
            if (name != null) item { Others(name, others) }
            domains(app.report)
            failures(app.report)
        }
        if (name == null) item { Aside(stringResource(R.string.app_unknown_text), Modifier.padding(4.dp, 12.dp)) }
        if (name != null && app.isInstalled) item { ExclusionSwitch(settings, name) }
    }
}

@Composable
private fun Summary(app: OneApp, catalogue: AppCatalogue) = Panel {
    val summary = app.report.summary
    val medianMs = summary.figures.medianMs
    Row(Modifier.semantics(mergeDescendants = true) {}, Arrangement.spacedBy(14.dp), Alignment.CenterVertically) {
        AppIcon(catalogue, summary.name)
        Column {
            Text(latency(medianMs), color = paceColor(medianMs), style = typography.headlineLarge)
            val pace = medianMs?.let { stringResource(paceOf(it).word) }
            Aside(dotted(pace, counted(R.plurals.connections, summary.figures.attempts)))
        }
    }
    Text(meaning(summary), style = typography.bodyMedium)
    LatencyChart(summary.steps, app.selection.period, app.report.endMs)
}

private fun LazyListScope.domains(report: AppReport) {
    item { Heading(stringResource(R.string.domains)) }
    itemsIndexed(report.domains) { index, domain -> ListRow(index, report.domains.size) { Domain(domain) } }
    item { Aside(stringResource(R.string.domains_legend), Modifier.padding(4.dp, 8.dp)) }
    if (report.byParty.isEmpty()) return
    item {
        Heading(stringResource(R.string.parties))
        Panel {
            for ((party, figures) in report.byParty) {
                val count = counted(R.plurals.connections, figures.attempts)
                Fact(stringResource(party.label), dotted(count, latency(figures.medianMs)))
            }
            Aside(stringResource(R.string.parties_text))
        }
    }
}

@Composable
private fun Domain(domain: DomainSummary) = Column(verticalArrangement = Arrangement.spacedBy(6.dp)) {
    Column {
        Text(domain.name ?: stringResource(R.string.domain_unknown), style = typography.titleMedium)
        val facts = dotted(
            domain.party?.let { stringResource(it.label) },
            counted(R.plurals.connections, domain.attempts),
            counted(R.plurals.failed, domain.failures).takeIf { domain.failures > 0 },
        )
        Text(facts, color = colorScheme.onSurfaceVariant, style = typography.bodySmall)
    }
    FigureRow {
        Figure(R.string.time_connect, latency(domain.tcp.medianMs), paceColor(domain.tcp.medianMs))
        // A handshake takes one or two round trips and some work, so the colours of a round trip do not apply.
        Figure(R.string.time_tls, latency(domain.tlsMs))
        Figure(R.string.time_quic, latency(domain.quic.medianMs), paceColor(domain.quic.medianMs))
    }
}

private fun LazyListScope.failures(report: AppReport) = item {
    Heading(stringResource(R.string.failures))
    Panel {
        for ((outcome, count) in report.failures) Fact(stringResource(outcome.label), number(count))
        Aside(stringResource(if (report.failures.isEmpty()) R.string.failures_none else R.string.failures_text))
    }
}

@Composable
private fun ExclusionSwitch(settings: Preferences, name: String) {
    val choices by settings.choices.collectAsStateWithLifecycle()
    val isExcluded = name in choices.excludedApps
    val action = Modifier.toggleable(isExcluded, role = Role.Switch) { settings.setExcluded(name, it) }
    ListRow(0, 1, Modifier.padding(top = 12.dp), action) {
        Titled(stringResource(R.string.exclude_app), stringResource(R.string.exclude_app_text), Modifier.weight(1f))
        Switch(isExcluded, null)
    }
}

private val Party.label get() = if (this == Party.FIRST) R.string.party_first else R.string.party_third
