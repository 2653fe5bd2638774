package org.pingless.linux.cli

import com.squareup.moshi.JsonWriter
import org.pingless.store.stats.UnderLoad
import org.pingless.store.word
import java.util.Locale

internal fun underLoadTable(rows: List<UnderLoad>) = textTable(
    listOf("under load", "network", "samples", "idle ms", "loaded ms", "added ms", "responsiveness"),
    rows.map { row ->
        val times = listOf(row.idleMs, row.loadedMs, row.addedMs).map { "%.2f".format(Locale.ROOT, it) }
        listOf(row.direction.word, row.network.word ?: "-", row.samples) + times + row.grade
    },
)

internal fun underLoadJson(rows: List<UnderLoad>) = jsonArray(rows) { writeUnderLoad(it) }

internal fun JsonWriter.writeUnderLoad(row: UnderLoad) {
    name("load_direction").value(row.direction.word)
    name("network").value(row.network.word)
    name("samples").value(row.samples)
    name("idle_ms").value(row.idleMs)
    name("loaded_ms").value(row.loadedMs)
    name("added_ms").value(row.addedMs)
    name("responsiveness").value(row.grade)
}

private val UnderLoad.grade get() = responsiveness.name.lowercase()
