package org.pingless.android.ui.results

import android.net.Uri
import android.provider.Settings
import androidx.compose.foundation.BorderStroke
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.FlowRow
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.heightIn
import androidx.compose.foundation.layout.padding
import androidx.compose.material3.Button
import androidx.compose.material3.Icon
import androidx.compose.material3.LocalContentColor
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.OutlinedButton
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.produceState
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.platform.LocalContext
import androidx.compose.ui.res.pluralStringResource
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.LiveRegionMode
import androidx.compose.ui.semantics.liveRegion
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import kotlinx.coroutines.delay
import org.pingless.android.R
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.tunnel.StopReason
import org.pingless.android.tunnel.TunnelControl
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.Notice
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.dotted
import org.pingless.android.ui.components.isTextLarge
import org.pingless.android.ui.components.latency
import org.pingless.android.ui.openSettings
import org.pingless.schema.NetworkType
import org.pingless.schema.PrivateDns
import org.pingless.schema.Radio
import java.time.Duration

/** Whether the phone is measuring, and on which network. */
@Composable
internal fun StatusPanel(
    state: MeasuringState,
    network: CurrentNetwork?,
    dnsMs: Double?,
    tunnel: TunnelControl,
    onStart: () -> Unit,
) = Column {
    if (state is MeasuringState.Stopped) StoppedNotice(state, onStart) else InterruptionNotice(tunnel)
    Panel(color = if (state is MeasuringState.On) colorScheme.primaryContainer else colorScheme.surfaceContainerHigh) {
        if (state !is MeasuringState.Stopped) StateAndButton(state, onStart, tunnel::pause)
        if (network == null) Offline() else NetworkFacts(network, dnsMs)
        if (state is MeasuringState.On && network != null) WhyNotRecording(state, network)
    }
}

@Composable
private fun StateAndButton(state: MeasuringState, onStart: () -> Unit, onPause: () -> Unit) = FlowRow(
    Modifier.fillMaxWidth(),
    Arrangement.SpaceBetween,
    Arrangement.spacedBy(8.dp),
    itemVerticalAlignment = Alignment.CenterVertically,
) {
    val title = when (state) {
        is MeasuringState.On -> R.string.state_measuring
        MeasuringState.Starting -> R.string.state_starting
        MeasuringState.Paused -> R.string.state_paused
        else -> R.string.state_not_measuring
    }
    Row(Modifier.padding(end = 12.dp), Arrangement.spacedBy(12.dp), Alignment.CenterVertically) {
        Icon(if (state is MeasuringState.On) Glyphs.pulse else Glyphs.pause, null)
        Text(
            stringResource(title),
            Modifier.semantics {
                liveRegion = LiveRegionMode.Polite
            },
            style = typography.titleLarge,
        )
    }
    when {
        state is MeasuringState.On || state == MeasuringState.Starting ->
            OutlinedButton(onPause, border = BorderStroke(1.dp, colorScheme.primary)) {
                Text(stringResource(R.string.action_pause), color = colorScheme.onPrimaryContainer)
            }

        else -> Button(onStart) {
            Text(stringResource(if (state == MeasuringState.Paused) R.string.action_resume else R.string.action_start))
        }
    }
}

/**
 * Says that the phone is offline, but only after a second: Android takes a moment to name the network at each start.
 */
@Composable
private fun Offline() {
    val isSure by produceState(false) {
        delay(1_000)
        value = true
    }
    Text(
        if (isSure) stringResource(R.string.offline) else "",
        Modifier.heightIn(min = 40.dp),
        style = typography.bodyMedium,
    )
}

