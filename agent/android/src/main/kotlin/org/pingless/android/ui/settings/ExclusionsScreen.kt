package org.pingless.android.ui.settings

import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.lazy.itemsIndexed
import androidx.compose.foundation.selection.toggleable
import androidx.compose.material3.Checkbox
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.produceState
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.Role
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext
import org.pingless.android.Preferences
import org.pingless.android.R
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.tunnel.TunnelControl
import org.pingless.android.ui.AppCatalogue
import org.pingless.android.ui.AppIcon
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.ListRow
import org.pingless.android.ui.components.Notice
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Placard
import org.pingless.android.ui.components.SearchButton
import org.pingless.android.ui.components.Titled
import org.pingless.android.ui.components.searchField
import java.text.Collator

@Composable
internal fun ExclusionsScreen(
    settings: Preferences,
    tunnel: TunnelControl,
    catalogue: AppCatalogue,
    onBack: () -> Unit,
) {
    val choices by settings.choices.collectAsStateWithLifecycle()
    val state by tunnel.state.collectAsStateWithLifecycle()
    var query by rememberSaveable { mutableStateOf<String?>(null) }
    // Those already excluded come first. The order is fixed now, so that no row moves under a finger.
    val apps by produceState<List<Pair<String, String>>?>(null) {
        val excluded = choices.excludedApps
        value = withContext(Dispatchers.IO) {
            (excluded + catalogue.launchable()).map { it to catalogue.label(it) }.sortedWith(
                compareBy<Pair<String, String>> { it.first !in excluded }.thenBy(Collator.getInstance()) { it.second },
            )
        }
    }
    val wanted = query.orEmpty().trim()
    val listed = apps?.filter { (name, label) -> label.contains(wanted, true) || name.contains(wanted, true) }
    Page(
        stringResource(R.string.exclusions_title),
        onBack,
        searchField(query) { query = it },
        actions = { SearchButton(query) { query = it } },
    ) {
        item {
            Aside(stringResource(R.string.exclusions_text), Modifier.padding(4.dp, 4.dp, 4.dp, 12.dp))
            if ((state as? MeasuringState.On)?.lockdown == true) {
                Notice(stringResource(R.string.lockdown_title), stringResource(R.string.lockdown_exclusions))
            }
            if (listed == null) Busy()
            if (listed?.isEmpty() == true) {
                Placard(Glyphs.search, stringResource(R.string.no_match), stringResource(R.string.exclusions_no_match))
            }
        }
        itemsIndexed(listed.orEmpty(), key = { _, app -> app.first }) { index, (name, label) ->
            val isExcluded = name in choices.excludedApps
            val tick = Modifier.toggleable(isExcluded, role = Role.Checkbox) { settings.setExcluded(name, it) }
            ListRow(index, listed.orEmpty().size, action = tick) {
                AppIcon(catalogue, name)
                Titled(label, null, Modifier.weight(1f))
                Checkbox(isExcluded, null)
            }
        }
    }
}

internal fun Preferences.setExcluded(name: String, isExcluded: Boolean) =
    update { it.copy(excludedApps = if (isExcluded) it.excludedApps + name else it.excludedApps - name) }
