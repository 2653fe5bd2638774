package org.pingless.android.ui.network

import android.text.format.DateUtils
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.lazy.LazyListScope
import androidx.compose.foundation.lazy.itemsIndexed
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.remember
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.unit.dp
import org.pingless.android.R
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.WhileVisible
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Entry
import org.pingless.android.ui.components.Fact
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.ListRow
import org.pingless.android.ui.components.NothingFound
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.Placard
import org.pingless.android.ui.components.SearchButton
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.dotted
import org.pingless.android.ui.components.finds
import org.pingless.android.ui.components.latency
import org.pingless.android.ui.components.moment
import org.pingless.android.ui.components.number
import org.pingless.android.ui.components.searchField
import org.pingless.android.ui.results.label
import org.pingless.android.ui.results.paceColor
import org.pingless.schema.Outcome
import org.pingless.schema.ResolverScope
import org.pingless.store.stats.Figures
import org.pingless.store.stats.LookUps
import org.pingless.store.stats.Observation
import org.pingless.store.stats.Resolver

private const val COMMONEST_NAMES = 5
private val TYPE_NAMES = mapOf(1 to "A", 12 to "PTR", 16 to "TXT", 28 to "AAAA", 33 to "SRV", 65 to "HTTPS")

/** The latest look-ups: how quick they were, who answered them, and what each app asked for. */
@Composable
internal fun DnsScreen(model: NetworkModel, onBack: () -> Unit) {
    var query by rememberSaveable { mutableStateOf<String?>(null) }
    WhileVisible { model.followLookUps() }
    val shown = model.lookUps.value
    val log = remember(shown, query) {
        shown?.content?.log.orEmpty().filter {
            with(it.record) { query.finds(domain, app?.name, shown?.labels?.get(app?.name)) }
        }
    }
    Page(
        stringResource(R.string.dns_title),
        onBack,
        searchField(query, R.string.search) { query = it },
        actions = { SearchButton(query, R.string.search) { query = it } },
    ) {
        val failure = model.lookUps.failure
        if (failure != null) item { FailureNotice(R.string.store_failed, failure) }
        when {
            shown == null -> if (failure == null) item { Busy() }

            shown.content.log.isEmpty() -> item {
                Placard(Glyphs.globe, stringResource(R.string.dns_empty), stringResource(R.string.dns_empty_text))
            }

            else -> {
                if (query == null) overview(shown.content)
                if (log.isEmpty()) item { NothingFound() }
                itemsIndexed(log) { index, lookUp ->
                    ListRow(index, log.size) { LookUp(lookUp, shown.labels.getValue(lookUp.record.app?.name)) }
                }
            }
        }
    }
}

private fun LazyListScope.overview(lookUps: LookUps) {
    item { Summary(lookUps) }
    item { Heading(stringResource(R.string.dns_resolvers)) }
    itemsIndexed(lookUps.resolvers) { index, resolver ->
        ListRow(index, lookUps.resolvers.size) { Group(resolver.address, resolver.figures, resolver.kind()) }
    }
    if (lookUps.resolvers.any { it.encrypted }) {
        item { Aside(stringResource(R.string.dns_encrypted_text), Modifier.padding(4.dp, 8.dp)) }
    }
    val names = lookUps.names.take(COMMONEST_NAMES)
    if (names.isNotEmpty()) item { Heading(stringResource(R.string.dns_commonest)) }
    itemsIndexed(names) { index, (name, figures) -> ListRow(index, names.size) { Group(name, figures) } }
    item { Heading(stringResource(R.string.dns_log)) }
}

@Composable
private fun Summary(lookUps: LookUps) = Panel {
    val figures = lookUps.figures
    Column(Modifier.semantics(mergeDescendants = true) {}) {
        Text(latency(figures.medianMs), color = paceColor(figures.medianMs), style = typography.headlineLarge)
        val count = counted(R.plurals.look_ups, figures.attempts)
        Aside(stringResource(R.string.dns_since, count, moment(lookUps.log.last().record.timeMs)))
    }
    val tail = figures.p90Ms?.let { stringResource(R.string.meaning_tail, latency(it)) }
    Text(listOfNotNull(stringResource(R.string.dns_text), tail).joinToString(" "), style = typography.bodyMedium)
    for ((outcome, count) in lookUps.failures) Fact(stringResource(outcome.label), number(count))
}

@Composable
private fun Resolver.kind() = dotted(
    when (scope) {
        ResolverScope.RESOLVER_SCOPE_LINK -> stringResource(R.string.resolver_link)
        ResolverScope.RESOLVER_SCOPE_PRIVATE -> stringResource(R.string.resolver_private)
        ResolverScope.RESOLVER_SCOPE_PUBLIC -> stringResource(R.string.resolver_public)
        ResolverScope.RESOLVER_SCOPE_UNSPECIFIED -> null
    },
    stringResource(if (encrypted) R.string.resolver_encrypted else R.string.resolver_plain),
)

@Composable
private fun Group(name: String?, figures: Figures, kind: String? = null) = Entry(
    name ?: stringResource(R.string.domain_unknown),
    dotted(kind, counted(R.plurals.look_ups, figures.attempts)),
    latency(figures.medianMs),
    paceColor(figures.medianMs),
)

@Composable
private fun LookUp(lookUp: Observation, appLabel: String) = with(lookUp.record) {
    val parts = DateUtils.FORMAT_SHOW_WEEKDAY or DateUtils.FORMAT_SHOW_TIME
    val result = stringResource(outcome.label).takeIf { outcome != Outcome.OUTCOME_OK }
    Entry(
        domain ?: stringResource(R.string.domain_unknown),
        dotted(result, appLabel, dnsType?.let { TYPE_NAMES[it] ?: "TYPE$it" }, moment(timeMs, parts)),
        latency(lookUp.rttMs),
        paceColor(lookUp.rttMs),
    )
}
