// Keeps what each flow has carried, and reads it back.
package org.pingless.store

import org.pingless.measure.FlowProgress
import org.pingless.measure.FlowProtocol
import org.pingless.schema.NetworkType
import org.pingless.store.sql.Database
import org.pingless.store.sql.Flow
import org.pingless.store.sql.PAGE_ROWS
import java.net.InetAddress

private const val HOUR_MS = 3_600_000L

/** What one app's flows carried on one kind of network, in the step that begins at [startMs]. */
data class DataUse(
    val startMs: Long,
    val app: String?,
    val network: NetworkType,
    val bytesUp: Long,
    val bytesDown: Long,
)

/** Sums the flows' bytes in steps that are counted from [sinceMs]. A long flow's bytes are known to the hour. */
fun Store.dataUse(sinceMs: Long, untilMs: Long, stepMs: Long): List<DataUse> = read {
    flowQueries.bytesByApp(since = sinceMs, stepMs = stepMs, until = untilMs) { step, app, network, up, down ->
        DataUse(sinceMs + checkNotNull(step) * stepMs, app, networkOf(network), up, down)
    }.executeAsList()
}

/** Writes a row for each flow and each hour in which it carried anything. Returns the number of rows. */
fun Store.writeFlowsCsv(out: Appendable): Long {
    out.appendCsvHeader(CSV_COLUMNS.keys)
    var written = 0L
    var after = 0L
    do {
        checkCancelled()
        val page = read { flowQueries.page(after, PAGE_ROWS).executeAsList() }
        for (row in page) out.appendCsvRow(CSV_COLUMNS.values.map { it(row) })
        written += page.size
        after = page.lastOrNull()?.id ?: after
    } while (page.size.toLong() == PAGE_ROWS)
    return written
}

/** A flow's fields by name, as [fieldsOf] gives a record's. */
fun fieldsOfFlow(flow: org.pingless.measure.Flow): Map<String, Any?> {
    val row = FlowProgress(flow, flow.bytesUp, flow.bytesDown).toRow(NetworkType.NETWORK_TYPE_UNSPECIFIED)
    return CSV_COLUMNS.mapValues { it.value(row.copy(time_ms = flow.timeMs)) } + mapOf(
        "upload_rtt_ms" to flow.upload?.rttUs?.let { milliseconds(it.toLong()) },
        "download_rtt_ms" to flow.download?.rttUs?.let { milliseconds(it.toLong()) },
    )
}

/** Adds [progress] to its flow's row for that hour. Most flows are reported once, and need no search for it. */
internal fun Database.addFlow(progress: FlowProgress, network: NetworkType) {
    val row = progress.toRow(network)
    val earlier = if (progress.isFirst) {
        null
    } else {
        flowQueries.find(
            row.time_ms,
            row.number,
            row.network,
        ).executeAsOneOrNull()
    }
    if (earlier != null) {
        val (up, down) = earlier.bytes_up + row.bytes_up to earlier.bytes_down + row.bytes_down
        flowQueries.replace(row.copy(id = earlier.id, bytes_up = up, bytes_down = down))
    } else if (row.bytes_up + row.bytes_down > 0) {
        flowQueries.add(row)
    }
}

private fun FlowProgress.toRow(network: NetworkType) = Flow(
    id = 0,
    time_ms = maxOf(flow.timeMs, Math.floorDiv(flow.lastMs, HOUR_MS) * HOUR_MS),
    number = flow.id,
    network = network.value.toLong(),
    protocol = flow.protocol.ordinal.toLong(),
    app = flow.app?.name,
    domain = flow.domain,
    address = flow.address.address,
    port = flow.port.toLong(),
    bytes_up = bytesUp,
    bytes_down = bytesDown,
    upload_kbps = flow.upload?.kbps?.toLong(),
    download_kbps = flow.download?.kbps?.toLong(),
)

private fun networkOf(cell: Long) = NetworkType.fromValue(cell.toInt()) ?: NetworkType.NETWORK_TYPE_UNSPECIFIED

private val CSV_COLUMNS = mapOf<String, (Flow) -> Any?>(
    "time" to { rfc3339(it.time_ms) },
    "flow" to { it.number },
    "protocol" to { FlowProtocol.entries.getOrNull(it.protocol.toInt())?.name?.lowercase() },
    "app" to { it.app },
    "domain" to { it.domain },
    "ip" to { addressText(InetAddress.getByAddress(it.address)) },
    "port" to { unsigned(it.port) },
    "network" to { networkOf(it.network).word },
    "bytes_up" to { it.bytes_up },
    "bytes_down" to { it.bytes_down },
    "upload_kbps" to { it.upload_kbps },
    "download_kbps" to { it.download_kbps },
)
