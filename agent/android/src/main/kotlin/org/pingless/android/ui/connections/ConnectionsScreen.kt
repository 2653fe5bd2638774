package org.pingless.android.ui.connections

import androidx.compose.foundation.clickable
import androidx.compose.foundation.lazy.LazyListScope
import androidx.compose.foundation.lazy.itemsIndexed
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.remember
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import org.pingless.android.R
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.ui.AppCatalogue
import org.pingless.android.ui.AppIcon
import org.pingless.android.ui.WhileVisible
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Entry
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.ListRow
import org.pingless.android.ui.components.Menu
import org.pingless.android.ui.components.NothingFound
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Placard
import org.pingless.android.ui.components.SearchButton
import org.pingless.android.ui.components.byteSize
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.dotted
import org.pingless.android.ui.components.finds
import org.pingless.android.ui.components.searchField
import org.pingless.store.addressText
import java.text.Collator

/** The connections that are open now, and those that closed while this was in view. */
@Composable
internal fun ConnectionsScreen(model: ConnectionsModel, onBack: () -> Unit, onOpen: (key: String) -> Unit) {
    val state by model.state.collectAsStateWithLifecycle()
    var query by rememberSaveable { mutableStateOf<String?>(null) }
    var app by rememberSaveable { mutableStateOf<String?>(null) }
    WhileVisible { model.follow() }
    val all = model.connections
    val (open, closed) = remember(all, query, app) {
        all.orEmpty().filter { (app == null || it.app == app) && it.isFoundBy(query) }.partition { it.isOpen }
    }
    Page(
        app?.let { model.catalogue.label(it.ifEmpty { null }) } ?: stringResource(R.string.connections_title),
        onBack,
        searchField(query, R.string.search) { query = it },
        actions = {
            SearchButton(query, R.string.search) { query = it }
            AppMenu(all.orEmpty(), app) { app = it }
        },
    ) {
        when {
            all == null -> item { Busy() }

            open.isNotEmpty() || closed.isNotEmpty() -> {
                section(open, model.catalogue, onOpen) { counted(R.plurals.connections_open, open.size.toLong()) }
                section(closed, model.catalogue, onOpen) { stringResource(R.string.connections_closed) }
            }

            !query.isNullOrBlank() -> item { NothingFound() }

            else -> item {
                val advice = if (state is MeasuringState.On) R.string.empty_measuring else R.string.empty_stopped
                Placard(Glyphs.globe, stringResource(R.string.connections_none), stringResource(advice))
            }
        }
    }
}

private fun Connection.isFoundBy(query: String?) = query.isNullOrBlank() ||
    with(flow) { query.finds(appLabel, app?.name, domain, addressText(address), "$port", protocol.name) }

@Composable
private fun AppMenu(connections: List<Connection>, chosen: String?, onChoose: (String?) -> Unit) {
    val apps = remember(connections) {
        connections.distinctBy { it.app }.sortedWith(compareBy(Collator.getInstance()) { it.appLabel })
            .associate { it.app to it.appLabel }
    }
    val options = mapOf<String?, String>(null to stringResource(R.string.connections_all_apps)) + apps
    Menu(Glyphs.filter, stringResource(R.string.connections_choose_app), options, chosen, onChoose)
}

private fun LazyListScope.section(
    connections: List<Connection>,
    catalogue: AppCatalogue,
    onOpen: (String) -> Unit,
    heading: @Composable () -> String,
) {
    if (connections.isNotEmpty()) item { Heading(heading()) }
    itemsIndexed(connections, key = { _, connection -> connection.key }) { index, connection ->
        val flow = connection.flow
        ListRow(index, connections.size, Modifier.animateItem(), Modifier.clickable { onOpen(connection.key) }) {
            AppIcon(catalogue, flow.app?.name)
            Entry(
                flow.domain ?: addressText(flow.address) ?: stringResource(R.string.connection_many_peers),
                dotted(connection.appLabel, flow.protocol.name),
                byteSize(flow.bytesUp + flow.bytesDown),
            )
        }
    }
}
