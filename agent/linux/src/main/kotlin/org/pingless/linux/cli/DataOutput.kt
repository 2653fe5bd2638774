package org.pingless.linux.cli

import org.pingless.store.stats.AppData
import java.util.Locale

internal fun dataTable(rows: List<AppData>) = textTable(
    listOf("data of", "bytes received", "bytes sent"),
    rows.map { row -> listOf(row.app) + listOf(row.bytesDown, row.bytesUp).map { "%,d".format(Locale.ROOT, it) } },
)

internal fun dataJson(rows: List<AppData>) = jsonArray(rows) {
    name("app").value(it.app)
    name("bytes_down").value(it.bytesDown)
    name("bytes_up").value(it.bytesUp)
}
