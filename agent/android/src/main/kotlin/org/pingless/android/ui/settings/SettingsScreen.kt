package org.pingless.android.ui.settings

import android.provider.Settings
import androidx.compose.foundation.layout.padding
import androidx.compose.runtime.Composable
import androidx.compose.runtime.DisposableEffect
import androidx.compose.runtime.LaunchedEffect
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.platform.LocalContext
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.LiveRegionMode
import androidx.compose.ui.semantics.liveRegion
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import org.pingless.android.Preferences
import org.pingless.android.R
import org.pingless.android.storage.TrafficMeter
import org.pingless.android.study.SUGGESTED_ALLOWANCE_BYTES
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.Screen
import org.pingless.android.ui.WhileVisible
import org.pingless.android.ui.components.ActionRow
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Choice
import org.pingless.android.ui.components.Confirmation
import org.pingless.android.ui.components.Fact
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.byteSize
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.openSettings
import org.pingless.study.BACKLOG_DAYS

@Composable
internal fun SettingsScreen(settings: Preferences, storage: StorageModel, onOpen: (Screen) -> Unit) {
    val context = LocalContext.current
    val choices by settings.choices.collectAsStateWithLifecycle()
    var question by rememberSaveable { mutableStateOf<Question?>(null) }
    LaunchedEffect(storage.shareSheet) {
        storage.shareSheet?.let(context::startActivity)
        storage.shareSheet = null
    }
    // "All records were erased" is no longer true on a later visit.
    DisposableEffect(storage) { onDispose { storage.outcome = null } }
    question?.let { Ask(it, settings, storage) { question = null } }
    Page(stringResource(R.string.tab_settings)) {
        item {
            val excluded = when (val count = choices.excludedApps.size) {
                0 -> stringResource(R.string.exclusions_none)
                else -> counted(R.plurals.apps, count.toLong())
            }
            ActionRow(0, 3, stringResource(R.string.exclusions_title), excluded) { onOpen(Screen.EXCLUSIONS) }
            ActionRow(1, 3, stringResource(R.string.uploads), allowance(choices.cellularBytesPerMonth)) {
                question = Question.UPLOADS
            }
            ActionRow(2, 3, stringResource(R.string.vpn_settings), stringResource(R.string.vpn_settings_text)) {
                context.openSettings(Settings.ACTION_VPN_SETTINGS)
            }
        }
        item {
            Heading(stringResource(R.string.storage))
            val days = counted(R.plurals.days, choices.retentionDays.toLong())
            ActionRow(0, 4, stringResource(R.string.retention), days) { question = Question.RETENTION }
            ActionRow(1, 4, stringResource(R.string.export), stringResource(R.string.export_text)) {
                storage.export(Export.RECORDS)
            }
            ActionRow(2, 4, stringResource(R.string.export_flows), stringResource(R.string.export_flows_text)) {
                storage.export(Export.FLOWS)
            }
            ActionRow(3, 4, stringResource(R.string.erase), null) { question = Question.ERASE }
            if (storage.task.isRunning) Busy()
            storage.task.failure?.let { FailureNotice(R.string.store_failed, it.reason) }
            storage.outcome?.let {
                Aside(
                    stringResource(it),
                    Modifier.padding(16.dp, 8.dp).semantics {
                        liveRegion = LiveRegionMode.Polite
                    },
                )
            }
        }
        item { DataUse(storage.trafficMeter) }
        item { ActionRow(0, 1, stringResource(R.string.about_title), null) { onOpen(Screen.ABOUT) } }
    }
}

@Composable
private fun DataUse(meter: TrafficMeter) {
    val traffic by meter.traffic.collectAsStateWithLifecycle()
    WhileVisible { meter.refresh() }
    Heading(stringResource(R.string.data_use))
    Panel {
        Fact(stringResource(R.string.data_own), byteSize(traffic.ownBytes))
        Fact(stringResource(R.string.data_own_cellular), byteSize(traffic.ownCellularBytesThisMonth))
        Fact(stringResource(R.string.data_relayed), byteSize(traffic.relayedBytes))
        Aside(stringResource(R.string.data_text))
    }
}

private enum class Question { UPLOADS, RETENTION, ERASE }

@Composable
private fun Ask(question: Question, settings: Preferences, storage: StorageModel, onClose: () -> Unit) {
    val choices by settings.choices.collectAsStateWithLifecycle()
    when (question) {
        Question.UPLOADS -> Choice(
            stringResource(R.string.uploads),
            stringResource(R.string.uploads_text),
            listOf(0L, 5_000_000, SUGGESTED_ALLOWANCE_BYTES, 100_000_000).associateWith { allowance(it) },
            choices.cellularBytesPerMonth,
            onClose,
        ) { bytes -> settings.update { it.copy(cellularBytesPerMonth = bytes) } }

        Question.RETENTION -> Choice(
            stringResource(R.string.retention),
            stringResource(R.string.retention_text, counted(R.plurals.days, BACKLOG_DAYS)),
            listOf(7, 30, 90, 365).associateWith { counted(R.plurals.days, it.toLong()) },
            choices.retentionDays,
            onClose,
        ) { days -> settings.update { it.copy(retentionDays = days) } }

        Question.ERASE -> Confirmation(
            stringResource(R.string.erase_title),
            stringResource(R.string.erase_text),
            stringResource(R.string.erase_action),
            onClose,
            storage::erase,
        )
    }
}

@Composable
internal fun allowance(bytes: Long) = when (bytes) {
    0L -> stringResource(R.string.uploads_wifi)
    else -> stringResource(R.string.uploads_cellular, byteSize(bytes))
}
