package org.pingless.android.ui

import androidx.activity.compose.BackHandler
import androidx.compose.foundation.layout.Box
import androidx.compose.foundation.layout.WindowInsets
import androidx.compose.foundation.layout.consumeWindowInsets
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.text.TextAutoSize
import androidx.compose.material3.Badge
import androidx.compose.material3.BadgedBox
import androidx.compose.material3.Icon
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.NavigationBar
import androidx.compose.material3.NavigationBarItem
import androidx.compose.material3.Scaffold
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.LaunchedEffect
import androidx.compose.runtime.getValue
import androidx.compose.runtime.key
import androidx.compose.runtime.saveable.rememberSaveableStateHolder
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.semantics.stateDescription
import androidx.compose.ui.text.style.TextOverflow
import androidx.compose.ui.unit.sp
import androidx.lifecycle.Lifecycle
import androidx.lifecycle.compose.LocalLifecycleOwner
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import androidx.lifecycle.repeatOnLifecycle
import org.pingless.android.Preferences
import org.pingless.android.R
import org.pingless.android.tunnel.TunnelControl
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.connections.ConnectionScreen
import org.pingless.android.ui.connections.ConnectionsModel
import org.pingless.android.ui.connections.ConnectionsScreen
import org.pingless.android.ui.network.DataScreen
import org.pingless.android.ui.network.DnsScreen
import org.pingless.android.ui.network.FirstAnswer
import org.pingless.android.ui.network.NetworkModel
import org.pingless.android.ui.network.NetworkScreen
import org.pingless.android.ui.network.currentVerdict
import org.pingless.android.ui.results.AppScreen
import org.pingless.android.ui.results.AppsScreen
import org.pingless.android.ui.results.OthersModel
import org.pingless.android.ui.results.ResultsModel
import org.pingless.android.ui.settings.ExclusionsScreen
import org.pingless.android.ui.settings.SettingsScreen
import org.pingless.android.ui.settings.StorageModel
import org.pingless.android.ui.study.HistoryScreen
import org.pingless.android.ui.study.JoinScreen
import org.pingless.android.ui.study.NextUploadScreen
import org.pingless.android.ui.study.OverdueNotice
import org.pingless.android.ui.study.RenewScreen
import org.pingless.android.ui.study.StudyModel
import org.pingless.android.ui.study.StudyScreen
import org.pingless.android.ui.study.TermsScreen
import org.pingless.study.Standing