@Composable
private fun NetworkFacts(network: CurrentNetwork, dnsMs: Double?) {
    val session = network.session
    val radio = when (session.radio) {
        Radio.RADIO_2G -> R.string.radio_2g
        Radio.RADIO_3G -> R.string.radio_3g
        Radio.RADIO_4G -> R.string.radio_4g
        Radio.RADIO_5G -> R.string.radio_5g
        Radio.RADIO_UNSPECIFIED -> null
    }
    val glyph = when (session.network) {
        NetworkType.NETWORK_TYPE_WIFI -> Glyphs.wifi
        NetworkType.NETWORK_TYPE_CELLULAR -> Glyphs.cellular
        else -> Glyphs.globe
    }
    val isp = session.isp?.name?.ifEmpty { null }
    val isDnsPrivate = session.private_dns == PrivateDns.PRIVATE_DNS_OPPORTUNISTIC ||
        session.private_dns == PrivateDns.PRIVATE_DNS_STRICT
    val kind = dotted(
        stringResource(session.network.label),
        radio?.let { stringResource(it) },
        stringResource(R.string.roaming).takeIf { session.roaming == true },
    )
    val provider = isp ?: network.carrierName?.ifEmpty { null } ?: stringResource(R.string.isp_unknown)
    val isDnsHidden = isDnsPrivate && dnsMs == null
    val dns = when {
        isDnsHidden -> stringResource(R.string.dns_private)
        isDnsPrivate -> stringResource(R.string.about_value, latency(dnsMs))
        else -> latency(dnsMs)
    }
    FlowRow(verticalArrangement = Arrangement.spacedBy(8.dp), maxItemsInEachRow = if (isTextLarge()) 1 else 2) {
        Row(Modifier.weight(1f).padding(end = 12.dp), Arrangement.spacedBy(12.dp), Alignment.CenterVertically) {
            Icon(glyph, null)
            Reading(kind, provider, Alignment.Start)
        }
        Reading(stringResource(R.string.dns_time), dns, if (isTextLarge()) Alignment.Start else Alignment.End)
    }
    if (isDnsHidden) Footnote(stringResource(R.string.dns_private_text))
    if (isp != null && network.ispAttribution.isNotEmpty()) Footnote(network.ispAttribution)
}

@Composable
private fun WhyNotRecording(state: MeasuringState.On, network: CurrentNetwork) {
    val reason = when {
        !network.isValidated -> R.string.network_unvalidated
        state.isChangingNetwork -> R.string.network_changing
        else -> return
    }
    Text(stringResource(reason), style = typography.bodyMedium)
}

@Composable
private fun Reading(label: String, value: String, alignment: Alignment.Horizontal) =
    Column(Modifier.semantics(mergeDescendants = true) {}, horizontalAlignment = alignment) {
        Footnote(label)
        Text(value, style = typography.titleMedium)
    }

@Composable
private fun Footnote(text: String) =
    Text(text, color = LocalContentColor.current.copy(alpha = 0.8f), style = typography.bodySmall)

@Composable
private fun StoppedNotice(state: MeasuringState.Stopped, onStart: () -> Unit) {
    val (title, text) = when (state.reason) {
        StopReason.NOT_ACCEPTED -> R.string.state_not_measuring to R.string.stopped_unasked_text
        StopReason.PERMISSION_REFUSED -> R.string.stopped_refused to R.string.stopped_refused_text
        StopReason.PERMISSION_REVOKED -> R.string.stopped_revoked to R.string.stopped_revoked_text
        StopReason.ANOTHER_VPN -> R.string.stopped_other_vpn to R.string.stopped_other_vpn_text
        StopReason.TUNNEL_FAILED -> R.string.stopped_failed to R.string.stopped_tunnel_text
        StopReason.RELAY_FAILED -> R.string.stopped_failed to R.string.stopped_relay_text
        StopReason.START_BLOCKED -> R.string.state_not_measuring to R.string.stopped_blocked_text
    }
    val effect = stringResource(if (state.lockdown) R.string.lockdown_stopped else R.string.stopped_harmless)
    Notice(stringResource(title), "${stringResource(text)} $effect") {
        Button(onStart) { Text(stringResource(R.string.action_start)) }
        if (state.reason == StopReason.START_BLOCKED) BatterySettingsButton() else VpnSettingsButton()
    }
}

@Composable
private fun InterruptionNotice(tunnel: TunnelControl) {
    val lengthMs by tunnel.interruptionMs.collectAsStateWithLifecycle()
    val hours = Duration.ofMillis(lengthMs ?: return).plusMinutes(30).toHours().toInt()
    Notice(stringResource(R.string.interrupted), pluralStringResource(R.plurals.interrupted_text, hours, hours)) {
        BatterySettingsButton()
        TextButton(tunnel::dismissInterruption) { Text(stringResource(R.string.interrupted_dismiss)) }
    }
}

/** Opens Android's page for this app, where makers also put their own battery and auto-start switches. */
@Composable
private fun BatterySettingsButton() {
    val context = LocalContext.current
    val thisApp = Uri.fromParts("package", context.packageName, null)
    TextButton({ context.openSettings(Settings.ACTION_APPLICATION_DETAILS_SETTINGS, thisApp) }) {
        Text(stringResource(R.string.battery_settings))
    }
}

@Composable
private fun VpnSettingsButton() {
    val context = LocalContext.current
    TextButton({ context.openSettings(Settings.ACTION_VPN_SETTINGS) }) { Text(stringResource(R.string.vpn_settings)) }
}
