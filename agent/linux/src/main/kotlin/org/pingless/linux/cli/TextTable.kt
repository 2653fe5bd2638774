package org.pingless.linux.cli

import com.jakewharton.picnic.TextAlignment
import com.jakewharton.picnic.renderText
import com.jakewharton.picnic.table
import org.pingless.store.stats.Tally
import java.util.Locale

/** Columns of names, where null is unknown, and then columns of figures. */
internal fun textTable(headings: List<String>, rows: List<List<Any?>>, nameColumns: Int = 1): String = table {
    for (values in listOf(headings) + rows) {
        row {
            values.take(nameColumns).forEachIndexed { index, name ->
                cell((name ?: "(unknown)").toString().inert()) { paddingLeft = if (index > 0) 2 else 0 }
            }
            for (figure in values.drop(nameColumns)) {
                cell(figure) {
                    alignment = TextAlignment.TopRight
                    paddingLeft = 2
                }
            }
        }
    }
}.renderText().trimEnd().lines().joinToString("\n") { it.trimEnd() }

/** A percentile in milliseconds; `~` marks an estimate. */
internal fun Tally.cell(fraction: Double): String =
    percentileMs(fraction)?.let { (if (isExact) "" else "~") + "%.2f".format(Locale.ROOT, it) } ?: "-"
