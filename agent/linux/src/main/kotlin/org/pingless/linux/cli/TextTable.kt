package org.pingless.linux.cli

import com.jakewharton.picnic.TextAlignment
import com.jakewharton.picnic.renderText
import com.jakewharton.picnic.table
import org.pingless.store.stats.Tally
import java.util.Locale

/** A column of names, where null is unknown, and then columns of figures. */
internal fun textTable(headings: List<String>, rows: List<List<Any?>>): String = table {
    for (values in listOf(headings) + rows) {
        row {
            cell((values.first() ?: "(unknown)").toString().inert())
            for (figure in values.drop(1)) {
                cell(figure) {
                    alignment = TextAlignment.TopRight
                    paddingLeft = 2
                }
            }
        }
    }
}.renderText().trimEnd()

/** A percentile in milliseconds; `~` marks an estimate. */
internal fun Tally.cell(fraction: Double): String =
    percentileMs(fraction)?.let { (if (isExact) "" else "~") + "%.2f".format(Locale.ROOT, it) } ?: "-"
