package org.pingless.android.ui.connections

import android.text.format.DateUtils
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.text.selection.SelectionContainer
import androidx.compose.runtime.Composable
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.semantics.semantics
import androidx.compose.ui.unit.dp
import org.pingless.android.R
import org.pingless.android.ui.AppCatalogue
import org.pingless.android.ui.AppIcon
import org.pingless.android.ui.WhileVisible
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Fact
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.Placard
import org.pingless.android.ui.components.Titled
import org.pingless.android.ui.components.byteSize
import org.pingless.android.ui.components.dotted
import org.pingless.android.ui.components.latency
import org.pingless.android.ui.components.moment
import org.pingless.android.ui.components.number
import org.pingless.measure.Flow
import org.pingless.store.addressText
import org.pingless.store.word

/** All that is known of the connection with this [key]. Its text can be selected and copied. */
@Composable
internal fun ConnectionScreen(model: ConnectionsModel, key: String?, onBack: () -> Unit) {
    WhileVisible(key) { model.follow(key) }
    val connections = model.connections
    val connection = connections?.find { it.key == key }
    Page(stringResource(R.string.connection_title), onBack) {
        when {
            connections == null -> item { Busy() }

            connection == null -> item {
                Placard(
                    Glyphs.globe,
                    stringResource(R.string.connection_closed),
                    stringResource(R.string.connection_gone),
                )
            }

            else -> {
                item { SelectionContainer { Ends(connection, model.catalogue) } }
                item { Traffic(connection.flow) }
            }
        }
    }
}

@Composable
private fun Ends(connection: Connection, catalogue: AppCatalogue) = Panel {
    val flow = connection.flow
    Row(Modifier.semantics(mergeDescendants = true) {}, Arrangement.spacedBy(14.dp), Alignment.CenterVertically) {
        AppIcon(catalogue, flow.app?.name)
        Titled(connection.appLabel, flow.app?.name?.takeIf { it != connection.appLabel })
    }
    val status = if (connection.isOpen) R.string.connection_open else R.string.connection_closed
    Fact(stringResource(R.string.connection_status), stringResource(status))
    Fact(stringResource(R.string.connection_domain), flow.domain ?: stringResource(R.string.domain_unknown))
    Fact(
        stringResource(R.string.connection_address),
        addressText(flow.address) ?: stringResource(R.string.connection_many_peers),
    )
    Fact(stringResource(R.string.connection_port), "${flow.port}")
    val tls = flow.tlsVersion.word?.let { stringResource(R.string.connection_tls, it) }
    Fact(stringResource(R.string.connection_protocol), dotted(flow.protocol.name, tls))
}

@Composable
private fun Traffic(flow: Flow) = Panel {
    Fact(stringResource(R.string.connection_received), byteSize(flow.bytesDown))
    Fact(stringResource(R.string.connection_sent), byteSize(flow.bytesUp))
    flow.download?.let { Fact(stringResource(R.string.connection_download), speed(it.kbps)) }
    flow.upload?.let { Fact(stringResource(R.string.connection_upload), speed(it.kbps)) }
    Fact(stringResource(R.string.connection_round_trip), latency(flow.rttUs?.div(1000.0)))
    Fact(stringResource(R.string.connection_began), moment(flow.timeMs))
    val seconds = maxOf(0, flow.lastMs - flow.timeMs) / 1000
    Fact(stringResource(R.string.connection_active), DateUtils.formatElapsedTime(seconds))
}

@Composable
private fun speed(kbps: Number) = stringResource(R.string.megabits, number(kbps.toDouble() / 1000, decimals = 1))
