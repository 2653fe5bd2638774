package org.pingless.android.ui.connections

import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import androidx.lifecycle.ViewModel
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.delay
import kotlinx.coroutines.withContext
import org.pingless.android.tunnel.TunnelControl
import org.pingless.android.ui.AppCatalogue
import org.pingless.measure.Flow
import org.pingless.store.DeviceClock

/** A [flow] as it was when it was last seen open, at [seenSinceBootMs]. */
internal data class Connection(
    val flow: Flow,
    val appLabel: String,
    val seenSinceBootMs: Long,
    val isOpen: Boolean = true,
) {
    /** Each start of measuring numbers its flows anew. */
    val key = "${flow.timeMs}/${flow.id}"

    /** An unknown app's is empty. */
    val app = flow.app?.name.orEmpty()
}

/** The live connections. The tunnel is asked for them only while a screen calls [follow]. */
internal class ConnectionsModel(
    private val tunnel: TunnelControl,
    private val clock: DeviceClock,
    val catalogue: AppCatalogue,
) : ViewModel() {
    val state = tunnel.state

    /** The open ones first, and of those the newest. Null until the tunnel has been asked. */
    var connections by mutableStateOf<List<Connection>?>(null)
        private set

    /** A connection that closes stays for a while, so that it can still be read. The one [keptKey] stays for good. */
    suspend fun follow(keptKey: String? = null): Nothing {
        while (true) {
            val before = connections.orEmpty()
            connections = withContext(Dispatchers.IO) {
                val nowMs = clock.sinceBootMs()
                val open = tunnel.liveFlows().map { Connection(it, catalogue.label(it.app?.name), nowMs) }
                val openKeys = open.mapTo(HashSet()) { it.key }
                val closed = before.filter { it.key !in openKeys }
                    .filter { it.key == keptKey || nowMs - it.seenSinceBootMs < LINGER_MS }
                open.sortedByDescending { it.flow.timeMs } + closed.map { it.copy(isOpen = false) }
            }
            delay(REFRESH_MS)
        }
    }
}

private const val REFRESH_MS = 1_000L
private const val LINGER_MS = 60_000L
