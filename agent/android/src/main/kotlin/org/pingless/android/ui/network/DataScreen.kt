package org.pingless.android.ui.network

import androidx.compose.foundation.background
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Box
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.height
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.lazy.itemsIndexed
import androidx.compose.foundation.shape.CircleShape
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.unit.dp
import org.pingless.android.R
import org.pingless.android.ui.AppIcon
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.WhileVisible
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Entry
import org.pingless.android.ui.components.ListRow
import org.pingless.android.ui.components.NothingFound
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.SearchButton
import org.pingless.android.ui.components.byteSize
import org.pingless.android.ui.components.finds
import org.pingless.android.ui.components.moment
import org.pingless.android.ui.components.searchField
import org.pingless.android.ui.results.Filters
import org.pingless.android.ui.results.NothingSelected
import org.pingless.store.stats.AppData
import org.pingless.store.stats.Selection

/** How much each app received and sent in the [selection], which is the one that the list of apps has. */
@Composable
internal fun DataScreen(model: NetworkModel, selection: Selection, onSelect: (Selection) -> Unit, onBack: () -> Unit) {
    var query by rememberSaveable { mutableStateOf<String?>(null) }
    WhileVisible(selection) { model.followData(selection) }
    Page(
        stringResource(R.string.data_title),
        onBack,
        searchField(query) { query = it },
        actions = { SearchButton(query) { query = it } },
    ) {
        val failure = model.data.failure
        if (failure != null) item { FailureNotice(R.string.store_failed, failure) }
        val shown = model.data.value
        if (shown == null) {
            if (failure == null) item { Busy() }
            return@Page
        }
        val data = shown.content
        item { Filters(selection, onSelect) { byteSize(data.bytesByNetwork[it] ?: 0) to colorScheme.onSurface } }
        if (data.selection != selection) item { Busy() }
        val apps = data.apps.filter { query.finds(it.app, shown.labels[it.app]) }
        if (apps.isEmpty()) item { if (data.apps.isEmpty()) NothingSelected() else NothingFound() }
        itemsIndexed(apps, key = { _, use -> "app ${use.app.orEmpty()}" }) { index, use ->
            ListRow(index, apps.size) {
                AppIcon(model.catalogue, use.app)
                Use(shown.labels.getValue(use.app), use, mostBytes = data.apps.first().bytes)
            }
        }
        item { Aside(stringResource(R.string.data_legend, moment(data.sinceMs)), Modifier.padding(4.dp, 8.dp)) }
    }
}

@Composable
private fun Use(label: String, use: AppData, mostBytes: Long) =
    Column(verticalArrangement = Arrangement.spacedBy(6.dp)) {
        Entry(
            label,
            stringResource(R.string.data_both_ways, byteSize(use.bytesDown), byteSize(use.bytesUp)),
            byteSize(use.bytes),
        )
        val share = (use.bytes.toFloat() / maxOf(1, mostBytes)).coerceAtLeast(0.015f)
        Box(Modifier.fillMaxWidth(share).height(4.dp).background(colorScheme.primary, CircleShape))
    }