/** The whole interface. Until the volunteer has agreed to the disclosure it shows nothing else, even for a link. */
@Composable
internal fun Screens(
    tunnel: TunnelControl,
    settings: Preferences,
    navigator: Navigator,
    results: ResultsModel,
    network: NetworkModel,
    connections: ConnectionsModel,
    others: OthersModel,
    study: StudyModel,
    storage: StorageModel,
    onDecline: () -> Unit,
) {
    val choices by settings.choices.collectAsStateWithLifecycle()
    val start = rememberStarter(tunnel)
    if (!choices.disclosureAccepted) {
        WelcomeScreen(onDecline) {
            settings.update { it.copy(disclosureAccepted = true) }
            start()
        }
        return
    }
    val place by navigator.place.collectAsStateWithLifecycle()
    val membership = study.state.collectAsStateWithLifecycle().value.membership
    val isOverdue = membership != null && study.participation.isOverdue()
    val needsAnswer = isOverdue || membership?.standing in NEEDS_ANSWER
    val overdueNotice = @Composable { OverdueNotice(study) { navigator.open(Screen.RENEW) } }
    val savedStates = rememberSaveableStateHolder()
    val back = navigator::back
    WhileVisible { study.participation.refresh() }
    BackHandler(place.screen.parent != null, back)
    Scaffold(
        bottomBar = { if (place.screen in TABS) Tabs(place.screen, needsAnswer, navigator::open) },
        contentWindowInsets = WindowInsets(0),
    ) { insets ->
        Box(Modifier.padding(insets).consumeWindowInsets(insets)) {
            // Saved state is found by the key's hash, and an enum's differs in the next process.
            key(place.screen.name, place.subject) {
                when (place.screen) {
                    Screen.APPS -> savedStates.SaveableStateProvider(place.screen.name) {
                        val verdict = currentVerdict(network)
                        val notices = @Composable {
                            overdueNotice()
                            FirstAnswer(verdict) { navigator.open(Screen.NETWORK) }
                        }
                        AppsScreen(tunnel, results, start, notices) { navigator.open(Screen.APP, it) }
                    }

                    Screen.NETWORK -> NetworkScreen(network) {
                        // The list keeps its search while one connection is looked at, but not until the next visit.
                        savedStates.removeState(Screen.CONNECTIONS.name)
                        navigator.open(it)
                    }

                    Screen.STUDY -> StudyScreen(study, tunnel, navigator, isOverdue, overdueNotice)

                    Screen.SETTINGS -> SettingsScreen(settings, storage, navigator::open)

                    Screen.APP -> AppScreen(settings, results, others, place.subject, back)

                    Screen.CONNECTIONS -> savedStates.SaveableStateProvider(place.screen.name) {
                        ConnectionsScreen(connections, back) { navigator.open(Screen.CONNECTION, it) }
                    }

                    Screen.CONNECTION -> ConnectionScreen(connections, place.subject, back)

                    Screen.DNS -> DnsScreen(network, back)

                    Screen.DATA -> DataScreen(network, results.selection, results::select, back)

                    Screen.JOIN -> JoinScreen(study, place.subject.orEmpty(), back)

                    Screen.RENEW -> RenewScreen(study, back)

                    Screen.TERMS -> TermsScreen(study, back)

                    Screen.NEXT_UPLOAD -> NextUploadScreen(study.participation, back)

                    Screen.HISTORY -> HistoryScreen(study.participation, back)

                    Screen.EXCLUSIONS -> ExclusionsScreen(settings, tunnel, results.catalogue, back)

                    Screen.ABOUT -> AboutScreen(back)
                }
            }
        }
    }
}

/** Runs [work] each time the app comes into view or a key changes, and cancels it when the app is hidden. */
@Composable
internal fun WhileVisible(vararg keys: Any?, work: suspend () -> Unit) {
    val owner = LocalLifecycleOwner.current
    LaunchedEffect(owner, *keys) { owner.repeatOnLifecycle(Lifecycle.State.STARTED) { work() } }
}

private val NEEDS_ANSWER = setOf(Standing.UNCONFIRMED, Standing.CONSENT_CHANGED, Standing.WITHDRAWN)

private val TABS = mapOf(
    Screen.APPS to (Glyphs.pulse to R.string.tab_apps),
    Screen.NETWORK to (Glyphs.globe to R.string.tab_network),
    Screen.STUDY to (Glyphs.flask to R.string.tab_study),
    Screen.SETTINGS to (Glyphs.sliders to R.string.tab_settings),
)

@Composable
private fun Tabs(current: Screen, studyNeedsAnswer: Boolean, onOpen: (Screen) -> Unit) = NavigationBar {
    val needsAnswer = stringResource(R.string.needs_attention)
    for ((screen, look) in TABS) {
        val hasBadge = screen == Screen.STUDY && studyNeedsAnswer
        NavigationBarItem(
            selected = screen == current,
            onClick = { onOpen(screen) },
            icon = { BadgedBox({ if (hasBadge) Badge() }) { Icon(look.first, null) } },
            modifier = Modifier.semantics { if (hasBadge) stateDescription = needsAnswer },
            label = {
                // The largest fonts leave no room for four labels side by side.
                val size = TextAutoSize.StepBased(8.sp, typography.labelMedium.fontSize)
                Text(stringResource(look.second), autoSize = size, maxLines = 1, overflow = TextOverflow.Ellipsis)
            },
        )
    }
}
